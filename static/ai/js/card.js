// The card of one round's calls: what they do or did, and the buttons to approve, deny, correct or undo them.

import { path } from "./api.js";
import { Call } from "./call.js";
import { CardDrafts } from "./card-drafts.js";
import { showDiff } from "./diff.js";
import { emit, hasFocus, partial, parts, showText, t } from "./dom.js";
import { number } from "./format.js";
import { parseExactly } from "./json.js";
import { resolve } from "./problems.js";
import { problemOf, Rows, undoableText } from "./rows.js";

const ICONS = { running: "spinner", waiting: "shield", ok: "check", denied: "denied", unrun: "denied", undone: "undo" };
const FOLDED_LINES = 12;
const FOLDED_ROWS = 6;

export class Card {
  element = partial("card");
  /** @type {Call[]} */
  calls = [];
  #parts = parts(this.element);
  #changed = new Set();
  #acting = false;
  #warnsOfUndo = false;
  #hasWaited = false;
  #isOver = false;

  /** @param {ai.CardTurn} turn */
  constructor(turn) {
    this.turn = turn;
    this.drafts = new CardDrafts(turn.drafts, turn.thread, this.calls);
    const own = this.#parts;
    this.rows = new Rows(own.table, {
      tick: (call, place, ticked) => this.#tick(call, place, ticked),
      correct: (call) => this.#act(() => this.#correct(call)),
      undo: (call) => this.#act(() => turn.undo([call])),
    });
    own.approve.onclick = () => this.#act(() => this.#decide(true));
    own.deny.onclick = () => this.#act(() => this.#decide(false));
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

  /** @param {ai.Json} fields */
  add(fields) {
    const call = new Call(this.turn.api, fields, (changed) => this.#showSoon(changed));
    this.calls.push(call);
    if (this.calls.length === 2) this.#showSoon(this.calls[0]);
    this.#showSoon(call);
    return call;
  }

  get #waiting() {
    return this.calls.filter((call) => call.waiting);
  }

  /**
   * A round's events come together, and are drawn together.
   * @param {ai.Call} call
   */
  #showSoon(call) {
    if (!this.#changed.size) queueMicrotask(() => this.#show());
    this.#changed.add(call);
  }

  #show() {
    const hadFocus = hasFocus(this.element);
    const alone = this.calls.length === 1;
    this.#followDrafts();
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
    if (hadFocus && (!hasFocus(this.element) || focused.closest("[hidden]")))
      this.element.focus({ preventScroll: true });
    emit(this.element, "card-shown");
  }

  /** Brings back what was typed on a waiting card, or hands it on if the calls were decided without it. */
  #followDrafts() {
    const { reason } = this.#parts;
    for (const call of this.#changed) if (call.waiting) this.drafts.restoreTicks(call);
    if (this.#waiting.length && !this.#hasWaited) {
      this.#hasWaited = true;
      this.drafts.keepReason(reason);
      reason.hidden = !reason.value;
      const corrected = this.#waiting.find((call) => this.drafts.correctionOf(call));
      // The form is loaded in any case, so that it opens even if the connection is lost by then.
      loadCorrection().then(() => corrected && this.#correct(corrected, false), console.warn);
    }
    if (this.#isOver || this.#acting || !this.calls.every((call) => call.finished && !call.stale)) return;
    this.#isOver = true;
    resolve(this.element, "connection"); // A decision has arrived after all.
    const words = this.drafts.takeUnsent();
    if (words) emit(this.element, "unsent-words", words);
  }

  /** @param {boolean} alone */
  #showHeading(alone) {
    const { icon, label, state, link } = this.#parts;
    const [first] = this.calls;
    const standing = standingOf(this.calls);
    const many = this.calls.every((call) => call.preview || call.writes) ? "many-changes" : "many-calls";
    const [all, kept] = [this.calls, this.calls.filter((call) => call.decision !== "denied")].map(
      (each) => each.length,
    );
    const count = kept && kept < all ? t("some-of", { some: number(kept), all: number(all) }) : number(all);
    label.textContent = alone ? first.shown.title || first.label : t(many, { count });
    this.element.ariaLabel = alone ? first.label : label.textContent;
    this.element.dataset.state = standing;
    icon.setAttribute(
      "href",
      `#ai-icon-${ICONS[standing] ?? (this.calls.every((call) => call.finished) ? "alert" : "more")}`,
    );
    state.textContent = t(`card-${standing}`);
    link.hidden = !(alone && first.link);
    if (first.link) link.href = first.link;
  }

  /** @param {ai.Call} only */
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
    undoable.classList.toggle(
      "ai-card-warning",
      this.#waiting.some((call) => call.preview.undoable === false),
    );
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
    else if (this.rows.count)
      count.textContent = this.rows.count > 1 ? t("rows", { count: number(this.rows.count) }) : "";
    else count.textContent = t("diff-lines", { added, removed });
    countRow.hidden = unfold.hidden && !ticks.length;
    approve.disabled = ticks.length > 0 && !ticked;
  }

