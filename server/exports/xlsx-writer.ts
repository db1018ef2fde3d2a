/** Streams a minimal workbook. All text is written as inline strings, which are never evaluated as formulas. */
import { PassThrough, type Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { ZipFile } from "yazl";
import { escapeMarkup } from "./markup.ts";

export type SheetValue = string | number | null;
export interface SheetColumn {
  header: string;
  widthCharacters: number;
}

/** Excel's limits. The header uses one row, so a maximum-size run needs a second sheet. */
const MAX_SHEET_ROWS = 1_048_576;
const MAX_CELL_CHARACTERS = 32_767;

const COLUMN_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
const XML = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n';
const SCHEMAS = "http://schemas.openxmlformats.org";
const MAIN = `${SCHEMAS}/spreadsheetml/2006/main`;
const RELATIONSHIPS = `${SCHEMAS}/officeDocument/2006/relationships`;
const MEDIA = "application/vnd.openxmlformats-officedocument.spreadsheetml";
export const XLSX_CONTENT_TYPE = `${MEDIA}.sheet`;

function renderCell(value: SheetValue, reference: string): string {
  if (typeof value === "number") return `<c r="${reference}"><v>${value}</v></c>`;
  if (!value) return "";
  return `<c r="${reference}" t="inlineStr"><is><t>${escapeMarkup(value.slice(0, MAX_CELL_CHARACTERS))}</t></is></c>`;
}

function renderRow(values: SheetValue[], number: number): string {
  const cells = values.map((value, index) => renderCell(value, `${COLUMN_LETTERS[index]}${number}`));
  return `<row r="${number}">${cells.join("")}</row>`;
}

function renderSheetStart(columns: SheetColumn[]): string {
  const frozenHeader = '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/>';
  const widths = columns.map(
    ({ widthCharacters }, index) =>
      `<col min="${index + 1}" max="${index + 1}" width="${widthCharacters}" customWidth="1"/>`,
  );
  const headers = columns.map((column) => column.header);
  return `${XML}<worksheet xmlns="${MAIN}"><sheetViews><sheetView workbookViewId="0">${frozenHeader}</sheetView></sheetViews><cols>${widths.join("")}</cols><sheetData>${renderRow(headers, 1)}`;
}

/** The package parts that list the sheets. */
function renderIndexParts(sheetCount: number): Record<string, string> {
  const renderPerSheet = (xml: (number: number) => string) =>
    Array.from({ length: sheetCount }, (_, index) => xml(index + 1)).join("");
  const renderRelationships = (xml: string) =>
    `<Relationships xmlns="${SCHEMAS}/package/2006/relationships">${xml}</Relationships>`;
  const sheetTypes = renderPerSheet(
    (n) => `<Override PartName="/xl/worksheets/sheet${n}.xml" ContentType="${MEDIA}.worksheet+xml"/>`,
  );
  const sheets = renderPerSheet(
    (n) => `<sheet name="Results${n > 1 ? ` ${n}` : ""}" sheetId="${n}" r:id="rId${n}"/>`,
  );
  return {
    "[Content_Types].xml": `<Types xmlns="${SCHEMAS}/package/2006/content-types"><Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/><Default Extension="xml" ContentType="application/xml"/><Override PartName="/xl/workbook.xml" ContentType="${MEDIA}.sheet.main+xml"/>${sheetTypes}</Types>`,
    "_rels/.rels": renderRelationships(
      `<Relationship Id="rId1" Type="${RELATIONSHIPS}/officeDocument" Target="xl/workbook.xml"/>`,
    ),
    "xl/workbook.xml": `<workbook xmlns="${MAIN}" xmlns:r="${RELATIONSHIPS}"><sheets>${sheets}</sheets></workbook>`,
    "xl/_rels/workbook.xml.rels": renderRelationships(
      renderPerSheet(
        (n) =>
          `<Relationship Id="rId${n}" Type="${RELATIONSHIPS}/worksheet" Target="worksheets/sheet${n}.xml"/>`,
      ),
    ),
  };
}

export function writeWorkbook(
  columns: SheetColumn[],
  pages: AsyncIterable<SheetValue[][]>,
  maxSheetRows = MAX_SHEET_ROWS,
): Readable {
  const zip = new ZipFile();
  const output = zip.outputStream as PassThrough;
  const closeController = new AbortController();
  output.once("close", () => closeController.abort());
  zip.once("error", (error) => output.destroy(error));

  const source = pages[Symbol.asyncIterator]();
  let pendingRows: SheetValue[][] = [];
  async function* generateSheetXml(): AsyncGenerator<string> {
    yield renderSheetStart(columns);
    for (let rowCount = 1; ; ) {
      if (pendingRows.length === 0) {
        const page = await source.next();
        if (page.done) break;
        pendingRows = page.value;
      } else if (rowCount === maxSheetRows) {
        break;
      } else {
        const rows = pendingRows.splice(0, maxSheetRows - rowCount);
        yield rows.map((values) => renderRow(values, ++rowCount)).join("");
      }
    }
    yield "</sheetData></worksheet>";
  }

  async function writeArchive(): Promise<void> {
    let sheetCount = 0;
    try {
      do {
        const part = new PassThrough();
        zip.addReadStream(part, `xl/worksheets/sheet${++sheetCount}.xml`, { compressionLevel: 3 });
        await pipeline(generateSheetXml, part, { signal: closeController.signal });
      } while (pendingRows.length > 0);
    } finally {
      await source.return?.();
    }
    for (const [name, xml] of Object.entries(renderIndexParts(sheetCount)))
      zip.addBuffer(Buffer.from(XML + xml), name);
    zip.end();
  }
  writeArchive().catch((error) => output.destroy(error));
  return output;
}
