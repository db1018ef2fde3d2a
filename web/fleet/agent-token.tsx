/** Shows a new token once, as part of the agent's start command. */
import { Loader } from "@mantine/core";
import { isLocalHost } from "../../shared/server-url.ts";
import type { Outputs } from "../api/client.ts";
import { useSites, useValidators } from "../api/queries.ts";
import { defineTexts } from "../i18n/texts.ts";
import { Dialog } from "../ui/dialog.tsx";
import { Snippet } from "../ui/evidence.tsx";
import { InlineCodeText } from "../ui/inline-code.tsx";
import { Banner } from "../ui/severity.tsx";

export type AgentRole = "validator" | "prober";
export type AgentToken = Outputs["probers"]["add"] & {
  role: AgentRole;
  /** `last_seen_at` when the token was replaced; only a later heartbeat counts as connected. */
  previousSeenAt?: string | null;
};

type ServerLocation = Pick<URL, "protocol" | "hostname">;

const isInsecure = ({ protocol, hostname }: ServerLocation) => protocol === "http:" && !isLocalHost(hostname);

export const PlainHttpWarning = ({ server }: { server: ServerLocation }) =>
  isInsecure(server) && <Banner severity="warning">{t("insecure")}</Banner>;

const buildAgentCommand = ({ role, token }: AgentToken) =>
  [
    `export IPVET_SERVER=${location.origin} IPVET_TOKEN=${token}`,
    'curl -fsSO -H "Authorization: Bearer $IPVET_TOKEN" "$IPVET_SERVER/agent/v1/ipvet-agent.cjs" &&',
    `  node ipvet-agent.cjs ${role}${isInsecure(location) ? " --insecure" : ""}`,
  ].join("\n");

export function AgentTokenDialog({ agent, onClose }: { agent: AgentToken; onClose(): void }) {
  const [validators, sites] = [useValidators(), useSites()];
  const { data } = agent.role === "validator" ? validators : sites;
  const seenAt = data?.items.find(({ id }) => id === agent.id)?.last_seen_at;

  const connected = !!seenAt && seenAt > (agent.previousSeenAt ?? "");
  const loader = !connected && <Loader size="xs" />;
  return (
    <Dialog wide title={t("title", { id: agent.id })} onClose={onClose}>
      <p>{t(agent.role)}</p>
      <Snippet text={buildAgentCommand(agent)} />
      {isLocalHost(location.hostname) && <p className="muted small">{t("local")}</p>}
      {location.protocol === "https:" && (
        <p className="muted small">
          <InlineCodeText text={t("privateCa")} />
        </p>
      )}
      <PlainHttpWarning server={location} />
      <Banner severity={connected ? "success" : "info"} role="status" actions={loader}>
        {t(connected ? "connected" : "waiting", { id: agent.id })}
      </Banner>
    </Dialog>
  );
}

const t = defineTexts({
  title: ["Start the agent of {{id}}", "Запустите агент {{id}}"],
  validator: [
    "Run this on the VM, which needs Node 20.19 or later. The token is shown only now.",
    "Выполните это на ВМ; нужен Node 20.19 или новее. Токен показывается только сейчас.",
  ],
  prober: [
    "Run this on a host outside the cloud, with Node 20.19 or later. Add --echo-port 8081 to make it an echo too. The token is shown only now.",
    "Выполните это на узле вне облака; нужен Node 20.19 или новее. С --echo-port 8081 он станет и echo-сервисом. Токен показывается только сейчас.",
  ],
  local: [
    "You reach the server on loopback. For another host, put the server's own URL into IPVET_SERVER.",
    "Консоль открыта через loopback. Для другого узла укажите в IPVET_SERVER внешний URL сервера.",
  ],
  privateCa: [
    "If the server's certificate is from a private authority, copy that authority's file to the host. Add `--cacert FILE` to curl, and `NODE_EXTRA_CA_CERTS=FILE` to the first line.",
    "Если сертификат сервера выдан частным центром сертификации, скопируйте файл этого центра на узел. Добавьте `--cacert ФАЙЛ` к curl и `NODE_EXTRA_CA_CERTS=ФАЙЛ` в первую строку.",
  ],
  insecure: [
    "The server uses plain HTTP, so the token is sent unencrypted.",
    "Сервер работает по HTTP, поэтому токен передаётся без шифрования.",
  ],
  waiting: ["Waiting for {{id}} to connect…", "Ждём, когда {{id}} подключится…"],
  connected: ["{{id}} has connected.", "Агент {{id}} подключился."],
});
