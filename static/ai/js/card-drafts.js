// Keeps what the user has entered on a waiting card: a reason, corrections, and which rows are unticked.

export class CardDrafts {
  /** @type {WeakSet<ai.Call>} */
  #restored = new WeakSet();

  /**
   * `calls` is the card's own list, which grows.
   * @param {ai.Drafts} drafts
   * @param {string} thread
   * @param {ai.Call[]} calls
   */
  constructor(drafts, thread, calls) {
    this.drafts = drafts;
    this.thread = thread;
    this.calls = calls;
  }

  /** @param {HTMLInputElement} field */
  keepReason(field) {
    this.drafts.keep(field, this.#name("reason", this.calls[0]));
  }

  forgetReason() {
    this.#take("reason", this.calls[0]);
  }

  /**
   * The corrected values by their fields' names, or null.
   * @param {ai.Call} call
   */
  correctionOf(call) {
    return this.drafts.get(this.#name("correction", call));
  }

  /**
   * @param {ai.Call} call
   * @param {ai.Json} values
   */
  keepCorrection(call, values) {
    this.drafts.set(this.#name("correction", call), Object.keys(values).length ? values : null);
  }

  /**
   * Rows are kept by name too, since a correction may put another row in the same place.
   * @param {ai.Call} call
   */
  keepTicks(call) {
    const unticked = rowsOf(call).filter((_, place) => call.unticked.has(place));
    this.drafts.set(this.#name("unticked", call), unticked.length ? unticked : null);
  }

  /** @param {ai.Call} call */
  restoreTicks(call) {
    if (this.#restored.has(call)) return;
    this.#restored.add(call);
    const unticked = this.drafts.get(this.#name("unticked", call)) ?? [];
    for (const [place, row] of rowsOf(call).entries()) if (unticked.includes(row)) call.unticked.add(place);
  }

  /** Forgets everything, and returns the words that the server never got. */
  takeUnsent() {
    const reason = this.#take("reason", this.calls[0])?.trim();
    const lines = this.calls.some((call) => call.reason === reason) ? [] : [reason];
    for (const call of this.calls) {
      this.#take("unticked", call);
      lines.push(...Object.entries(this.#take("correction", call) ?? {}).map((field) => field.join(": ")));
    }
    return lines.filter(Boolean).join("\n");
  }

  /**
   * @param {string} kind
   * @param {ai.Call} call
   */
  #take(kind, call) {
    const draft = this.drafts.get(this.#name(kind, call));
    if (draft !== null) this.drafts.set(this.#name(kind, call), null);
    return draft;
  }

  /**
   * @param {string} kind
   * @param {ai.Call} call
   */
  #name(kind, call) {
    return `${kind}:${this.thread}:${call.id}`;
  }
}

/** @param {ai.Call} call */
function rowsOf(call) {
  return call.preview?.rows?.map(({ name }, place) => `${place} ${name}`) ?? [""];
}
