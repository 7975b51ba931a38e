// Tables as GitHub has them, but forgiving: a "|" may stand in code or a formula, no cell is dropped, and a table
// needs no blank line before or after it.

/** @import { MarkdownIt, StateBlock } from "markdown-it" */

import { lineAt } from "./dialect.js";
import { formulaAt } from "./formulas.js";

const MOST_ADDED_CELLS = 50;
const LONG_CELL = 16;

/** @param {MarkdownIt} parser */
export function tables(parser) {
  parser.disable("table");
  parser.block.ruler.before("reference", "loose_table", table, { alt: ["paragraph", "reference", "blockquote"] });
  parser.inline.ruler.push("br", (state, silent) => {
    const [tag] = /^<\/?br\s*\/?>/i.exec(state.src.slice(state.pos, state.posMax)) ?? [];
    if (!tag) return false;
    if (!silent) state.push("br", "br", 0).content = tag;
    state.pos += tag.length;
    return true;
  });
}

/** @type {(state: StateBlock, start: number, end: number, silent: boolean) => boolean} */
function table(state, start, end, silent) {
  const indent = Math.max(0, Math.min(state.blkIndent, state.sCount[start]));
  const isRow = (line) => line < end && state.sCount[line] >= indent && lineAt(state, line).includes("|");
  if (!isRow(start) || !isRow(start + 1)) return false;
  const rule = lineAt(state, start + 1);
  if (!/^(?!- )[-:| \t]+$/.test(rule)) return false;
  const dashes = split(rule);
  if (!dashes.length || !dashes.every((cell) => /^:?-+:?$/.test(cell))) return false;
  const head = cellsOf(lineAt(state, start), dashes.length);
  if (!head.length || (head.length !== dashes.length && lineAt(state, start)[0] !== "|")) return false;
  if (silent) return true;

  const alignments = head.map((_, column) => alignment(dashes[column] ?? ""));
  const enders = state.md.block.ruler.getRules("blockquote").filter((ends) => ends !== table);
  state.push("table_open", "table", 1).map = [start, start];
  state.push("thead_open", "thead", 1);
  pushRow(state, "th", start, head, alignments);
  state.push("thead_close", "thead", -1);
  state.push("tbody_open", "tbody", 1).map = [start + 2, start + 2];
  let line = start + 2;
  for (; isRow(line) && !enders.some((ends) => ends(state, line, end, true)); line++) {
    pushRow(state, "td", line, cellsOf(lineAt(state, line), head.length), alignments);
  }
  state.push("tbody_close", "tbody", -1);
  state.push("table_close", "table", -1);
  state.line = line;
  return true;
}

/** @param {string} dashes */
function alignment(dashes) {
  if (dashes.endsWith(":")) return dashes.startsWith(":") ? "center" : "right";
  return dashes.startsWith(":") ? "left" : "";
}

/** @type {(state: StateBlock, tag: string, line: number, cells: string[], alignments: string[]) => void} */
function pushRow(state, tag, line, cells, alignments) {
  const surplus = cells.splice(alignments.length).filter(Boolean);
  if (surplus.length) cells.push([cells.pop(), ...surplus].join(" | "));
  state.push("tr_open", "tr", 1).map = [line, line + 1];
  alignments.slice(0, cells.length + MOST_ADDED_CELLS).forEach((align, column) => {
    const content = cells[column] ?? "";
    // A header cell with no words would label its column with nothing.
    const cell = state.push("cell_open", content ? tag : "td", 1);
    if (align) cell.attrSet("data-align", align);
    if (content.length > LONG_CELL) cell.attrSet("data-long", "");
    // Or a right-to-left table would show "5-".
    if (/^[-+−][^\p{L}]+$/u.test(content)) cell.attrSet("dir", "ltr");
    Object.assign(state.push("inline", "", 0), { content, children: [] });
    state.push("cell_close", cell.tag, -1);
  });
  state.push("tr_close", "tr", -1);
}

/**
 * Code and formulas keep their "|" only in a row with too many cells, since a lone "`" or "$" may be a cell's text.
 * @type {(row: string, columns: number) => string[]}
 */
function cellsOf(row, columns) {
  const cells = split(row);
  return cells.length > columns ? split(row, true) : cells;
}

/** @type {(row: string, spansHoldBars?: boolean) => string[]} */
function split(row, spansHoldBars = false) {
  const cells = [""];
  for (let at = 0; at < row.length; ) {
    const formula = formulaAt(row, at)?.source;
    const span = formula ?? (row[at] === "`" ? /^(`+)(?!`)(.*?[^`]\1(?!`))?/.exec(row.slice(at))[0] : "");
    const whole = span && (spansHoldBars || !/(?<!\\)\|/.test(span));
    const piece = whole ? span : row.slice(at, at + (row[at] === "\\" ? 2 : 1));
    // In TeX, "\|" is a sign of its own.
    if (piece === "|") cells.push("");
    else cells[cells.length - 1] += whole && formula ? piece : piece.replaceAll("\\|", "|");
    at += piece.length;
  }
  if (!cells[0]) cells.shift();
  if (!cells.at(-1)) cells.pop();
  return cells.map((cell) => cell.trim());
}
