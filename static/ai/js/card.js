// A tool call's card: its arguments, outcome and changes, and the buttons to approve, deny or undo it.

import { path } from "./api.js";
import { showDiff } from "./diff.js";
import { emit, hasFocus, partial, parts, showText, t } from "./dom.js";

const ICONS = {
  pending: "more",
  running: "spinner",
  waiting: "shield",
  ok: "check",
  failed: "alert",
  unknown: "alert",
  denied: "denied",
  undone: "undo",
};
const UNFINISHED = ["pending", "running", "waiting"];

export class Card {
  element = partial("card");
  #parts = parts(this.element);
  #acting = false;
  stale = false;

  constructor(api, call) {
    this.api = api;
    this.call = call;
    this.path = path`turns/${call.turn}/calls/${call.id}`;
    this.#parts.approve.onclick = () => this.#act(() => this.#decide(true));
    this.#parts.deny.onclick = () => this.#act(() => this.#decide(false));
    this.#parts.undo.onclick = () => this.#act(() => this.#undo());
    this.#parts.details.ontoggle = () => this.#showData();
    this.update({});
  }

  get finished() {
    return !UNFINISHED.includes(this.call.state);
  }

  update(changes) {
    const call = Object.assign(this.call, changes);
    const { icon, label, state: stateText, link } = this.#parts;
    const state = call.undone ? "undone" : call.state;
    this.element.dataset.state = state;
    this.element.setAttribute("aria-label", call.label);
    icon.setAttribute("href", `#ai-icon-${ICONS[state]}`);
    label.textContent = call.label;
    stateText.textContent = t(`card-${state}`);
    link.hidden = !call.link;
    if (call.link) link.href = call.link;
    this.#showBody();
    this.#showData();
  }

  /** The event says only whether the call succeeded, so the result and the change are fetched from the record. */
  finish({ ok, error }) {
    this.update({ state: ok ? "ok" : this.call.state === "denied" ? "denied" : "failed", error });
    this.stale = true;
    this.refresh();
  }

  /** If this fails, the card stays `stale`, and is read again when the connection is back. */
  async refresh() {
    const recorded = await this.api.get(this.path).catch(() => null);
    // Ignore a slow response that is older than the events received meanwhile.
    if (!recorded || (this.finished && UNFINISHED.includes(recorded.state))) return;
    const isNews = this.stale;
    this.stale = false;
    this.update(recorded);
    if (isNews && recorded.writes && ["ok", "unknown"].includes(recorded.state)) this.#tellPage();
  }

  #showBody() {
    const { call } = this;
    const { body, title, text, diff, error, buttons, approve, deny, undo, details } = this.#parts;
    const waiting = call.state === "waiting";
    const shown = (waiting ? call.preview : call.change) ?? {};
    const focused = hasFocus(buttons);
    showText(title, shown.title === call.label ? "" : shown.title);
    showText(text, shown.text);
    showDiff(diff, shown.diff);
    showText(error, call.state === "denied" ? "" : call.error);
    approve.hidden = deny.hidden = !waiting;
    undo.hidden = !call.can_undo || call.undone;
    buttons.hidden = approve.hidden && undo.hidden;
    body.hidden = [...body.children].every((part) => part.hidden);
    // Without a preview, show the arguments, so that the user sees what they are approving.
    if (waiting && !shown.text && !shown.diff) details.open = true;
    if (focused && buttons.hidden) this.element.focus({ preventScroll: true });
  }

  #showData() {
    const { details, name, arguments: given, result, resultTitle } = this.#parts;
    if (!details.open) return;
    name.textContent = this.call.name;
    given.textContent = JSON.stringify(this.call.arguments, null, 2);
    showText(result, indented(this.call.result));
    resultTitle.hidden = result.hidden;
  }

  async #act(action) {
    if (this.#acting) return;
    this.#acting = true;
    showText(this.#parts.refusal, "");
    try {
      await action();
    } catch (error) {
      showText(this.#parts.refusal, error.message);
      if (error.status === 409) await this.refresh();
    } finally {
      this.#acting = false;
    }
  }

  async #decide(approve) {
    await this.api.post(path`turns/${this.call.turn}/approvals`, { call: this.call.id, approve });
    if (!this.finished) this.update({ state: approve ? "running" : "denied" });
    emit(this.element, "card-changed", this.call);
  }

  async #undo() {
    await this.api.post(`${this.path}/undo`);
    this.update({ undone: true });
    emit(this.element, "announce", t("card-undone"));
    emit(this.element, "card-changed", this.call);
    this.#tellPage();
  }

  #tellPage() {
    const { name, link, undone } = this.call;
    document.dispatchEvent(new CustomEvent("ai:changed", { detail: { name, link, undone: Boolean(undone) } }));
  }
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
