/** Each severity has its own icon, so that no state is indicated by colour alone. */
import { Check, CircleQuestionMark, Ellipsis, Minus, TriangleAlert, X } from "lucide-react";
import type { ReactNode } from "react";

const ICONS = {
  success: Check,
  warning: TriangleAlert,
  error: X,
  unknown: CircleQuestionMark,
  info: Ellipsis,
  neutral: Minus,
};
export type Severity = keyof typeof ICONS;

export function SeverityIcon({ severity }: { severity: Severity }) {
  const Icon = ICONS[severity];
  return <Icon aria-hidden />;
}

interface SeverityProps {
  severity: Severity;
  children?: ReactNode;
}

export const Tag = ({ severity, children }: SeverityProps) => (
  <span className="tag" data-severity={severity}>
    <SeverityIcon severity={severity} />
    {children}
  </span>
);

type BannerProps = SeverityProps & { title?: ReactNode; role?: "alert" | "status"; actions?: ReactNode };

/** Set `role` on a banner that responds to a user action, so that screen readers announce it. */
export const Banner = ({ severity, title, role, actions, children }: BannerProps) => (
  <div className="banner" data-severity={severity} role={role}>
    <SeverityIcon severity={severity} />
    <div className="banner-text">
      {title && <strong>{title} </strong>}
      {children}
    </div>
    {actions}
  </div>
);

/** An item of an `<ol className="timeline">`. */
export const TimelineItem = ({ severity, children }: SeverityProps) => (
  <li>
    <span className="marker" data-severity={severity}>
      <SeverityIcon severity={severity} />
    </span>
    {children}
  </li>
);
