// A card's table: a row for each thing that its calls touch, with a tick while they wait.

import { showDiff } from "./diff.js";
import { element, focusedIn, partial, parts, showText, t } from "./dom.js";

const CONTROLS = ":is(input, button, a):not([hidden])";
const STEPS = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity };

export class Rows {
  #bodies = new Map();
  #active = null; // Only this row's controls can be tabbed to, so that 500 rows are no long way to Approve.

  /**
   * `actions` has `tick`, `correct` and `undo`.
   * @param {HTMLTableElement} table
   * @param {ai.RowActions} actions
   */
  constructor(table, actions) {
    this.table = table;
    this.actions = actions;
    table.onkeydown = (event) => this.#move(event);
    table.addEventListener("focusin", () => this.#activate(focusedIn(table)?.closest("tr")));
  }

  get count() {
    return this.table.rows.length - 1;
  }

  /**
   * `alone` is true if the card has no other call, and so shows this one's state and buttons itself.
   * @param {ai.Call} call
   * @param {boolean} alone
   * @param {boolean} warnsOfUndo
   */
  show(call, alone, warnsOfUndo) {
    if (!this.#bodies.has(call)) this.#bodies.set(call, this.table.createTBody());
    const body = this.#bodies.get(call);
    const rows = call.shown.rows ?? (alone ? [] : [wholeCall(call)]);
    const focused = focusedIn(body)?.closest("tr").sectionRowIndex;
    const options = { alone, warnsOfUndo, ticks: call.waiting && (!alone || rows.length > 1) };
    body.replaceChildren(...rows.map((row, place) => this.#row(call, row, place, options)));
    if (!this.#active?.isConnected) this.#activate([...this.table.rows].find((row) => row.querySelector(CONTROLS)));
    body.rows[focused]?.querySelector(CONTROLS)?.focus({ preventScroll: true });
  }

  /**
   * @param {ai.Call} call
   * @param {ai.Json} row
   * @param {number} place
   * @param {{alone: boolean, warnsOfUndo: boolean, ticks: boolean}} options
   */
  #row(call, row, place, { alone, warnsOfUndo, ticks }) {
    const made = partial("row");
    const { tick, name, change, state, link, correct, undo } = parts(made);
    const leads = !alone && place === 0;
    const standing = standingOf(call, row, place);
    made.dataset.state = standing;
    name.textContent = row.name;
    change.append(...describe(row));
    if (leads) change.append(...aboutCall(call, row, warnsOfUndo));
    showText(state, call.waiting || (alone && standing === call.standing) ? "" : t(`card-${standing}`));
    Object.assign(tick, { hidden: !ticks, checked: !call.unticked.has(place), ariaLabel: row.name });
    tick.onchange = () => this.actions.tick(call, place, tick.checked);
    link.hidden = !(leads && call.link);
    if (call.link) link.href = call.link;
    correct.hidden = !(leads && call.waiting);
    correct.onclick = () => this.actions.correct(call);
    undo.hidden = !(leads && call.can_undo);
    undo.onclick = () => this.actions.undo(call);
    for (const control of [tick, link, correct, undo]) control.tabIndex = -1;
    return made;
  }

  /** @param {HTMLElement} row */
  #activate(row) {
    for (const control of controlsOf(this.#active)) control.tabIndex = -1;
    for (const control of controlsOf(row)) control.tabIndex = 0;
    this.#active = row;
  }

  /** @param {KeyboardEvent} event */
  #move(event) {
    if (!(event.key in STEPS)) return;
    const rows = [...this.table.rows].filter((row) => row.querySelector(CONTROLS));
    const to = Math.max(0, Math.min(rows.length - 1, rows.indexOf(this.#active) + STEPS[event.key]));
    controlsOf(rows[to])[0]?.focus();
    event.preventDefault();
  }
}

/**
 * @param {HTMLElement} [row]
 * @returns {HTMLElement[]}
 */
function controlsOf(row) {
  return /** @type {HTMLElement[]} */ ([...(row?.querySelectorAll(CONTROLS) ?? [])]);
}

/** @param {ai.Call} call */
function wholeCall(call) {
  return { name: call.shown.title || call.label, fields: [], notes: [], diff: call.shown.diff };
}

/**
 * @param {ai.Call} call
 * @param {ai.Json} row
 * @param {number} place
 */
function standingOf(call, row, place) {
  if (row.undone || call.undone) return "undone";
  if (row.problem) return "failed";
  if (!call.change && call.skipped_rows?.includes(place)) return "skipped";
  return call.standing.startsWith("partly") ? "ok" : call.standing;
}

/** @param {ai.Json} row */
function describe({ action, fields, notes, problem, not_undone: notUndone, diff }) {
  const lines = fields.map(field);
  if (action === "delete") {
    lines.unshift(element("strong", "ai-card-error", t("row-delete")));
    if (notes.length) lines.push(element("p", "", t("goes-too")));
  }
  if (action === "change" && !fields.length && !notes.length && !problem) notes = [t("row-same")];
  lines.push(...notes.map((note) => element("p", "ai-card-text", note)));
  if (diff) lines.push(showDiff(element("pre", "ai-diff"), diff));
  if (problem || notUndone) lines.push(element("p", "ai-card-error", problem || notUndone));
  return lines;
}

/** @param {ai.Json} change */
function field({ label, old, new: next }) {
  const line = element("p");
  const value = (tag, text) => Object.assign(element(tag, text ? "" : "ai-empty", text || t("empty")), { dir: "auto" });
  line.append(element("bdi", "ai-card-text", label), ": ");
  if (old !== null) line.append(value("del", old));
  if (old !== null && next !== null)
    line.append(" ", element("span", "ai-arrow"), element("span", "ai-unseen", t("becomes")), " ");
  if (next !== null) line.append(value("ins", next));
  return line;
}

/**
 * What the card would say of this call if it had no other.
 * @param {ai.Call} call
 * @param {ai.Json} row
 * @param {boolean} warnsOfUndo
 */
function aboutCall(call, row, warnsOfUndo) {
  const lines = call.shown.text ? [element("p", "ai-card-text", call.shown.text)] : [];
  if (row.action === "run") lines.unshift(element("p", "", call.label));
  if (warnsOfUndo && call.waiting && !call.preview.undoable)
    lines.push(element("p", "ai-card-warning", undoableText([call])));
  if (problemOf(call)) lines.push(element("p", "ai-card-error", problemOf(call)));
  if (call.preview?.meanwhile) lines.push(showDiff(element("pre", "ai-diff"), call.preview.meanwhile));
  return lines;
}

/** @param {ai.Call} call */
export function problemOf(call) {
  return call.state === "denied" || call.error?.startsWith("Not run:") ? "" : call.problem;
}

/** @param {ai.Call[]} calls */
export function undoableText(calls) {
  const answers = new Set(calls.map((call) => call.preview.undoable ?? null));
  if (answers.size !== 1) return answers.size ? t("partly-undoable") : "";
  return t({ true: "undoable", false: "not-undoable", null: "maybe-undoable" }[[...answers][0]]);
}
