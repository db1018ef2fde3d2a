import { useDebouncedValue } from "@mantine/hooks";
import { skipToken, useQuery } from "@tanstack/react-query";
import { createTRPCUntypedClient, httpLink } from "@trpc/client";
import { useMemo } from "react";
import { MAX_LIST_BYTES } from "../../shared/contracts/limits.ts";
import { api, type Outputs } from "../api/client.ts";
import { defineTexts } from "../i18n/texts.ts";

export type ListSource = { text: string } | { file: File } | { cloud: true };

const DEBOUNCE_MS = 300;

/** Uploads the raw bytes as the request body; the server detects the encoding. */
async function fetchPreview(source: ListSource, column: string | undefined) {
  if ("cloud" in source) return api.lists.fromCloud.query();
  const file = "file" in source ? source.file : new Blob([source.text]);
  if (file.size > MAX_LIST_BYTES) throw new Error(t("tooLarge", { megabytes: MAX_LIST_BYTES / 2 ** 20 }));
  const url = column ? `/trpc?${new URLSearchParams({ column })}` : "/trpc";
  const uploadClient = createTRPCUntypedClient({ links: [httpLink({ url })] });
  return (await uploadClient.mutation("lists.preview", file)) as Outputs["lists"]["preview"];
}

let nextRequestId = 0;

/** Fetches the parsed list. `current` is false while the debounced input differs from the arguments. */
export function usePreview(source: ListSource, column: string) {
  // A list can be 64 MB, so the cache key is a request id instead of the content.
  const request = useMemo(
    () => ({ source, column: column.trim() || undefined, id: nextRequestId++ }),
    [source, column],
  );
  const [debounced] = useDebouncedValue(request, DEBOUNCE_MS);
  const empty = "text" in debounced.source && debounced.source.text.trim() === "";
  const query = useQuery({
    queryKey: ["list-preview", debounced.id],
    queryFn: empty ? skipToken : () => fetchPreview(debounced.source, debounced.column),
    meta: { refreshRate: "never" },
    staleTime: Infinity,
    gcTime: 0,
    retry: false,
  });
  return { query, empty, current: debounced === request };
}

const t = defineTexts({
  tooLarge: ["A file may be at most {{megabytes}} MB.", "Файл может быть не больше {{megabytes}} МБ."],
});
