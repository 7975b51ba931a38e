// One turn on the page: the question, the steps, how it ended, and what can be done with it.

import { path } from "./api.js";
import { copy } from "./clipboard.js";
import { emit, partial, parts, showText, t } from "./dom.js";
import { number } from "./format.js";
import { late } from "./late.js";
import { question } from "./question.js";
import { Steps } from "./steps.js";

// Import these here so that they load in parallel, instead of one by one at the end of a chain of imports.
import "../vendor/markdown-it.js";
import "./markdown/parse.js";
import "./markdown/patch.js";
import "./rows.js";

const MOST_NAMED = 12;

export class TurnView {
  element = partial("turn");
  /** When its last event came. */
  heardAt = Date.now();
  #parts = parts(this.element);
  #isRetried = false;

  /**
   * @param {ai.Turn} turn
   * @param {ai.TurnServices} services
   */
  constructor(turn, { api, drafts, actions }) {
    this.turn = turn;
    this.api = api;
    this.steps = new Steps(this.#parts.steps, {
      api,
      drafts,
      thread: turn.thread,
      undo: (calls) => this.#undo(calls),
      refresh: () => this.refreshCalls(),
    });
    this.#wire(drafts, actions);
    for (const step of turn.steps) this.steps.restore(step);
    this.update({});
  }

  get isOpen() {
    return this.turn.status === "running" || this.turn.status === "waiting";
  }

  get wasCutOff() {
    return this.turn.status === "failed" || this.turn.status === "stopped";
  }

  /** A retry has none. */
  get hasQuestion() {
    return Boolean(this.turn.message || this.turn.files?.length);
  }

  /**
   * Applies a batch of events, skipping those that were applied before.
   * @param {ai.Json} batch
   */
  receive({ seq, events }) {
    events.forEach((event, index) => {
      if (!this.isOpen || seq + index <= this.turn.seq) return;
      this.turn.seq = seq + index;
      this.heardAt = Date.now();
      this.explain("");
      this.#apply(event);
    });
  }

  /**
   * Says what the answer is waiting for.
   * @param {string} words
   */
  explain(words) {
    const { wait } = this.#parts;
    if (wait.textContent === words) return;
    wait.textContent = words;
    if (words && words !== t("wait-model")) emit(this.element, "announce", words);
  }

  /**
   * `retry` is the later turn that made up for this one, if there is one.
   * @param {ai.Turn} retry
   * @param {boolean} isOffered
   * @param {boolean} isLast
   */
  showRetry(retry, isOffered, isLast) {
    if (!this.wasCutOff) return;
    this.#isRetried = Boolean(retry);
    if (retry?.retry_of) this.steps.foldFragment(t("fragment-retried"));
    this.element.toggleAttribute("data-retried", Boolean(retry?.retry_of));
    this.#parts.retry.hidden = !isOffered;
    this.#parts.retry.title = t(isLast ? "retry-goes-on" : "retry-asks-again");
    this.#showOutcome();
  }

  /** @param {Partial<ai.Turn>} changes */
  update(changes) {
    const turn = Object.assign(this.turn, changes);
    const { working, actions, copy: copyButton, usage, kept, keptText } = this.#parts;
    this.element.dataset.state = turn.status;
    working.hidden = !this.isOpen;
    actions.hidden = this.isOpen;
    copyButton.hidden = !this.steps.text;
    usage.textContent = [turn.model, tokens(turn.usage)].filter(Boolean).join(" · ");
    kept.hidden = !turn.kept_changes?.length;
    keptText.textContent = kept.hidden ? "" : t("kept-changes", { changes: turn.kept_changes.join("; ") });
    this.#showNotices();
    this.#showOutcome();
    this.#showChanges();
    this.#showVersions();
  }

  /**
   * Corrections and undos have no events. `amended` counts them.
   * @param {number} amended
   */
  follow(amended) {
    if (amended <= (this.turn.amended ?? 0)) return;
    this.turn.amended = amended;
    this.refreshCalls();
  }

  async refreshCalls() {
    const recorded = await this.api.get(path`turns/${this.turn.id}/calls`).catch(() => null);
    for (const call of recorded?.data ?? []) this.steps.calls.get(call.id)?.follow(call);
  }

  /**
   * Without `calls`, it takes back the whole turn. Throws if something was refused.
   * @param {ai.Call[]} [calls]
   */
  async #undo(calls) {
    const { refused } = await this.api.post(path`turns/${this.turn.id}/undo`, { calls: calls?.map((call) => call.id) });
    await this.refreshCalls();
    if (!refused.length) return emit(this.element, "announce", t("card-undone"));
    const named = ({ id, detail }) => {
      const { shown, label } = this.steps.calls.get(id);
      return calls?.length === 1 || shown.rows?.length === 1 ? detail : `${shown.title || label}: ${detail}`;
    };
    throw new Error(t("undo-refused", { refusals: refused.slice(0, MOST_NAMED).map(named).join(" ") }));
  }

  async #undoAll() {
    const { undoAll, undoRefused } = this.#parts;
    undoAll.disabled = true;
    showText(undoRefused, "");
    await this.#undo().catch((error) => showText(undoRefused, error.message));
    undoAll.disabled = false;
  }

  #showChanges() {
    const { changes, changesText, undoAll } = this.#parts;
    const made = [...this.steps.calls.values()].filter((call) => call.hasChanged);
    const titles = made.slice(0, MOST_NAMED).map((call) => call.shown.title || call.label);
    const count = number(made.length);
    const wasCut = this.wasCutOff;
    const list = titles.join("; ") + (made.length > MOST_NAMED ? "; …" : "");
    undoAll.hidden = this.steps.cards.filter((card) => card.calls.some((call) => call.can_undo)).length < 2;
    changes.hidden = this.isOpen || !made.length || (undoAll.hidden && !wasCut);
    const text = wasCut ? t("changes-so-far", { count, changes: list }) : t("many-changes", { count });
    changesText.textContent = changes.hidden ? "" : text;
  }

  /**
   * Puts the keyboard back on the version switch, which a new branch has just replaced.
   * @param {number} direction
   */
  focusVersions(direction) {
    const { previous, next } = this.#parts;
    (direction < 0 ? [previous, next] : [next, previous]).find((button) => !button.disabled)?.focus();
  }

  /**
   * @param {ai.Drafts} drafts
   * @param {ai.Actions} actions
   */
  #wire(drafts, actions) {
    const own = this.#parts;
    // All versions of a question share the name, so that an edit stays in sight when another one is shown.
    const name = `edit:${this.turn.thread}:${this.turn.parent}`;
    const onSave = (text) => actions.replace(this, text);
    if (this.hasQuestion) this.element.prepend(question(this.turn, { drafts, name, onSave }));
    own.copy.onclick = () => copy(this.steps.text, own.copy);
    own.regenerate.onclick = () => actions.regenerate(this);
    own.retry.onclick = () => actions.retry(this);
    own.undoAll.onclick = () => this.#undoAll();
    own.steps.addEventListener("card-shown", () => this.#showChanges());
    own.steps.addEventListener("card-decided", () => this.steps.showNextAsRunning());
    own.previous.onclick = () => actions.showVersion(this, this.#version(-1), -1);
    own.next.onclick = () => actions.showVersion(this, this.#version(1), 1);
    own.steps.onclick = ({ target }) => {
      const button = target.closest("[data-copies-code]");
      if (button) copy(button.closest(".ai-code").querySelector("code").textContent.replace(/\n$/, ""), button);
    };
  }

  /** @param {ai.Json} event */
  #apply(event) {
    const { steps } = this;
    const call = steps.calls.get(event.id);
    if (event.type !== "tool_call") steps.endRound();
    switch (event.type) {
      case "reasoning":
        return steps.reason(event.text);
      case "delta":
        return steps.say(event.text);
      case "message":
        return steps.said(event.content);
      case "tool_call":
        return steps.called({ ...event, label: event.label || event.name, turn: this.turn.id, state: "pending" });
      case "approval":
        call?.update({ state: "waiting", preview: event.preview });
        return emit(this.element, "announce", t("needs-approval", { label: event.preview.title ?? event.name }));
      case "tool_result":
        call?.finish(event);
        return steps.showNextAsRunning();
      case "steer":
        return steps.steered(event.message);
      case "resumed":
        return steps.resumed(event.cut);
      case "notice":
        this.update({ notices: [...new Set(this.turn.notices).add(event.detail)] });
        return emit(this.element, "announce", event.detail);
      case "error":
        return this.update({ error: event.detail });
      case "done":
        return this.#end(event);
    }
  }

  /** @param {ai.Json} event */
  #end({ status, finish, usage }) {
    this.steps.end();
    this.update({ status, finish, usage });
    emit(this.element, "turn-ended");
    emit(this.element, "announce", [this.steps.spoken, this.#outcome()].join("\n").trim());
    // Fetch which model answered, since it may have been a fallback. If this fails, only its name and notice are missing.
    this.api.get(path`turns/${this.turn.id}`).then(
      ({ model, notices, created }) => this.update({ model, notices, created }),
      () => {},
    );
  }

  #outcome() {
    const { status, finish, error } = this.turn;
    if (this.#isRetried)
      return status === "failed" && !this.element.hasAttribute("data-retried") ? t("asked-again") : "";
    if (status === "failed") return error || t("failed");
    if (status === "stopped") return t("stopped");
    if (finish === "length" || finish === "content_filter") return t(finish);
    return status === "completed" && !this.steps.text && !this.steps.calls.size ? t("no-answer") : "";
  }

  #showNotices() {
    const { notices, noticesText } = this.#parts;
    noticesText.textContent = this.turn.notices?.join("\n") ?? "";
    notices.hidden = !noticesText.textContent;
  }

  #showOutcome() {
    const { outcome, outcomeText, retry } = this.#parts;
    const { status } = this.turn;
    outcomeText.textContent = this.#outcome();
    outcome.hidden = !outcomeText.textContent;
    outcome.dataset.tone = this.#isRetried ? "quiet" : ({ failed: "danger", stopped: "quiet" }[status] ?? "warning");
    retry.hidden ||= !this.wasCutOff || this.#isRetried;
  }

  #showVersions() {
    const { versions, position, previous, next } = this.#parts;
    const all = this.turn.versions;
    versions.hidden = all.length < 2;
    position.textContent = `${number(all.indexOf(this.turn.id) + 1)} / ${number(all.length)}`;
    previous.disabled = !this.#version(-1);
    next.disabled = !this.#version(1);
  }

  /** @param {number} step */
  #version(step) {
    const all = this.turn.versions;
    return all[all.indexOf(this.turn.id) + step];
  }
}

/** @param {ai.Turn["usage"]} usage */
function tokens(usage) {
  return usage && t("tokens", { input: number(usage.prompt_tokens), output: number(usage.completion_tokens) });
}

late.TurnView = TurnView;
