// Keeps one thread on the page in step with the server: loads it, watches it, and sends what the user says.

import { path } from "./api.js";
import { Connection } from "./connection.js";

const NO_TURNS = { data: [], next: null, resume: null };
const RETRY_MS = 2_000;

/**
 * Fires "thread" when the thread or its title changes, "turn" when one begins, "connection", "refused" with a
 * sentence and any question that came back, "gone" when the thread was deleted, and "state" after any change.
 */
export class Conversation extends EventTarget {
  thread = null;
  connection = "connecting";
  sendingKey = null;
  loaded = true;
  #hasModel = true;
  #resume = null;
  #loads = 0;

  constructor({ api, socketPath, transcript, outbox, pending }) {
    super();
    Object.assign(this, { api, transcript, outbox, pending });
    this.line = new Connection(api, socketPath, {
      onFrame: (frame) => this.#receive(frame),
      onState: (state) => this.#connectionChanged(state),
    });
  }

  get busy() {
    return Boolean(this.transcript.last?.isOpen);
  }

  set hasModel(available) {
    this.#hasModel = available;
    this.#advance();
  }

  /** `thread` is null for a new chat. `page` holds its newest turns. Without `page`, the thread is fetched by id. */
  open(thread, page) {
    if (this.thread) this.line.send("unwatch", { thread: this.thread.id });
    this.thread = thread;
    this.sendingKey = null;
    this.#loads++;
    this.outbox.open(thread?.id);
    this.transcript.show(thread?.id, NO_TURNS);
    this.pending.show();
    this.transcript.scroller.follow();
    this.#fire("thread", { opened: true });
    if (thread && !page) this.reload();
    else this.#show(page ?? NO_TURNS);
  }

