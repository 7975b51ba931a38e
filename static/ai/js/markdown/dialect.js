// Where models write something other than CommonMark, reads what they mean.

/** @import { MarkdownIt, StateBlock, StateCore } from "markdown-it" */

const CJK = /[\p{sc=Han}\p{sc=Hangul}\u3000-\u30ff\uff00-\uffef]/u;
const FENCE = /^(`{3,}|~{3,})\s*([^`]*)$/;

/** @param {MarkdownIt} parser */
export function dialect(parser) {
  emphasisWithoutSpaces(parser);
  addressesWithoutSpaces(parser);
  parser.block.ruler.before("code", "odd_indent", oddIndent);
  parser.block.ruler.before("fence", "odd_fence", oddFence);
  parser.core.ruler.after("block", "tasks", tasks);
}

/** @type {(state: StateBlock, line: number) => string} */
export function lineAt(state, line) {
  return state.src.slice(state.bMarks[line] + state.tShift[line], state.eMarks[line]).trimEnd();
}

/**
 * CommonMark wants a space outside "**" that has punctuation inside. Chinese, Japanese and Korean have none there.
 * @param {MarkdownIt} parser
 */
function emphasisWithoutSpaces(parser) {
  parser.inline.State = class extends parser.inline.State {
    /** @type {(start: number, canSplitWord: boolean) => {can_open: boolean, can_close: boolean, length: number}} */
    scanDelims(start, canSplitWord) {
      const run = super.scanDelims(start, canSplitWord);
      const end = start + run.length;
      const before = [...this.src.slice(Math.max(0, start - 2), start)].at(-1) ?? " ";
      const after = [...this.src.slice(end, Math.min(end + 2, this.posMax))][0] ?? " ";
      if (CJK.test(before + after)) {
        run.can_open ||= /[\p{P}\p{S}]/u.test(after) && !/[\p{Pe}\p{Pf}，。、：；！？]/u.test(after);
        run.can_close ||= /[\p{P}\p{S}]/u.test(before) && !/[\p{Ps}\p{Pi}]/u.test(before);
      }
      run.can_close ||= before === ":" && canSplitWord && run.length > 1;
      return run;
    }
  };
}

/**
 * Ends a bare address at "**", and at Chinese, Japanese or Korean words that follow its host.
 * @param {MarkdownIt} parser
 */
function addressesWithoutSpaces({ linkify }) {
  const match = linkify.matchAtStart.bind(linkify);
  const ending = new RegExp(`^\\w+://[\\w.:-]*\\w(?=${CJK.source})|^.*?(?=\\*\\*|[,;]${CJK.source})`, "u");
  linkify.matchAtStart = (text) => match(ending.exec(/^(https?:\S{0,500})?/i.exec(text)[0])?.[0] ?? text);
}

/**
 * Fits a list item's indent to the line under it, if that is indented too little or too much to belong to it.
 * @type {(state: StateBlock, line: number, end: number) => boolean}
 */
function oddIndent(state, line, end) {
  const item = state.tokens.at(-1);
  const next = state.skipEmptyLines(line + 1);
  if (item?.type !== "list_item_open" || item.map[0] !== line || next >= end) return false;
  const marker = /\S+\s*$/.exec(state.src.slice(state.bMarks[line], state.bMarks[line] + state.tShift[line]))[0];
  const indent = state.sCount[next];
  const tooLittle = indent < state.blkIndent && indent >= state.sCount[line] - marker.length + 2;
  const tooMuch = indent >= state.blkIndent + 4 && /^([-*+] |\d+[.)] |```)/.test(lineAt(state, next));
  if ((tooLittle || tooMuch) && state.sCount[line] === state.blkIndent && !FENCE.test(lineAt(state, line))) {
    state.blkIndent = state.sCount[line] = indent;
    item.meta = { kept: 2 };
  }
  return false;
}

/**
 * A block of Markdown source that holds code blocks, with fences no longer than its own.
 * @type {(state: StateBlock, start: number, end: number) => boolean}
 */
function oddFence(state, start, end) {
  const [, fence, info] = FENCE.exec(lineAt(state, start)) ?? [];
  if (!/^(markdown|md)$/i.test(info)) return false;
  let innerStart = 0;
  let line = start + 1;
  let closed = false;
  for (; line < end && (state.isEmpty(line) || state.sCount[line] >= state.blkIndent); line++) {
    const [, signs, language] = FENCE.exec(lineAt(state, line)) ?? [];
    if (!signs?.startsWith(fence)) continue;
    closed = !language && !innerStart;
    if (closed) break;
    innerStart = language ? innerStart || line : 0;
  }
  state.line = closed ? line + 1 : line;
  Object.assign(state.push("fence", "code", 0), {
    info,
    content: state.getLines(start + 1, line, state.sCount[start], true),
    map: [start, state.line],
    meta: { kept: innerStart && innerStart - start },
  });
  return true;
}

/** @param {StateCore} state */
function tasks({ tokens }) {
  tokens.forEach((token, index) => {
    if (tokens[index - 1]?.type !== "paragraph_open" || tokens[index - 2]?.type !== "list_item_open") return;
    const box = /^\[([ xX])\](\s+|$)/.exec(token.content);
    if (!box) return;
    token.content = token.content.slice(box[0].length);
    token.meta = { task: box[1] === " " ? "task-open" : "task-done" };
  });
}
