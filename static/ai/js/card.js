// The card of one round's calls: what they do or did, and the buttons to approve, deny, correct or undo them.

import { path } from "./api.js";
import { Call } from "./call.js";
import { showDiff } from "./diff.js";
import { emit, hasFocus, partial, parts, showText, t } from "./dom.js";
import { number } from "./format.js";
import { problemOf, Rows, undoableText } from "./rows.js";

const ICONS = { running: "spinner", waiting: "shield", ok: "check", denied: "denied", unrun: "denied", undone: "undo" };
const FOLDED_LINES = 12;
const FOLDED_ROWS = 6;
const DOUBLE_CLICK_MS = 600;

export class Card {
  element = partial("card");
  calls = [];
  #parts = parts(this.element);
  #changed = new Set();
  #acting = false;
  #warnsOfUndo = false;

  /** `turn` has `undo` and `refresh`, which act on the calls of this card's turn. */
  constructor(api, turn) {
    Object.assign(this, { api, turn });
    const own = this.#parts;
    this.rows = new Rows(own.table, {
      tick: (call, place, ticked) => this.#tick(call, place, ticked),
      correct: (call) => this.#act(() => this.#correct(call)),
      undo: (call) => this.#act(() => turn.undo([call])),
    });
    // The second click of a double click must not decide on a card that has just taken this one's place.
    own.approve.onclick = ({ detail }) => detail < 2 && this.#act(() => this.#decide(true));
    own.deny.onclick = ({ detail }) => detail < 2 && this.#act(() => this.#decide(false));
    own.undo.onclick = () => this.#act(() => turn.undo(this.calls.filter((call) => call.can_undo)));
    own.correct.onclick = () => this.#act(() => this.#correct(this.calls[0]));
    own.giveReason.onclick = () => {
      own.reason.hidden = !(own.giveReason.hidden = true);
      own.reason.focus();
    };
    own.all.onchange = () => this.#tickAll(own.all.checked);
    own.unfold.onclick = () => this.#unfold(!this.element.hasAttribute("data-unfolded"));
    own.details.ontoggle = () => this.#showData();
    this.#unfold(false);
  }

  add(fields) {
    const call = new Call(this.api, fields, (changed) => this.#showSoon(changed));
    this.calls.push(call);
    if (this.calls.length === 2) this.#showSoon(this.calls[0]);
    this.#showSoon(call);
    return call;
  }

  get #waiting() {
    return this.calls.filter((call) => call.waiting);
  }

  /** A round's events come together, and are drawn together. */
  #showSoon(call) {
    if (!this.#changed.size) queueMicrotask(() => this.#show());
    this.#changed.add(call);
  }

  #show() {
    const hadFocus = hasFocus(this.element);
    const alone = this.calls.length === 1;
    const warnsOfUndo = undoableText(this.#waiting) === t("partly-undoable");
    const changed = warnsOfUndo === this.#warnsOfUndo ? this.#changed : this.calls;
    this.#warnsOfUndo = warnsOfUndo;
    for (const call of changed) this.rows.show(call, alone, warnsOfUndo);
    this.#changed = new Set();
    this.#showHeading(alone);
    this.#showBody(alone ? this.calls[0] : null);
    this.#showCount();
    this.#showButtons(alone);
    this.#showData();
    const { body } = this.#parts;
    body.hidden = [...body.children].every((part) => part.hidden);
    const focused = this.element.getRootNode().activeElement;
    if (hadFocus && (!hasFocus(this.element) || focused.closest("[hidden]"))) this.element.focus({ preventScroll: true });
    emit(this.element, "card-shown");
  }