  /** Fetches the thread again. `present` may wrap the page update. `replay` is a turn's id to watch from its start. */
  async reload({ present = (show) => show(), replay, since = this.transcript.views[0]?.turn.created, including } = {}) {
    const load = ++this.#loads;
    const where = path`threads/${this.thread.id}`;
    this.loaded = false;
    this.#fire("state");
    try {
      const [thread, page] = await Promise.all([this.api.get(where), this.#turns(`${where}/turns`, since, including)]);
      if (load !== this.#loads) return;
      this.describe(thread);
      present(() => this.#show(rewound(page, replay)));
    } catch (error) {
      if (load !== this.#loads) return;
      if (error.status === 404) return this.#gone();
      if (error.status) this.#fire("refused", { detail: error.message });
      if (error.status !== 401) this.#reloadLater();
    }
  }

  /** The newest turns, back to the time `since` and to the turn `including`. */
  async #turns(where, since, including) {
    const page = await this.api.get(where);
    const lacksSome = () => Date.parse(page.data[0].created) > Date.parse(since) || (including && !page.data.some(({ id }) => id === including));
    while (page.next && lacksSome()) {
      const { data, next } = await this.api.get(where, { cursor: page.next });
      Object.assign(page, { data: [...data, ...page.data], next });
    }
    return page;
  }

  #reloadLater() {
    const load = this.#loads;
    setTimeout(() => load === this.#loads && this.reload(), RETRY_MS);
  }

  /** Updates the thread's details, such as its title, if it is the open thread. */
  describe(thread) {
    if (thread.id !== this.thread?.id) return;
    this.thread = thread;
    this.#fire("thread", {});
  }

  ask(fields) {
    this.outbox.add(fields);
    this.transcript.scroller.follow();
    this.#advance();
  }

  #show(page) {
    this.loaded = true;
    this.#resume = page.resume;
    this.transcript.show(this.thread?.id, page);
    this.pending.show(page.pending);
    for (const key of this.pending.keys) this.#confirm(key);
    if (page.data.filter(({ key }) => this.#confirm(key)).length) this.#fire("turn");
    this.#watch();
    this.#advance();
  }

  #watch() {
    if (!this.thread) return;
    // Drop batches from the earlier watch. They would advance the event number and hide the events before them.
    this.line.send("unwatch", { thread: this.thread.id });
    this.line.fence();
    this.line.send("watch", { thread: this.thread.id, ...this.#resume });
  }

  #connectionChanged(state) {
    this.connection = state;
    this.sendingKey = null;
    this.#fire("connection", state);
    // Without a turn to resume from, a watch would miss turns that began and ended while offline, so reload.
    if (state === "open" && this.thread && !(this.#resume && this.loaded)) return this.reload();
    if (state === "open") this.#watch();
    this.#advance();
  }

  #receive(frame) {
    if (frame.error) return this.#refused(frame);
    // Events can be ignored during a load, because the watch that follows the load sends them again.
    if (frame.thread !== this.thread?.id || !this.loaded) return;
    if (frame.queued || this.pending.isOlderThan(frame.pending)) return this.#refreshPending(frame.key);
    if (!frame.events) return;
    this.#takeFromPending(frame.events.filter(({ type }) => type === "start" || type === "steer"));
    const [first] = frame.events;
    const view = this.transcript.find(frame.turn) ?? (first.type === "start" ? this.#begin(first) : null);
    if (!view) return;
    view.receive(frame);
    if (view === this.transcript.last && (view.isOpen || frame.turn === this.#resume?.turn)) {
      this.#resume = { turn: frame.turn, after: view.turn.seq };
    }
    if (first.type === "start" || !view.isOpen) this.#advance();
  }

  /** The words with this key are on the server. They leave the outbox once the list shows them. */
  async #refreshPending(key) {
    if (this.thread) await this.pending.refresh(this.thread.id);
    for (const confirmed of [key, ...this.pending.keys]) this.#confirm(confirmed);
    this.#advance();
  }

  #takeFromPending(events) {
    for (const event of events) {
      this.pending.given(event);
      if (event.type !== "steer") continue;
      this.#confirm(event.key);
      this.#refreshPending(); // An answer that is on its way may still list it.
    }
  }

  #begin({ turn: id, message, files, key, parent }) {
    this.#fire("turn");
    const { last } = this.transcript;
    const follows = (parent ?? null) === (last?.turn.id ?? null) && !last?.isOpen;
    // A turn that does not follow the last one may be on another branch. Only the server knows, so reload.
    if (!follows || (this.#resume && this.#resume.turn !== parent)) {
      this.reload({ replay: id });
      return null;
    }
    this.#confirm(key);
    this.#resume = { turn: id, after: 0 };
    return this.transcript.add({ id, message, files, key, status: "running", seq: 0, versions: [id], steps: [] });
  }

  #confirm(key) {
    if (key === this.sendingKey) this.sendingKey = null;
    return this.outbox.take(key);
  }

  #refused({ error, key, thread, op }) {
    // An error without a thread comes just before the socket closes, and the page reports that separately.
    if (!thread || thread !== this.thread?.id) return;
    if (error.code === "not_found") return this.#gone();
    if (op === "watch") return this.#reloadLater();
    if (op !== "send") return;
    if (key === this.sendingKey) this.sendingKey = null;
    this.#fire("refused", { ...error, question: this.outbox.take(key) });
    this.#advance();
  }

  #gone() {
    const unsent = [...this.outbox.items].map(({ key }) => this.outbox.take(key));
    const { id } = this.thread;
    this.open(null);
    this.#fire("gone", { id, unsent });
  }

  /** Sends the outbox's first item, if the connection, the thread and a model are ready. */
  #advance() {
    const [item] = this.outbox.items;
    const ready = this.line.isOpen && this.loaded && this.#hasModel;
    if (item && ready && !this.sendingKey) {
      this.sendingKey = item.key;
      if (!this.thread) this.#createThread(item);
      else if (item.steer) this.#steer(item);
      else this.line.send("send", { thread: this.thread.id, ...item, files: item.files?.map(({ id }) => id), queue: true });
    }
    this.#fire("state");
  }

  async #steer({ steer, message, key }) {
    try {
      await this.api.post(path`turns/${steer}/steer`, { message, key });
      return this.#refreshPending(key);
    } catch (error) {
      if (error.status === 409 || error.status === 404) this.outbox.askInstead(key);
      else if (error.code) this.#fire("refused", { detail: error.message, question: this.outbox.take(key) });
      else await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
    if (key === this.sendingKey) this.sendingKey = null;
    this.#advance();
  }

  async #createThread({ key, context }) {
    const load = ++this.#loads;
    try {
      const thread = await this.api.post("threads", { context });
      if (load !== this.#loads) return;
      this.thread = thread;
      this.outbox.moveTo(thread.id);
      this.#fire("thread", { created: true });
    } catch (error) {
      if (load !== this.#loads) return;
      if (error.status) this.#fire("refused", { detail: error.message, question: this.outbox.take(key) });
      else await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
    if (load !== this.#loads) return;
    this.sendingKey = null;
    this.#advance();
  }

  #fire(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail }));
  }
}

/** Resets the last turn to its start, so that the watch replays it and its writes and end are announced. */
function rewound(page, id) {
  const last = page.data.at(-1);
  if (!last || last.id !== id) return page;
  const begun = { ...last, status: "running", error: null, finish: null, usage: null, notices: [], seq: 0, steps: [] };
  return { ...page, data: [...page.data.slice(0, -1), begun], resume: { turn: id, after: 0 } };
}
