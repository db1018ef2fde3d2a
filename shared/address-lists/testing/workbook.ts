import { buffer } from "node:stream/consumers";
import { ZipFile } from "yazl";

/** A workbook from the XML of each sheet's rows, and the shared strings that they refer to. */
export function createWorkbook(sheets: string[], strings: string[] = []): Promise<Buffer> {
  const zip = new ZipFile();
  const addPart = (name, xml) => zip.addBuffer(Buffer.from(xml), `xl/${name}`, { compressionLevel: 1 });
  const mapSheets = (xml) => sheets.map((_, index) => xml(index)).join("");
  addPart("workbook.xml", `<sheets>${mapSheets((index) => `<sheet r:id="${index}"/>`)}</sheets>`);
  addPart(
    "_rels/workbook.xml.rels",
    `<Relationships>${mapSheets((index) => `<Relationship Id="${index}" Target="${index}.xml"/>`)}<Relationship Type="/sharedStrings" Target="strings.xml"/></Relationships>`,
  );
  addPart("strings.xml", `<sst>${strings.map((text) => `<si><t>${text}</t></si>`).join("")}</sst>`);
  for (const [index, rows] of sheets.entries()) addPart(`${index}.xml`, `<sheetData>${rows}</sheetData>`);
  zip.end();
  return buffer(zip.outputStream);
}

export const createSharedStringRow = (...indexes: number[]): string =>
  `<row>${indexes.map((index) => `<c t="s"><v>${index}</v></c>`).join("")}</row>`;