  #showHeading(alone) {
    const { icon, label, state, link } = this.#parts;
    const [first] = this.calls;
    const standing = standingOf(this.calls);
    const many = this.calls.every((call) => call.preview || call.writes) ? "many-changes" : "many-calls";
    const [all, kept] = [this.calls, this.calls.filter((call) => call.decision !== "denied")].map((each) => each.length);
    const count = kept && kept < all ? t("some-of", { some: number(kept), all: number(all) }) : number(all);
    label.textContent = alone ? first.shown.title || first.label : t(many, { count });
    this.element.ariaLabel = alone ? first.label : label.textContent;
    this.element.dataset.state = standing;
    icon.setAttribute("href", `#ai-icon-${ICONS[standing] ?? (this.calls.every((call) => call.finished) ? "alert" : "more")}`);
    state.textContent = t(`card-${standing}`);
    link.hidden = !(alone && first.link);
    if (first.link) link.href = first.link;
  }

  #showBody(only) {
    const { title, text, diff, rows, error, meanwhile, undoable, details } = this.#parts;
    const shown = only?.shown ?? {};
    const reason = this.calls.find((call) => call.reason)?.reason;
    showText(title, only ? "" : commonLabel(this.calls));
    showText(text, shown.text);
    showDiff(diff, shown.rows ? "" : shown.diff);
    rows.hidden = !this.rows.count;
    showText(error, only && problemOf(only));
    showDiff(meanwhile, only?.preview?.meanwhile);
    showText(undoable, undoableText(this.#waiting) || (reason && t("denied-because", { reason })));
    undoable.classList.toggle("ai-card-warning", this.#waiting.some((call) => call.preview.undoable === false));
    // Without a preview, show the arguments, so that the user sees what they are approving.
    if (only?.waiting && !shown.text && !shown.diff) details.open = true;
  }

  #showCount() {
    const { countRow, allLabel, all, count, unfold, diff, approve, table } = this.#parts;
    const ticks = [...table.querySelectorAll("input:not([hidden])")];
    const ticked = ticks.filter((tick) => tick.checked).length;
    const [added, removed] = ["ins", "del"].map((tag) => number(diff.querySelectorAll(tag).length));
    const lines = diff.children.length + table.querySelectorAll("td p, .ai-diff > *").length;
    unfold.hidden = lines <= FOLDED_LINES && this.rows.count <= FOLDED_ROWS;
    this.element.toggleAttribute("data-long", !unfold.hidden);
    allLabel.hidden = !ticks.length;
    Object.assign(all, { checked: ticked === ticks.length, indeterminate: ticked > 0 && ticked < ticks.length });
    if (ticks.length) count.textContent = t("ticked", { ticked: number(ticked), count: number(ticks.length) });
    else if (this.rows.count) count.textContent = this.rows.count > 1 ? t("rows", { count: number(this.rows.count) }) : "";
    else count.textContent = t("diff-lines", { added, removed });
    countRow.hidden = unfold.hidden && !ticks.length;
    approve.disabled = ticks.length > 0 && !ticked;
  }

  #showButtons(alone) {
    const { buttons, approve, deny, correct, giveReason, reason, undo, correction } = this.#parts;
    const waits = this.#waiting.length > 0;
    if (!waits) correction.hidden = reason.hidden = true;
    approve.hidden = deny.hidden = !waits;
    correct.hidden = !(waits && alone);
    giveReason.hidden = !(waits && reason.hidden);
    undo.hidden = waits || !this.calls.some((call) => call.can_undo) || !this.calls.every((call) => call.finished);
    buttons.hidden = (approve.hidden && undo.hidden) || !correction.hidden;
  }

  #showData() {
    const { details, data } = this.#parts;
    if (details.open) data.replaceChildren(...this.calls.map(callData));
  }

  #unfold(unfolded) {
    this.element.toggleAttribute("data-unfolded", unfolded);
    this.#parts.unfold.ariaExpanded = unfolded;
    this.#parts.unfold.textContent = t(unfolded ? "show-less" : "show-all");
  }

  #tick(call, place, ticked) {
    call.unticked[ticked ? "delete" : "add"](place);
    this.#showCount();
  }

  #tickAll(ticked) {
    for (const call of this.#waiting) {
      call.unticked = new Set(ticked ? [] : (call.preview.rows ?? [0]).keys());
      this.#showSoon(call);
    }
  }

  async #correct(call) {
    const { correction } = this.#parts;
    const { correctionForm } = await import("./correction.js");
    const close = () => {
      correction.hidden = true;
      this.#showSoon(call);
    };
    correction.replaceChildren(await correctionForm(call, () => this.turn.refresh(), close));
    correction.hidden = false;
    this.#showButtons(this.calls.length === 1);
    correction.querySelector("input, textarea")?.focus();
  }

  async #act(action) {
    if (this.#acting) return;
    this.#acting = true;
    this.element.ariaBusy = true;
    showText(this.#parts.refusal, "");
    try {
      await action();
    } catch (error) {
      showText(this.#parts.refusal, error.message);
      this.#parts.body.hidden = false;
      if (error.status === 409) await this.turn.refresh();
    } finally {
      this.#acting = false;
      this.element.ariaBusy = null;
    }
  }

  async #decide(approve) {
    const { undo, reason } = this.#parts;
    const waiting = this.#waiting;
    const chosen = waiting.filter((call) => !approve || call.unticked.size < (call.preview.rows?.length ?? 1));
    const partly = approve ? chosen.filter((call) => call.unticked.size) : [];
    undo.disabled = true;
    setTimeout(() => (undo.disabled = false), DOUBLE_CLICK_MS);
    await this.api.post(path`turns/${waiting[0].turn}/approvals`, {
      approve,
      calls: chosen.map((call) => call.id),
      deny: waiting.filter((call) => !chosen.includes(call)).map((call) => call.id),
      skip_rows: Object.fromEntries(partly.map((call) => [call.id, [...call.unticked]])),
      reason: reason.value,
      revision: Math.min(...waiting.map((call) => call.revision ?? 0)),
    });
    for (const call of waiting.filter((each) => each.waiting)) {
      const decision = approve && chosen.includes(call) ? "approved" : "denied";
      call.update({ state: "pending", decision, skipped_rows: partly.includes(call) ? [...call.unticked] : [] });
    }
    emit(this.element, "card-decided", waiting[0].turn);
  }
}

