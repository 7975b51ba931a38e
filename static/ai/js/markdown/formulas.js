// Finds TeX formulas, and tells them from prices and escaped brackets.

/** @import { MarkdownIt, StateBlock, StateInline } from "markdown-it" */

import { lineAt } from "./dialect.js";

const OPENER = /\\[([]|\\begin\{([a-zA-Z]+\*?)\}|\$+/y;
const CLOSERS = { "\\(": "\\)", "\\[": "\\]", $$: "$$", $: "$" };
const LONGEST = 5000;
const COMMAND = /\\[a-z]|\b(log|ln|sin|cos|tan|mod) [a-z]\b/i;
const SIGN = /[\\^_=+<>{]/;

/** @param {MarkdownIt} parser */
export function formulas(parser) {
  parser.inline.ruler.before("escape", "formula", inlineFormula);
  parser.block.ruler.before("reference", "formula", formulaLines, { alt: ["paragraph"] });
}

/** @type {(text: string, at: number) => {opener: string, closer: string, isEnvironment: boolean} | null} */
function signsAt(text, at) {
  OPENER.lastIndex = at;
  const [opener, environment] = OPENER.exec(text) ?? [];
  const closer = environment ? `\\end{${environment}}` : CLOSERS[opener];
  return closer ? { opener, closer, isEnvironment: Boolean(environment) } : null;
}

/** @type {(text: string, closer: string, from: number) => number} */
function findCloser(text, closer, from) {
  for (let at = from; at < Math.min(text.length, from + LONGEST) && text[at] !== "`"; at++) {
    if (text.startsWith(closer, at)) return at;
    if (text[at] === "\\") at++;
  }
  return -1;
}

/** @type {(text: string, at: number) => {source: string, tex: string, display: boolean} | null} */
export function formulaAt(text, at) {
  const signs = text[at - 1] === "$" && text[at] === "$" ? null : signsAt(text, at);
  const close = signs ? findCloser(text, signs.closer, at + signs.opener.length) : -1;
  if (close < 0) return null;
  const { opener, closer, isEnvironment } = signs;
  const end = close + closer.length;
  const source = text.slice(at, end);
  const tex = isEnvironment ? source : text.slice(at + opener.length, close);
  const meant = isAlone(text, at, end) && opener !== "$" ? /[^\s$]/.test(tex) : isMeant(opener, tex);
  if (!meant || (opener === "$" && touchesWord(text, at, end))) return null;
  return { source, tex, display: opener !== "$" && opener !== "\\(" };
}

/** @type {(text: string, start: number, end: number) => boolean} */
function isAlone(text, start, end) {
  return /(^|\n) *$/.test(text.slice(Math.max(0, start - 40), start)) && /^ *(\n|$)/.test(text.slice(end, end + 40));
}

/**
 * As in "US$5", "$5-$10" and "$HOME/$USER".
 * @type {(text: string, start: number, end: number) => boolean}
 */
function touchesWord(text, start, end) {
  return /[a-z\d]/i.test(text[start - 1] ?? "") || /^(?!th\b)(_?[a-z\d]|[${]|\.\d)/i.test(text.slice(end, end + 3));
}

/** @type {(opener: string, tex: string) => boolean} */
function isMeant(opener, tex) {
  if (opener === "\\[") return SIGN.test(tex.replaceAll("\\_", "")); // Markdown escapes brackets this way too.
  if (opener[0] !== "$") return true;
  const [spaceBefore, spaceAfter] = [/^\s/.test(tex), /\s$/.test(tex)];
  if (opener === "$" && (spaceBefore !== spaceAfter || /\n|\*\*|\]\(|<br/i.test(tex))) return false;
  if (COMMAND.test(tex)) return true;
  const words = /\s\p{L}{2,}\s|\p{L}{3,}\s|\s\p{L}{3}|[\u3000-\u9fff\uac00-\ud7af\uff00-\uffef]/u;
  if (words.test(tex.trim()) && !/[=^]/.test(tex)) return false;
  if (spaceBefore) return /^\s*[a-z]\s*$/i.test(tex) || (/[a-z]/i.test(tex) && SIGN.test(tex));
  return /[\p{L}\d]/u.test(tex) && !/[-–/,(]$/.test(tex);
}

/** @type {(state: StateInline, silent: boolean) => boolean} */
function inlineFormula(state, silent) {
  const { pos } = state;
  const text = state.src.slice(0, state.posMax);
  const formula = formulaAt(text, pos) ?? unfinishedAt(text, pos);
  if (!formula) return false;
  state.pos += formula.source.length;
  const alone = formula.display && isAlone(text, pos, state.pos);
  if (!silent) state.push("formula", "", 0).meta = { ...formula, alone };
  // A formula on a line of its own breaks the line already.
  if (alone) state.pos += /^ *\n? */.exec(text.slice(state.pos))[0].length;
  return true;
}

/**
 * A formula whose end has not come stays as written, where Markdown would eat its backslashes and stars.
 * @type {(text: string, at: number) => {source: string, display: boolean} | null}
 */
function unfinishedAt(text, at) {
  if (at === 0 && opensLines(text.split("\n", 1)[0])) return { source: text, display: false };
  return text.startsWith("\\(", at) ? { source: /[^\n`]*/.exec(text.slice(at))[0], display: false } : null;
}

/**
 * The closer, if this line begins a formula of several lines.
 * @type {(line: string) => string | undefined}
 */
function opensLines(line) {
  const { opener, closer, isEnvironment } = signsAt(line, 0) ?? {};
  if (!(isEnvironment || opener === "$$" || opener === "\\[")) return;
  const rest = line.slice(opener.length).trim();
  if (!rest.includes(closer) && (!rest || SIGN.test(rest))) return closer;
}

/**
 * Keeps a formula's lines in one paragraph, though "=" would make a heading and "- x" a list.
 * @type {(state: StateBlock, start: number, end: number, silent: boolean) => boolean}
 */
function formulaLines(state, start, end, silent) {
  const closer = opensLines(lineAt(state, start));
  if (!closer) return false;
  if (silent) return !isInsideFormula(state.getLines(state.line, start, 0, false));

  let last = start;
  do {
    const next = state.skipEmptyLines(last + 1);
    if (next >= end || state.sCount[next] < 0) break;
    const line = lineAt(state, next);
    const isApart = next > last + 1 || state.sCount[next] < state.blkIndent;
    if (/^(```|~~~)/.test(line) || (isApart && !SIGN.test(line) && !line.includes(closer))) break;
    last = next;
  } while (!lineAt(state, last).includes(closer));

  state.line = last + 1;
  state.push("paragraph_open", "p", 1).map = [start, state.line];
  const content = state.getLines(start, state.line, state.blkIndent, false).trim();
  Object.assign(state.push("inline", "", 0), { content, children: [] });
  state.push("paragraph_close", "p", -1);
  return true;
}

/** @param {string} text */
function isInsideFormula(text) {
  return text.split("$$").length % 2 === 0 || text.lastIndexOf("\\[") > text.lastIndexOf("\\]");
}
