/** Renders the setup of a validator on a VM with Node, as cloud-init user data or as a shell script. */
import { stringify } from "yaml";
import type { DiscoveredValidator } from "./contracts/fleet.ts";
import { renderAddressFiles } from "./vm-setup-addresses.ts";

export type SetupFormat = "cloud-init" | "sh";
type Validator = Pick<DiscoveredValidator, "id" | "slots" | "kept_ip" | "token">;

export const getSetupFileName = (id: string, format: SetupFormat) =>
  `${id}.${format === "sh" ? "sh" : "yaml"}`;

const INSTALL_PATH = "/opt/ipvet/install";
/** Stored next to the agent, whose user may have no access to /etc/ipvet. */
const CA_PATH = "/opt/ipvet/ca.pem";

const quoteForShell = (text: string) => `'${text.replaceAll("'", "'\\''")}'`;

/** Returns only the certificates, because `pem` may also contain a private key. */
export const extractCertificates = (pem: string): string | undefined =>
  pem
    .match(/-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----/g)
    ?.map((certificate) => `${certificate.replaceAll("\r", "")}\n`)
    .join("");

/** The token is piped to curl, so that `ps` does not show it. */
const renderInstallScript = (server: string, caPem?: string) => `#!/bin/sh
# Fetches the agent and starts it. Run it again after an upgrade of the server.
set -eu
if ! node -e 'const [a, b] = process.versions.node.split("."); process.exit(a * 1000 + +b < 20019 ? 1 : 0)'; then
  echo "The ipvet agent needs Node 20.19 or later. Install it, then run ${INSTALL_PATH}" >&2
  exit 1
fi
printf 'Authorization: Bearer %s\\n' "$(cat /etc/ipvet/token)" |
  curl --fail --silent --show-error --max-time 120 --retry 8 --retry-connrefused --header @- \\
    ${caPem ? `--cacert ${CA_PATH} ` : ""}--output /opt/ipvet/ipvet-agent.new ${quoteForShell(`${server}/agent/v1/ipvet-agent.cjs`)}
chmod 755 /opt/ipvet
chmod 644 /opt/ipvet/ipvet-agent.new
mv /opt/ipvet/ipvet-agent.new /opt/ipvet/ipvet-agent.cjs
systemctl daemon-reload
systemctl enable ipvet-validator
systemctl restart ipvet-validator
`;

function listSetupFiles(validator: Validator, server: string, unit: string, caPem?: string) {
  const url = new URL(server);
  const options = url.protocol === "http:" ? "IPVET_OPTIONS=--insecure\n" : "";
  const caVariable = caPem ? `NODE_EXTRA_CA_CERTS=${CA_PATH}\n` : "";
  return [
    ["/etc/ipvet/token", "0600", `${validator.token}\n`],
    ["/etc/ipvet/agent.env", "0644", `IPVET_SERVER=${server}\n${options}${caVariable}`],
    ...(caPem ? [[CA_PATH, "0644", caPem]] : []),
    ["/etc/systemd/system/ipvet-validator.service", "0644", unit],
    ...renderAddressFiles({
      slots: validator.slots,
      reservedIp: validator.kept_ip,
      quotedServerHost: quoteForShell(url.hostname),
    }),
    [INSTALL_PATH, "0755", renderInstallScript(server, caPem)],
  ].map(([path, permissions, content]) => ({ path, permissions, content }));
}

/** `unit` is the text of deploy/systemd/ipvet-validator.service, and `caPem` a private CA certificate. */
export function createSetupRenderer(server: string, format: SetupFormat, unit: string, caPem?: string) {
  return (validator: Validator): string => {
    const files = listSetupFiles(validator, server, unit, caPem);
    const header = `# The ipvet validator ${validator.id}. This file contains its token: keep it secret.`;
    if (format === "cloud-init")
      return `#cloud-config\n${header}\n${stringify({ write_files: files, runcmd: [[INSTALL_PATH]] }, { lineWidth: 0, version: "1.1" })}`;
    const installCommands = files.map(
      ({ path, permissions, content }) =>
        `install -D -m ${permissions} /dev/stdin ${path} <<'END_OF_FILE'\n${content}END_OF_FILE\n`,
    );
    return `#!/bin/sh\n${header}\nset -eu\n${installCommands.join("")}${INSTALL_PATH}\n`;
  };
}
