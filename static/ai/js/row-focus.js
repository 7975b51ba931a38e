// Lets Tab stop at one row of a long list. The arrow keys move among the rows.

import { focusedIn, isComposing } from "./dom.js";

const PAGE = 10;

export class RowFocus {
  /**
   * @param {HTMLElement} list Its rows are `li`s, whose children take the focus.
   * @param {HTMLElement} above A field from which the down arrow enters the list.
   */
  constructor(list, above) {
    this.list = list;
    this.above = above;
    list.onkeydown = (event) => this.#move(event);
    list.addEventListener("focusin", () => this.settle());
    above.onkeydown = (event) => {
      if (event.key !== "ArrowDown" || isComposing(event)) return;
      event.preventDefault();
      list.querySelector("a")?.focus();
    };
  }

  /** Tab stops at the row that has the focus, or else the current one, or else the first. */
  settle() {
    const rows = this.#rows;
    const stop = (focusedIn(this.list) ?? this.list.querySelector("[aria-current]"))?.closest("li") ?? rows[0];
    for (const row of rows) {
      for (const control of row.children) control.setAttribute("tabindex", row === stop ? "0" : "-1");
    }
  }

  /**
   * Keeps the focus through a change of the rows. If its row goes, the one in that place gets it.
   * @param {() => void} change
   */
  keepDuring(change) {
    const focused = focusedIn(this.list);
    const at = this.#rows.indexOf(focused?.closest("li"));
    change();
    if (!focused) return;
    const heir = (this.#rows[at] ?? this.#rows.at(-1))?.querySelector("a") ?? this.above;
    (focused.isConnected ? focused : heir).focus({ preventScroll: true });
  }

  get #rows() {
    return [...this.list.querySelectorAll("li")];
  }

  /** @param {KeyboardEvent} event */
  #move(event) {
    const rows = this.#rows;
    const at = rows.indexOf(focusedIn(this.list)?.closest("li"));
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: PAGE, PageUp: -PAGE, End: rows.length, Home: -at };
    if (!(event.key in steps) || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    if (event.key === "ArrowUp" && at === 0) return this.above.focus();
    rows[Math.min(Math.max(at + steps[event.key], 0), rows.length - 1)].querySelector("a").focus();
  }
}
