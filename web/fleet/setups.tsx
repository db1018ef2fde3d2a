/** Setup files for newly registered VMs. They contain tokens, so they are generated here and shown once. */
import { Button, Group, NativeSelect } from "@mantine/core";
import { strToU8, zipSync } from "fflate";
import { useState } from "react";
import unit from "../../deploy/systemd/ipvet-validator.service?raw";
import { createSetupRenderer, getSetupFileName, type SetupFormat } from "../../shared/vm-setup.ts";
import type { Outputs } from "../api/client.ts";
import { defineTexts } from "../i18n/texts.ts";
import { Dialog } from "../ui/dialog.tsx";
import { Snippet } from "../ui/evidence.tsx";
import { saveFile } from "../ui/save-file.ts";

export type FoundVm = Outputs["validators"]["register"]["validators"][number];

/** Zip attributes of a Unix regular file with mode 0600. */
const OWNER_ONLY = { os: 3, attrs: 0o100600 << 16 };

type SetupsProps = { server: string; caPem?: string; vms: FoundVm[]; onClose(): void };

export function SetupsDialog({ server, caPem, vms, onClose }: SetupsProps) {
  const [format, setFormat] = useState<SetupFormat>("cloud-init");
  const vmsWithToken = vms.filter(({ token }) => token);
  const [selectedId, setSelectedId] = useState(vmsWithToken[0]?.id);
  const selectedVm = vmsWithToken.find(({ id }) => id === selectedId);
  const renderSetup = createSetupRenderer(server, format, unit, caPem);

  function downloadSetups() {
    const files = vmsWithToken.map((vm) => [getSetupFileName(vm.id, format), strToU8(renderSetup(vm))]);
    saveFile("ipvet-validators.zip", zipSync(Object.fromEntries(files), OWNER_ONLY));
  }
  return (
    <Dialog wide title={t("title", { total: vmsWithToken.length })} onClose={onClose}>
      <p>{t("note")}</p>
      <Group gap="xs" align="flex-end">
        <NativeSelect
          label={t("format")}
          data={tFormat.getOptions()}
          value={format}
          onChange={({ target }) => setFormat(target.value as SetupFormat)}
        />
        <NativeSelect
          label={t("vm")}
          data={vmsWithToken.map(({ id }) => id)}
          value={selectedId}
          onChange={({ target }) => setSelectedId(target.value)}
        />
        <Button ml="auto" onClick={downloadSetups} data-autofocus>
          {t("saveAll")}
        </Button>
      </Group>
      {selectedVm && <Snippet text={renderSetup(selectedVm)} />}
    </Dialog>
  );
}

const tFormat = defineTexts<SetupFormat>({
  "cloud-init": ["cloud-init user data", "user data для cloud-init"],
  sh: ["Shell script, for a running VM", "Скрипт для работающей ВМ"],
});

const t = defineTexts({
  title: ["Set up the VMs ({{total}})", "Настройте ВМ ({{total}})"],
  note: [
    "Each VM takes only its own set-up, and needs systemd, curl and Node 20.19 or later. The set-ups hold the tokens, and are shown only now.",
    "Каждой ВМ нужен её собственный файл, а также systemd, curl и Node 20.19 или новее. В файлах записаны токены; они показываются только сейчас.",
  ],
  format: ["Format", "Формат"],
  vm: ["VM", "ВМ"],
  saveAll: ["Download all", "Скачать все"],
});
