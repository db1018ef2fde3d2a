import { Button, Checkbox, Group } from "@mantine/core";
import { Link, useNavigate, useSearch } from "@tanstack/react-router";
import { useState } from "react";
import { tCommon } from "../i18n/common.ts";
import { defineTexts } from "../i18n/texts.ts";
import { ButtonLink, EmptyState, Page, Panel } from "../ui/layout.tsx";
import { RunSelect } from "../ui/links.tsx";
import { QueryView } from "../ui/query-view.tsx";
import { Bar, Legend, RESULTS, toSegments } from "../ui/results.tsx";
import { Tag } from "../ui/severity.tsx";
import { type Block, getBlockSize, isFailingBlock, sortByFailures, useBlocks } from "./blocks.ts";
import { Grid } from "./grid.tsx";

/** One /16 per page; a million addresses would render 4,096 tiles. */
const TILE_PAGE_SIZE = 256;

const Tile = ({ block, runId, selected }: { block: Block; runId?: number; selected: boolean }) => (
  <Link
    to="/map"
    search={{ run_id: runId, block: block.block }}
    className="tile"
    data-severity={isFailingBlock(block) ? "error" : undefined}
    data-selected={selected}
  >
    <strong className="numeric">{block.block}</strong>
    <Bar segments={toSegments(block)} total={getBlockSize(block)} />
    <Group justify="space-between" gap={4} mih={20}>
      <span className="muted">{t("size", { count: getBlockSize(block) })}</span>
      {block.fail > 0 && <Tag severity="error">{block.fail}</Tag>}
    </Group>
  </Link>
);

type BlocksProps = { blocks: Block[]; runId?: number; selectedBlock?: string };

function Blocks({ blocks, runId, selectedBlock }: BlocksProps) {
  const [tileCount, setTileCount] = useState(TILE_PAGE_SIZE);
  const [byFailures, setByFailures] = useState(false);
  const sortedBlocks = byFailures ? sortByFailures(blocks) : blocks;
  const activeBlock = selectedBlock ?? sortedBlocks[0]?.block;
  if (!activeBlock) {
    return (
      <Panel>
        <EmptyState>{t("none")}</EmptyState>
      </Panel>
    );
  }
  const sortCheckbox = (
    <Checkbox
      size="xs"
      label={t("worstFirst")}
      checked={byFailures}
      onChange={({ target }) => setByFailures(target.checked)}
    />
  );
  const listLink = (
    <ButtonLink variant="default" size="xs" to="/registry" search={{ run_id: runId, prefix: activeBlock }}>
      {t("asList")}
    </ButtonLink>
  );
  return (
    <div className="map">
      <Panel title={t("blocks", { count: blocks.length })} actions={sortCheckbox}>
        <div className="tiles">
          {sortedBlocks.slice(0, tileCount).map((block) => (
            <Tile key={block.block} block={block} runId={runId} selected={block.block === activeBlock} />
          ))}
        </div>
        {blocks.length > tileCount && (
          <Button variant="default" onClick={() => setTileCount(tileCount + TILE_PAGE_SIZE)}>
            {t("more")}
          </Button>
        )}
      </Panel>
      <Panel title={activeBlock} actions={listLink}>
        <Grid block={activeBlock} runId={runId} />
        <Legend results={runId ? RESULTS : [...RESULTS, null]} />
      </Panel>
    </div>
  );
}

export function MapPage() {
  const { run_id, block } = useSearch({ from: "/map" });
  const navigate = useNavigate();
  const selectRun = (id?: number) => navigate({ to: "/map", search: { run_id: id } });
  return (
    <Page title={tCommon("map")} note={t("note")} actions={<RunSelect value={run_id} onChange={selectRun} />}>
      <QueryView query={useBlocks(run_id)}>
        {({ blocks }) => <Blocks blocks={blocks} runId={run_id} selectedBlock={block} />}
      </QueryView>
    </Page>
  );
}

const t = defineTexts({
  note: [
    "A tile for each /24, with its count of failed addresses. A tinted tile has failed a quarter or more.",
    "Плитка на каждую /24 с числом негодных адресов. Выделены плитки, где их четверть и больше.",
  ],
  none: ["The map fills in once addresses are submitted.", "Карта заполнится, когда будут поданы адреса."],
  blocks: {
    en: ["{{count, number}} block", "{{count, number}} blocks"],
    ru: ["{{count, number}} блок", "{{count, number}} блока", "{{count, number}} блоков"],
  },
  size: {
    en: ["{{count}} address", "{{count}} addresses"],
    ru: ["{{count}} адрес", "{{count}} адреса", "{{count}} адресов"],
  },
  worstFirst: ["Worst first", "Сначала худшие"],
  more: ["Show more", "Показать ещё"],
  asList: ["As a list", "Списком"],
});