function standingOf(calls) {
  const all = calls.map((call) => call.standing);
  const open = ["waiting", "running", "approved", "pending"].find((standing) => all.includes(standing));
  const ran = all.filter((standing) => standing !== "denied");
  if (open || new Set(ran).size < 2) return open ?? ran[0] ?? "denied";
  if (!all.some((standing) => standing.endsWith("undone"))) return "partly";
  return calls.some((call) => call.hasChanged) ? "partly-undone" : "undone";
}

/** "Change device", where each call is "Change device: 7" or the like. */
function commonLabel(calls) {
  const labels = new Set(calls.filter((call) => call.shown.rows).map((call) => call.label.split(": ")[0]));
  return [...labels].slice(0, 5).join(" · ");
}

function callData(call) {
  const made = partial("call-data");
  const { name, proposed, proposedTitle, arguments: given, result, resultTitle } = parts(made);
  name.textContent = call.name;
  showText(proposed, call.proposed && JSON.stringify(call.proposed, null, 2));
  given.textContent = JSON.stringify(call.arguments, null, 2);
  showText(result, indented(call.result));
  proposedTitle.hidden = proposed.parentNode.hidden = proposed.hidden;
  resultTitle.hidden = result.parentNode.hidden = result.hidden;
  return made;
}

function indented(json) {
  // Keep each number's original digits where the browser can, because a 64-bit id does not fit in a float.
  const exact = (key, value, { source } = {}) => (typeof value === "number" && source ? JSON.rawJSON(source) : value);
  try {
    return json && JSON.stringify(JSON.parse(json, exact), null, 2);
  } catch {
    return json;
  }
}
