// Keeps one thread on the page in step with the server: loads it, watches it, and shows what was sent to it.

import { path } from "./api.js";
import { Connection } from "./connection.js";
import { threadOf } from "./outbox.js";
import { Sender } from "./sender.js";

/** @type {ai.TurnPage} */
const NO_TURNS = { data: [], next: null, resume: null };
const RETRY_MS = 2_000;
const START_WITHIN_MS = 5_000;

/**
 * Fires "thread" when the thread or its title changes, "turn" when one begins, "switched" when another tab has
 * switched versions, "connection", "refused" with an error and any question that came back, "gone" when the
 * thread was deleted, and "state" after any change.
 */
export class Conversation extends EventTarget {
  /** @type {ai.Thread | null} */
  thread = null;
  connection = "connecting";
  loaded = true;
  #hasModel = false;
  /** @type {ai.TurnPage["resume"]} */
  #resume = null;
  #loads = 0;
  #isSwitching = false;

  /**
   * @param {ai.Api} api
   * @param {string} socketPath
   * @param {ai.Transcript} transcript
   * @param {ai.Outbox} outbox
   * @param {ai.PendingList} pending
   */
  constructor(api, socketPath, transcript, outbox, pending) {
    super();
    this.api = api;
    this.transcript = transcript;
    this.outbox = outbox;
    this.pending = pending;
    this.sender = new Sender(api, outbox, {
      isReady: () => this.line.isOpen && this.#hasModel,
      prepare: () => transcript.learnToDraw(),
      onChange: () => this.#fire("state"),
      onCreated: (thread) => this.#created(thread),
      onSent: (item, turn) => this.#sent(item, turn),
      onRefused: (question, error) => this.#fire("refused", { error, question }),
    });
    this.line = new Connection(api, socketPath, {
      onFrame: (frame) => this.#receive(frame),
      onState: (state) => this.#connectionChanged(state),
    });
  }

  get busy() {
    return Boolean(this.transcript.last?.isOpen);
  }

  /** @param {boolean} available */
  set hasModel(available) {
    this.#hasModel = available;
    this.sender.advance();
  }

  /**
   * `thread` is null for a new chat. `page` holds its newest turns. Without `page`, the thread is fetched by id.
   * @param {ai.Thread} thread
   * @param {ai.TurnPage} [page]
   */
  open(thread, page) {
    if (this.thread) this.line.send("unwatch", { thread: this.thread.id });
    this.thread = thread;
    this.#loads++;
    this.outbox.open(thread?.id);
    this.transcript.show(thread?.id, NO_TURNS);
    this.pending.show();
    this.transcript.scroller.follow();
    this.#fire("thread", { opened: true });
    if (thread && (!page || (page.data.length && !this.transcript.canDraw))) this.reload();
    else this.#show(page ?? NO_TURNS);
  }

