// One round's text, drawn at a pace that leaves the page responsive.

import { element } from "./dom.js";
import { MarkdownStream } from "./markdown/stream.js";
import { copyTable, saveTable } from "./spreadsheet.js";

const SHORTEST_PAUSE_MS = 30;
const LONGEST_PAUSE_MS = 500;
// The browser lays out a whole table or paragraph again when it grows, so pause in proportion to each draw's time.
const PAUSE_PER_COST = 12;

export class Answer {
  element = element("div", "ai-markdown");
  #stream = new MarkdownStream(this.element);
  #undrawn = "";
  #timer = 0;

  constructor() {
    this.element.addEventListener("click", useTable);
  }

  get text() {
    return this.#stream.text + this.#undrawn;
  }

  /** @param {string} piece */
  append(piece) {
    this.#undrawn += piece;
    this.#timer ||= setTimeout(() => this.#draw());
  }

  /** @param {string} text */
  finish(text) {
    clearTimeout(this.#timer);
    this.#undrawn = "";
    this.#stream.finish(text);
  }

  #draw() {
    this.#timer = 0;
    if (!this.#undrawn) return;
    const began = performance.now();
    this.#stream.append(this.#undrawn);
    this.#undrawn = "";
    this.element.getBoundingClientRect(); // Force layout now, so that its time is measured too.
    const pause = (performance.now() - began) * PAUSE_PER_COST;
    this.#timer = setTimeout(() => this.#draw(), Math.min(Math.max(pause, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS));
  }
}

/** @param {Event} event */
function useTable({ target }) {
  const button = /** @type {Element} */ (target).closest("button");
  const table = button?.closest(".ai-table")?.querySelector("table");
  if (button?.matches("[data-copies-table]")) copyTable(table, button);
  if (button?.matches("[data-saves-table]")) saveTable(table);
}
