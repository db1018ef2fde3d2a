/** Reads JSON and YAML as tables: each scalar is a cell, and its key path identifies its column. */
import { Tokenizer, TokenParser, TokenType } from "@streamparser/json";
import { isAlias, isMap, isScalar, isSeq, LineCounter, parseAllDocuments } from "yaml";
import { AppError, toErrorMessage } from "../errors.ts";
import { formatExcerpt } from "./builder.ts";
import { readFragments, readLines } from "./chunks.ts";
import type { Cell, Column } from "./table.ts";

const MAX_DEPTH = 64;
const MAX_KEYS = 100_000;
/** The YAML parser is synchronous, so this bounds how long it blocks the event loop. */
const MAX_YAML_CHUNK_CHARACTERS = 65_536;
const TARGET_YAML_CHUNK_CHARACTERS = 4096;

/** A key path in a document. All items of a list share the list's node, so they form one column. */
class PathNode implements Column {
  readonly #children = new Map<string, PathNode>();

  constructor(
    readonly header = "",
    readonly parents: string[] = [],
    private readonly counter = { keys: 0 },
  ) {}

  getChild(key: string): PathNode {
    let child = this.#children.get(key);
    if (!child) {
      if (++this.counter.keys > MAX_KEYS) {
        throw new AppError(
          "too_large",
          `The file has more than ${MAX_KEYS.toLocaleString("en")} different keys. Give a list of addresses or of records.`,
        );
      }
      child = new PathNode(key, this.header ? [...this.parents, this.header] : [], this.counter);
      this.#children.set(key, child);
    }
    return child;
  }
}

function checkDepth(depth: number, line: number): void {
  if (depth > MAX_DEPTH)
    throw new AppError("too_large", `Line ${line} is nested more than ${MAX_DEPTH} levels deep.`);
}

function createSyntaxError(format: string, line: number, cause: unknown): AppError {
  if (cause instanceof AppError) return cause;
  const detail = formatExcerpt(toErrorMessage(cause).replace(/ (?:at chunk position|in state) .*/s, ""));
  return new AppError("invalid_input", `Line ${line} is not valid ${format}: ${detail}`, { cause });
}

interface Container {
  node: PathNode;
  isList: boolean;
  /** A list nested in a list is a row, whose columns are identified by number. */
  isRow: boolean;
  key: string | null;
  itemCount: number;
}

/** Also accepts concatenated values, as `jq -c` prints them. */
export function* readJsonCells(file: Uint8Array): Generator<Cell[]> {
  const root = new PathNode();
  const containers: Container[] = [];
  const cells: Cell[] = [];
  let line = 0;

  const getNextNode = (): PathNode => {
    const parent = containers.at(-1);
    if (!parent) return root;
    if (parent.isList) return parent.isRow ? parent.node.getChild(String(++parent.itemCount)) : parent.node;
    return parent.node.getChild(parent.key ?? "");
  };
  // With no `paths`, this parser validates the syntax and retains no value.
  const syntaxChecker = new TokenParser({ paths: [], keepStack: false, separator: "" });
  syntaxChecker.onValue = () => {};
  const tokenizer = new Tokenizer();
  tokenizer.onToken = (parsed) => {
    syntaxChecker.write(parsed);
    const { token, value } = parsed;
    const parent = containers.at(-1);
    if (token === TokenType.LEFT_BRACE || token === TokenType.LEFT_BRACKET) {
      const isList = token === TokenType.LEFT_BRACKET;
      const isRow = isList && parent?.isList === true;
      containers.push({ node: getNextNode(), isList, isRow, key: null, itemCount: 0 });
      checkDepth(containers.length, line);
    } else if (token === TokenType.RIGHT_BRACE || token === TokenType.RIGHT_BRACKET) {
      containers.pop();
    } else if (token === TokenType.COMMA) {
      if (parent) parent.key = null;
    } else if (parent?.isList === false && parent.key === null) {
      parent.key = String(value);
    } else if (token !== TokenType.COLON) {
      cells.push({ line, column: getNextNode(), text: String(value ?? "").trim() });
    }
  };

  try {
    let startsLine = true;
    for (const fragment of readFragments(file)) {
      for (const part of fragment.match(/[^\n]*\n|[^\n]+/g) ?? []) {
        if (startsLine) line++;
        tokenizer.write(part);
        startsLine = part.endsWith("\n");
      }
      yield cells.splice(0);
    }
    tokenizer.write("\n");
    tokenizer.end();
    if (containers.length > 0) throw new Error("the file ends in the middle of a value");
  } catch (error) {
    throw createSyntaxError("JSON", line, error);
  }
  yield cells;
}

/** Splits YAML between the items of a top-level list, or of a list under a top-level key, which each chunk repeats. */
function* splitYaml(file: Uint8Array): Generator<{ source: string; linesBefore: number }> {
  let source = "";
  let linesBefore = 0;
  let line = 0;
  let keyLine = "";
  let itemPrefix: string | undefined;
  for (const content of readLines(file)) {
    if (/^[^\s#-]/.test(content)) [keyLine, itemPrefix] = [`${content}\n`, undefined];
    else if (!/^\s*(?:#|$)|^---/.test(content)) itemPrefix ??= /^ *- /.exec(content)?.[0] ?? "";
    if (source.length > TARGET_YAML_CHUNK_CHARACTERS && itemPrefix && content.startsWith(itemPrefix)) {
      yield { source, linesBefore };
      [source, linesBefore] = [keyLine, keyLine ? line - 1 : line];
    }
    source += `${content}\n`;
    line++;
    if (source.length > MAX_YAML_CHUNK_CHARACTERS) {
      throw new AppError(
        "too_large",
        `The YAML around line ${line} is over 64 KB in one node. Write a list with one "- " item a line, or use JSON or CSV.`,
      );
    }
  }
  yield { source, linesBefore };
}

/** Aliases are never expanded; one in the address column is rejected like any other text. */
export function* readYamlCells(file: Uint8Array): Generator<Cell[]> {
  const root = new PathNode();
  for (const { source, linesBefore } of splitYaml(file)) {
    const cells: Cell[] = [];
    const lineCounter = new LineCounter();
    const getLine = (offset = 0) => linesBefore + lineCounter.linePos(offset).line;
    const visitNode = (node: unknown, column: PathNode, depth: number): void => {
      checkDepth(depth, getLine());
      if (isMap(node)) {
        for (const { key, value } of node.items) visitNode(value, column.getChild(String(key)), depth + 1);
      } else if (isSeq(node)) {
        for (const item of node.items) visitNode(item, column, depth + 1);
      } else if (isAlias(node)) {
        cells.push({ line: getLine(node.range?.[0]), column, text: `*${node.source}` });
      } else if (isScalar(node)) {
        // YAML parses an unquoted exclusion as a tag.
        const exclusion = /^!\d|^!$/.test(node.tag ?? "") ? node.tag : "";
        const value = node.value === "~" ? "" : node.value;
        cells.push({ line: getLine(node.range?.[0]), column, text: `${exclusion} ${value ?? ""}`.trim() });
      }
    };
    const documents = parseAllDocuments(source, { schema: "failsafe", lineCounter, prettyErrors: false });
    for (const { errors, contents } of documents) {
      if (errors[0]) throw createSyntaxError("YAML", getLine(errors[0].pos[0]), errors[0]);
      visitNode(contents, root, 0);
    }
    yield cells;
  }
}
