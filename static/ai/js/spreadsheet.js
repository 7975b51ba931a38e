// Takes an answer's table to a spreadsheet. No cell is a formula that it would run.

import { copy } from "./clipboard.js";

// The rule of ai/batch/formats.py: text that could start a formula gets a leading "'", but a plain number does not.
const FORMULA = /^([\t\r]|[\s\p{Cc}]*[-=+@－＝＋＠])/u;
const SIGNED_NUMBER = /^[-+]\d[\d.,]*(e[-+]?\d+)?%?$/i;
// What a spreadsheet would read as it is written. It would turn "007" into 7, and "3-4" into a date.
const PLAIN_NUMBER = /^-?[$€£]?(0|[1-9][\d,]{0,14})(\.\d+)?%?$/;

/** @type {(table: HTMLTableElement, button: HTMLElement) => void} */
export function copyTable(table, button) {
  const rows = rowsOf(table);
  const html = rows.map((cells) => `<tr>${cells.map(htmlCell).join("")}</tr>`).join("");
  copy(delimited(rows, "\t", /["\t\r\n]/).join("\n"), button, `<table>${html}</table>`);
}

/** @param {HTMLTableElement} table */
export function saveTable(table) {
  // Excel takes UTF-8 only with the byte-order mark.
  const text = `\ufeff${delimited(rowsOf(table), ",", /[",;\t\r\n]/).join("\r\n")}\r\n`;
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv;charset=utf-8" }));
  Object.assign(document.createElement("a"), { href, download: "table.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {HTMLTableElement} table */
function rowsOf(table) {
  const harmless = (text) => (FORMULA.test(text) && !SIGNED_NUMBER.test(text) ? `'${text}` : text);
  return [...table.rows].map((row) => [...row.cells].map(textOf).map(harmless));
}

/** @type {(node: Node) => string} */
function textOf(node) {
  if (!(node instanceof HTMLElement)) return node.textContent;
  if (node.localName === "br") return "\n";
  return node.dataset.source ?? [...node.childNodes].map(textOf).join("");
}

/** @type {(rows: string[][], separator: string, needsQuotes: RegExp) => string[]} */
function delimited(rows, separator, needsQuotes) {
  const quoted = (text) => (needsQuotes.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  return rows.map((cells) => cells.map(quoted).join(separator));
}

/**
 * The `mso-` styles tell Excel to keep a cell as text, and its lines in one cell.
 * @param {string} text
 */
function htmlCell(text) {
  const escaped = text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
  const lines = escaped.replaceAll("\n", '<br style="mso-data-placement:same-cell">');
  return PLAIN_NUMBER.test(text) ? `<td>${lines}</td>` : `<td style='mso-number-format:"\\@"'>${lines}</td>`;
}
