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

  /**
   * Takes the callbacks of `Socket`.
   * @param {ai.Api} api
   * @param {ai.LineListener} listener
   */
  constructor(api, { onFrame, onState }) {
    this.api = api;
    this.onFrame = onFrame;
    this.onState = onState;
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

  /**
   * @param {string} op
   * @param {ai.Json} command
   */
  send(op, { thread, ...fields }) {
    this.#watch = op === "watch" ? { thread, query: fields } : null;
    this.#pollNow();
  }

  /** Nothing is left to drop, since a new watch already ignores the answers to the old one. */
  fence() {}

  #pollNow() {
    this.#lastNews = Date.now();
    if (this.#running) this.#poll();
  }

  async #poll() {
    clearTimeout(this.#timer);
    const [request, watch] = [++this.#requests, this.#watch];
    if (this.isOpen && !watch) return;
    try {
      const page = await (watch
        ? this.api.get(path`threads/${watch.thread}/events`, watch.query)
        : this.api.get("status"));
      if (request !== this.#requests) return;
      this.#pollLater();
      if (watch) this.#deliver(watch, page);
      if (!this.isOpen) this.#open();
    } catch (error) {
      if (request !== this.#requests) return;
      if (error.code === "not_found") this.onFrame({ error, thread: watch.thread });
      else this.#lose();
    }
  }

  /** A thread that is quiet is asked less often. */
  #pollLater() {
    const pause = Math.min(Math.max((Date.now() - this.#lastNews) / 10, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#poll(), document.hidden ? HIDDEN_PAUSE_MS : pause);
  }

  /**
   * @param {ai.Json} watch
   * @param {ai.Json} page
   */
  #deliver(watch, { data, next, pending }) {
    watch.query = { cursor: next };
    if (data.length) this.#lastNews = Date.now();
    for (const frame of [...data, { thread: watch.thread, pending }]) if (watch === this.#watch) this.onFrame(frame);
  }

  #open() {
    this.isOpen = true;
    this.onState("open");
  }

  #lose() {
    this.isOpen = false;
    this.#watch = null;
    this.#timer = setTimeout(() => this.#poll(), LONGEST_PAUSE_MS);
    this.onState("lost");
  }
}