  /** @param {boolean} alone */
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

  /** @param {boolean} unfolded */
  #unfold(unfolded) {
    this.element.toggleAttribute("data-unfolded", unfolded);
    this.#parts.unfold.ariaExpanded = unfolded;
    this.#parts.unfold.textContent = t(unfolded ? "show-less" : "show-all");
  }

  /**
   * @param {ai.Call} call
   * @param {number} place
   * @param {boolean} ticked
   */
  #tick(call, place, ticked) {
    call.unticked[ticked ? "delete" : "add"](place);
    this.drafts.keepTicks(call);
    this.#showCount();
  }

  /** @param {boolean} ticked */
  #tickAll(ticked) {
    for (const call of this.#waiting) {
      call.unticked = new Set(ticked ? [] : (call.preview.rows ?? [0]).keys());
      this.drafts.keepTicks(call);
      this.#showSoon(call);
    }
  }

  /**
   * @param {ai.Call} call
   * @param {boolean} [takesFocus]
   */
  async #correct(call, takesFocus = true) {
    const { correction } = this.#parts;
    const { correctionForm } = await loadCorrection();
    if (!call.waiting) return;
    const close = () => {
      this.drafts.keepCorrection(call, {});
      correction.hidden = true;
      this.#showSoon(call);
    };
    correction.replaceChildren(correctionForm(call, this.drafts, () => this.turn.refresh(), close));
    correction.hidden = false;
    this.#showButtons(this.calls.length === 1);
    if (takesFocus) correction.querySelector("input, textarea")?.focus();
  }

  /** @param {() => Promise<any>} action */
  async #act(action) {
    if (this.#acting) return;
    this.#acting = true;
    this.element.ariaBusy = "true";
    showText(this.#parts.refusal, "");
    try {
      await action();
    } catch (error) {
      showText(this.#parts.refusal, error.message);
      this.#parts.body.hidden = false;
    } finally {
      this.#acting = false;
      this.element.ariaBusy = null;
      this.#followDrafts();
    }
  }

  /** @param {boolean} approve */
  async #decide(approve) {
    const waiting = this.#waiting;
    const chosen = waiting.filter((call) => !approve || call.unticked.size < (call.preview.rows?.length ?? 1));
    const partly = approve ? chosen.filter((call) => call.unticked.size) : [];
    const decisionOn = (call) => (approve && chosen.includes(call) ? "approved" : "denied");
    const sent = this.turn.api.post(path`turns/${waiting[0].turn}/approvals`, {
      approve,
      calls: chosen.map((call) => call.id),
      deny: waiting.filter((call) => !chosen.includes(call)).map((call) => call.id),
      skip_rows: Object.fromEntries(partly.map((call) => [call.id, [...call.unticked]])),
      reason: this.#parts.reason.value,
      revision: Math.min(...waiting.map((call) => call.revision ?? 0)),
    });
    try {
      await sent;
      this.drafts.forgetReason();
    } catch (error) {
      // The same decision may have arrived already: from another tab, or by a request whose answer was lost.
      await this.turn.refresh();
      if (!waiting.every((call) => call.decision === decisionOn(call))) throw error;
    }
    for (const call of waiting.filter((each) => each.waiting)) {
      const decision = decisionOn(call);
      call.update({ state: "pending", decision, skipped_rows: partly.includes(call) ? [...call.unticked] : [] });
    }
    emit(this.element, "card-decided", waiting[0].turn);
  }
}

function loadCorrection() {
  return import("./correction.js").catch(() => Promise.reject(new Error(t("not-loaded"))));
}

/** @param {ai.Call[]} calls */
function standingOf(calls) {
  const all = calls.map((call) => call.standing);
  const open = ["waiting", "running", "approved", "pending"].find((standing) => all.includes(standing));
  const ran = all.filter((standing) => standing !== "denied");
  if (open || new Set(ran).size < 2) return open ?? ran[0] ?? "denied";
  if (!all.some((standing) => standing.endsWith("undone"))) return "partly";
  return calls.some((call) => call.hasChanged) ? "partly-undone" : "undone";
}

/**
 * "Change device", where each call is "Change device: 7" or the like.
 * @param {ai.Call[]} calls
 */
function commonLabel(calls) {
  const labels = new Set(calls.filter((call) => call.shown.rows).map((call) => call.label.split(": ")[0]));
  return [...labels].slice(0, 5).join(" · ");
}

/** @param {ai.Call} call */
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

/** @param {string} json */
function indented(json) {
  try {
    return json && JSON.stringify(parseExactly(json), null, 2);
  } catch {
    return json;
  }
}
