import { ActionIcon, Button, Group, useComputedColorScheme, useMantineColorScheme } from "@mantine/core";
import { Languages, Moon, Sun } from "lucide-react";
import { defineTexts, getLanguage, LANGUAGES, setLanguage } from "../i18n/texts.ts";

export function Preferences() {
  const { setColorScheme } = useMantineColorScheme();
  const otherScheme = useComputedColorScheme() === "dark" ? "light" : "dark";
  const otherLanguage = getLanguage() === "en" ? "ru" : "en";
  return (
    <Group gap={6} wrap="nowrap">
      <Button
        variant="default"
        size="xs"
        flex={1}
        lang={otherLanguage}
        leftSection={<Languages aria-hidden />}
        onClick={() => setLanguage(otherLanguage)}
      >
        {LANGUAGES[otherLanguage]}
      </Button>
      <ActionIcon
        variant="default"
        size={30}
        aria-label={t(otherScheme)}
        onClick={() => setColorScheme(otherScheme)}
      >
        {otherScheme === "dark" ? <Moon aria-hidden /> : <Sun aria-hidden />}
      </ActionIcon>
    </Group>
  );
}

const t = defineTexts({ dark: ["Dark theme", "Тёмная тема"], light: ["Light theme", "Светлая тема"] });
