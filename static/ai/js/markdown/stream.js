// Renders Markdown as it streams. Only a short window of the source is parsed for each piece. Blocks, list items, table
// rows and code lines that can no longer change are cut from the window, and their elements stay on the page.

/** @typedef {import("./tree.js").Node} Node */

import { highlighter } from "./libraries.js";
import { parse } from "./parse.js";
import { create, patch, same } from "./patch.js";
import { node } from "./tree.js";

// The last two blocks can still change, because the unfinished last line may join them.
const UNSETTLED = 2;
const CUT_AT_LEAST = 3;

export class MarkdownStream {
  text = "";
  #window = "";
  /** @type {Node | null} */
  #tree;
  #definesLinks = false;
  #awaitsColours = false;

  /** @param {Element} target */
  constructor(target) {
    this.target = target;
    this.#clear();
  }

  /** @param {string} piece */
  append(piece) {
    this.text += piece;
    this.#show(this.#window + piece);
    this.#settle();
  }

  /**
   * Ends the stream with the whole text, which replaces what was appended.
   * @param {string} text
   */
  finish(text) {
    const continues = text.startsWith(this.text);
    if (continues) this.#show(this.#window + text.slice(this.text.length));
    // A link definition can change blocks that have left the window, so redraw everything.
    if (!continues || (this.#definesLinks && this.text)) this.#redraw(text);
    this.text = text;
    this.#tree = null;
  }

  /** @param {string} source */
  #show(source, tree = parse(source)) {
    patch(this.#tree, tree);
    this.#definesLinks ||= tree.definesLinks;
    this.#window = source;
    this.#tree = tree;
    if (tree.namesLanguage) this.#colourLater();
  }

  #clear() {
    this.target.replaceChildren();
    this.#tree = { ...node("root"), dom: this.target, slot: this.target };
  }

  #colourLater() {
    if (highlighter.module || this.#awaitsColours) return;
    this.#awaitsColours = true;
    highlighter.load().then(() => highlighter.module && this.#drawAgain());
  }

  #drawAgain() {
    if (!this.#tree) return this.#redraw(this.text);
    this.#clear();
    this.#show(this.text);
    this.#settle();
  }

  #settle() {
    let refused = 0;
    for (let block; (block = crowded(this.#tree)[refused]); ) {
      if (!this.#cut(block)) refused++;
    }
  }

  /**
   * Cuts a block's settled children out of the window, if the parser reads the rest as it did before.
   * @param {Node} block
   */
  #cut(block) {
    const all = block.children;
    const first = keptFirst(block);
    const [from, to] = [all[first].line, all.at(-UNSETTLED).line];
    const lines = this.#window.match(/[^\r\n]*(?:\r\n?|\n|$)/g);
    lines.splice(from, to - from);
    const source = lines.join("");
    const tree = parse(source);

    block.children = [...all.slice(0, first), ...all.slice(-UNSETTLED)];
    const harmless = same(this.#tree, tree);
    if (harmless) this.#show(source, tree);
    else block.children = all;
    return harmless;
  }

  /** @param {string} text */
  #redraw(text) {
    const shown = [...this.target.children];
    const tree = parse(text);
    const blocks = tree.children.map(create);
    if (tree.namesLanguage) this.#colourLater();
    blocks.forEach((block, index) => {
      if (!shown[index]) this.target.append(block);
      else if (!shown[index].isEqualNode(block)) shown[index].replaceWith(block);
    });
    for (const extra of shown.slice(blocks.length)) extra.remove();
  }
}

/**
 * A nested block's first child stays, because its line holds the marker that opens the block.
 * @param {Node} block
 */
function keptFirst(block) {
  return block.tag === "root" ? 0 : (block.kept ?? 1);
}

/**
 * The blocks that have settled children to cut, outermost first.
 * @type {(block: Node) => Node[]}
 */
function crowded(block) {
  const children = (block.children ?? []).filter((child) => child.line !== undefined);
  const settled = children.length - keptFirst(block) - UNSETTLED;
  return [...(settled >= CUT_AT_LEAST ? [block] : []), ...children.flatMap(crowded)];
}