  /**
   * Fetches the thread again, at least as far back as it is shown.
   * @param {ai.Reloading} [options]
   */
  async reload(options = {}) {
    const { present = (show) => show(), replay, since = this.transcript.views[0]?.turn.created, including } = options;
    const load = ++this.#loads;
    const known = this.thread;
    const where = path`threads/${known.id}`;
    this.loaded = false;
    this.#fire("state");
    try {
      const [thread, page] = await Promise.all([
        this.api.get(where),
        this.#turns(`${where}/turns`, since, including),
        this.transcript.learnToDraw(),
      ]);
      if (load !== this.#loads) return;
      if (this.thread === known) this.describe(thread); // Otherwise it changed while the turns were loading.
      present(() => this.#show(rewound(page, replay)));
    } catch (error) {
      if (load !== this.#loads) return;
      if (error.status === 404) return this.#gone();
      if (this.line.isOpen) this.#fire("refused", { error });
      if (error.status !== 401) this.#reloadLater();
    }
  }

  /**
   * Shows the newest branch through a turn, here and in every other tab.
   * @param {string} id
   * @param {ai.Reloading} [options]
   */
  async switchTo(id, options = {}) {
    const thread = this.thread.id;
    this.#isSwitching = true;
    try {
      await this.api.patch(path`threads/${thread}`, { head: id });
      if (thread === this.thread?.id) await this.reload({ ...options, including: id });
    } finally {
      this.#isSwitching = false;
    }
  }

  /**
   * Updates the thread's details, such as its title, if it is the open thread.
   * @param {ai.Thread} thread
   */
  describe(thread) {
    if (thread.id !== this.thread?.id) return;
    this.thread = thread;
    this.#fire("thread", {});
  }

  /**
   * The question goes to the version that the user sees now, whatever the server shows when it arrives.
   * @param {ai.Question} question
   */
  ask(question) {
    this.outbox.add({ ...question, follows: this.transcript.last?.turn.id });
    this.transcript.scroller.follow();
    this.sender.advance();
  }

  /**
   * The newest turns, back to the time `since` and to the turn `including`.
   * @param {string} where
   * @param {string} since
   * @param {string} including
   */
  async #turns(where, since, including) {
    const page = await this.api.get(where);
    const isTooNew = () => Date.parse(page.data[0].created) > Date.parse(since);
    while (page.next && (isTooNew() || (including && !page.data.some(({ id }) => id === including)))) {
      const { data, next } = await this.api.get(where, { cursor: page.next });
      Object.assign(page, { data: [...data, ...page.data], next });
    }
    return page;
  }

  #reloadLater() {
    const load = this.#loads;
    setTimeout(() => load === this.#loads && this.reload(), RETRY_MS);
  }

  /** @param {ai.TurnPage} page */
  #show(page) {
    this.loaded = true;
    this.#resume = page.resume;
    this.transcript.show(this.thread?.id, page);
    this.pending.show(page.pending);
    for (const key of this.pending.keys) this.outbox.take(key);
    if (page.data.filter(({ key }) => this.outbox.take(key)).length) this.#fire("turn");
    this.#watch();
    this.#fire("state");
  }

  #watch() {
    if (!this.thread) return;
    // Drop batches from the earlier watch. They would advance the event number and hide the events before them.
    this.line.send("unwatch", { thread: this.thread.id });
    this.line.fence();
    this.line.send("watch", { thread: this.thread.id, ...this.#resume });
  }

  /** @param {ai.ConnectionState} state */
  #connectionChanged(state) {
    this.connection = state;
    this.#fire("connection", state);
    // Without a turn to resume from, a watch would miss turns that began and ended while offline, so reload.
    if (state === "open" && this.thread && !(this.#resume && this.loaded)) this.reload();
    else if (state === "open") this.#watch();
    this.sender.advance();
  }

  /** @param {ai.Json} frame */
  #receive(frame) {
    if (!frame.thread || frame.thread !== this.thread?.id) return;
    if (frame.error) return frame.error.code === "not_found" ? this.#gone() : this.#reloadLater();
    // Events can be ignored during a load, because the watch that follows the load sends them again.
    if (!this.loaded) return;
    if (this.pending.isOlderThan(frame.pending)) return this.#refreshPending();
    if (!frame.events) return;
    if (!this.transcript.canDraw) return this.reload({ replay: frame.turn });
    this.#takeFromPending(frame.events.filter(({ type }) => type === "start" || type === "steer"));
    const [first] = frame.events;
    const view = this.transcript.find(frame.turn) ?? (first.type === "start" ? this.#begin(first) : null);
    if (!view) return;
    view.receive(frame);
    if (view === this.transcript.last && (view.isOpen || frame.turn === this.#resume?.turn)) {
      this.#resume = { turn: frame.turn, after: view.turn.seq };
    }
    if (first.type === "start" || !view.isOpen) this.#fire("state");
  }

  async #refreshPending() {
    if (this.thread) await this.pending.refresh(this.thread.id);
    for (const key of this.pending.keys) this.outbox.take(key);
    this.#fire("state");
    const { head, newest } = this.pending.shown;
    // A head that differs because of a turn which is still on its way here is no switch.
    const isSwitched = head && newest === this.#resume?.turn && head !== this.transcript.last?.turn.id;
    if (!isSwitched || !this.loaded || this.#isSwitching) return;
    this.#fire("switched");
    this.reload();
  }

  /** @param {ai.Json[]} events */
  #takeFromPending(events) {
    for (const event of events) {
      this.pending.given(event);
      if (event.type !== "steer") continue;
      this.outbox.take(event.key);
      this.#refreshPending(); // An answer that is on its way may still list it.
    }
  }

  /** @param {ai.Json} event */
  #begin({ thread, turn: id, message, files, key, parent, retry_of }) {
    this.#fire("turn");
    const { last } = this.transcript;
    const follows = (parent ?? null) === (last?.turn.id ?? null) && !last?.isOpen;
    // A turn that does not follow the last one may be on another branch. Only the server knows, so reload.
    if (!follows || (this.#resume && ![parent, id].includes(this.#resume.turn))) {
      this.reload({ replay: id });
      return null;
    }
    this.outbox.take(key);
    this.#resume = { turn: id, after: 0 };
    const begun = { id, thread, parent, retry_of, message, files, key };
    return this.transcript.add({ ...begun, status: "running", seq: 0, versions: [id], steps: [] });
  }

  /** @param {ai.Thread} thread */
  #created(thread) {
    this.thread = thread;
    this.#fire("thread", { created: true });
    this.#watch();
  }

  /**
   * The question stays on the page until its turn, or the queue, shows it there.
   * @param {ai.Unsent} item
   * @param {ai.Turn} turn
   */
  async #sent(item, turn) {
    const take = () => this.outbox.take(item.key);
    if (threadOf(item) !== this.thread?.id) {
      take();
      this.#fire("turn");
    } else if (item.steer || turn.status === "queued") {
      await this.#refreshPending();
      take();
    } else {
      // A watch that names no turn may have reached the server after this one had ended.
      if (this.loaded && !this.#resume) {
        this.#resume = { turn: turn.id, after: 0 };
        this.#watch();
      }
      setTimeout(() => take() && this.reload(), START_WITHIN_MS);
    }
    this.#fire("state");
  }

  #gone() {
    const unsent = this.outbox.here.map(({ key }) => this.outbox.take(key));
    const { id } = this.thread;
    this.open(null);
    this.#fire("gone", { id, unsent });
  }

  /**
   * @param {string} type
   * @param {any} [detail]
   */
  #fire(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail }));
  }
}

/**
 * Resets the last turn to its start, so that the watch replays it and its writes and end are announced.
 * @param {ai.TurnPage} page
 * @param {string} id
 */
function rewound(page, id) {
  const last = page.data.at(-1);
  if (!last || last.id !== id) return page;
  const begun = { ...last, status: "running", error: null, finish: null, usage: null, notices: [], seq: 0, steps: [] };
  return { ...page, data: [...page.data.slice(0, -1), begun], resume: { turn: id, after: 0 } };
}
