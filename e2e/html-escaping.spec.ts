import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { startDnsServer } from "../lab/dns-server.ts";
import { expect, setAuthHeader, test } from "./fixtures.ts";

const ADDRESS = "203.0.113.5";
const NAME = "<img src=x onerror=alert(1)> {{id}} $t(save)";
const BANNER = "<script>alert(2)</script><marquee>no</marquee>";
const PTR_LABEL = "<marquee>ptr";

test("markup in a run's name, a banner, a PTR name and a list file is escaped", async ({ ui, page, env }) => {
  const smtpServer = createServer((socket) => socket.on("error", () => {}).end(`220 ${BANNER}\r\n`)).unref();
  await once(smtpServer.listen(0, "127.0.0.1"), "listening");
  const dnsServer = await startDnsServer(({ name, type }) =>
    type === "PTR" ? [{ name, type, data: `${PTR_LABEL}.example.org` }] : "NXDOMAIN",
  );
  const { api, cloud, fleet, server } = env;
  cloud.addFloatingIps([ADDRESS]);
  await fleet.addValidator("v1");
  await api.profiles.put.mutate({
    name: "hostile",
    checks: [
      { id: "relay", kind: "smtp", host: "127.0.0.1", port: (smtpServer.address() as AddressInfo).port },
      { id: "reverse", kind: "ptr", resolver: dnsServer.resolver, level: "advisory" },
    ],
  });
  const expectAsText = async (text: string) => {
    await expect(ui.getText(text).first()).toBeVisible();
    await expect(page.getByRole("main").locator("img, script, marquee")).toHaveCount(0);
  };

  await setAuthHeader(page, env);
  await page.goto(`${server.url}/runs/new`);
  const buffer = Buffer.from(`${ADDRESS}\n<marquee>\n`);
  await page.locator("input[type=file]").setInputFiles({ name: "list.txt", mimeType: "text/plain", buffer });
  await expectAsText("<marquee>");
  await ui.getField("Go on without the rejected").check();
  await ui.getField("Profile").selectOption("hostile");
  await ui.getField("Name (optional)").fill(NAME);
  await ui.getButton("Start with 1 address").click();
  await expect(ui.getText("1 of 1 done")).toBeVisible();

  for (const path of ["/runs/1", "/", "/runs", "/events"]) {
    await page.goto(server.url + path);
    await expectAsText(NAME);
  }
  await page.goto(`${server.url}/registry/${ADDRESS}`);
  await expectAsText(BANNER);
  await expectAsText(PTR_LABEL);
  smtpServer.close();
  await dnsServer.close();
});
