// Does the websocket's job with short HTTP requests, for servers and proxies that have no websocket.

import { path } from "./api.js";

const SHORTEST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 2_000;
const HIDDEN_PAUSE_MS = 10_000;

export class Polling {
  isOpen = false;
  #running = false;
  #watch = null;
  #timer = 0;
  #requests = 0;
  #lastNews = 0;

  /** Takes the callbacks of `Socket`. */
  constructor(api, { onFrame, onState }) {
    Object.assign(this, { api, onFrame, onState });
    api.addEventListener("wrote", () => this.#pollNow());
    document.addEventListener("visibilitychange", () => document.hidden || this.#pollNow());
  }

  start() {
    if (this.#running) return;
    this.#running = true;
    this.#pollNow();
  }

  stop() {
    this.#running = this.isOpen = false;
    this.#watch = null;
    this.#requests++;
    clearTimeout(this.#timer);
  }

  send(op, { thread, ...fields }) {
    if (op === "send") return this.#ask(thread, fields);
    this.#watch = op === "watch" ? { thread, query: fields } : null;
    this.#pollNow();
  }

  /** Nothing is left to drop, since a new watch already ignores the answers to the old one. */
  fence() {}

  async #ask(thread, fields) {
    const { key } = fields;
    try {
      const { id, status } = await this.api.post(path`threads/${thread}/turns`, fields);
      if (!this.#watch) this.send("watch", { thread, turn: id });
      if (status === "queued" || status === "stopped") this.onFrame({ thread, key, queued: id });
    } catch (error) {
      if (error.code && error.status !== 401) this.#refuse(error, { op: "send", thread, key });
      else this.#lose(error);
    }
  }

  #pollNow() {
    this.#lastNews = Date.now();
    if (this.#running) this.#poll();
  }

  async #poll() {
    clearTimeout(this.#timer);
    const [request, watch] = [++this.#requests, this.#watch];
    if (this.isOpen && !watch) return;
    try {
      const page = await (watch ? this.api.get(path`threads/${watch.thread}/events`, watch.query) : this.api.get("status"));
      if (request !== this.#requests) return;
      this.#pollLater();
      if (watch) this.#deliver(watch, page);
      if (!this.isOpen) this.#open();
    } catch (error) {
      if (request !== this.#requests) return;
      if (error.code === "not_found") this.#refuse(error, { op: "watch", thread: watch.thread });
      else this.#lose(error);
    }
  }

  /** A thread that is quiet is asked less often. */
  #pollLater() {
    const pause = Math.min(Math.max((Date.now() - this.#lastNews) / 10, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#poll(), document.hidden ? HIDDEN_PAUSE_MS : pause);
  }

  #deliver(watch, { data, next, pending }) {
    watch.query = { cursor: next };
    if (data.length) this.#lastNews = Date.now();
    for (const frame of [...data, { thread: watch.thread, pending }]) if (watch === this.#watch) this.onFrame(frame);
  }

  #open() {
    this.isOpen = true;
    this.onState("open");
  }

  #refuse({ code, message }, command) {
    this.onFrame({ error: { code, detail: message }, ...command });
  }

  #lose({ status }) {
    if (!this.#running) return;
    this.isOpen = false;
    this.#watch = null;
    if (status === 401) this.stop();
    else this.#timer = setTimeout(() => this.#poll(), LONGEST_PAUSE_MS);
    this.onState(status === 401 ? "signed-out" : "lost");
  }
}
