import logo from "./logo.svg";

export const Brand = () => (
  <div className="brand">
    <img src={logo} alt="" width={24} height={24} />
    ipvet
  </div>
);
