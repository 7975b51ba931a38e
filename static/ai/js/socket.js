// A websocket that detects a lost connection and reconnects.

import { parseExactly } from "./json.js";

const SIGNED_OUT = 4401;
const PING_EVERY_MS = 15_000;
const PONG_WITHIN_MS = 10_000;
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 5_000;
const LONGEST_UNNEEDED_RETRY_MS = 120_000;

export class Socket {
  hasWorked = false;
  /** False while the page manages without it, so that a server with no websocket is seldom asked for one. */
  isNeeded = true;
  /** @type {WebSocket | null} */
  #ws = null;
  #isStopped = true;
  #confirmed = false;
  #failures = 0;
  #timer = 0;
  #unanswered = 0;
  #answersToFence = 0;

  /**
   * `onState` is called with "open" or "lost", and `onRefused` when the server does not know the session.
   * @param {string} path
   * @param {ai.LineListener & {onRefused(): void}} listener
   */
  constructor(path, { onFrame, onState, onRefused }) {
    this.url = new URL(path, location.href).href.replace(/^http/, "ws");
    this.onFrame = onFrame;
    this.onState = onState;
    this.onRefused = onRefused;
    addEventListener("online", () => this.#check());
    // Check the connection instead of dropping it, because a server on this machine is still reachable offline.
    addEventListener("offline", () => this.#check(2_000));
    document.addEventListener("visibilitychange", () => document.hidden || this.#check());
  }

  get isOpen() {
    return this.#ws?.readyState === WebSocket.OPEN;
  }

  start() {
    this.#isStopped = false;
    this.#failures = 0;
    this.#connect();
  }

  stop() {
    this.#isStopped = true;
    this.#close();
  }

  #connect() {
    this.#ws = new WebSocket(this.url);
    this.#unanswered = this.#answersToFence = 0;
    this.#after(PONG_WITHIN_MS, () => this.#drop());
    this.#ws.onopen = () => this.#check();
    this.#ws.onmessage = ({ data }) => {
      const frame = parseExactly(data);
      if (frame.pong || frame.op === "ping") this.#answered();
      this.#after(PING_EVERY_MS, () => this.#check());
      if (!frame.events || this.#answersToFence === 0) this.onFrame(frame);
    };
    this.#ws.onclose = ({ code }) => this.#drop(code);
  }

  /**
   * Does nothing while the socket is closed. The caller resends what it needs on "open".
   * @param {string} op
   * @param {ai.Json} [fields]
   */
  send(op, fields = {}) {
    if (this.isOpen) this.#ws.send(JSON.stringify({ op, ...fields }));
  }

  /** Drops the batches that are already on their way. The server answers in order, so a pong marks their end. */
  fence() {
    this.#ping();
    this.#answersToFence = this.#unanswered;
  }

  #ping() {
    this.send("ping");
    if (this.isOpen) this.#unanswered++;
  }

  #answered() {
    this.#failures = 0;
    this.#unanswered--;
    if (this.#answersToFence > 0) this.#answersToFence--;
    // Only an answer shows that the socket works. Some proxies accept one and then pass nothing on.
    if (this.#confirmed) return;
    this.#confirmed = this.hasWorked = true;
    this.onState("open");
  }

  /**
   * Pings the server, because a dead connection, as after a laptop's sleep, looks open until it is used.
   * @param {number} [patience]
   */
  #check(patience = PONG_WITHIN_MS) {
    if (this.#isStopped) return;
    if (!this.#ws) return this.#connect();
    this.#ping();
    this.#after(patience, () => this.#drop());
  }

  #close() {
    if (this.#ws) this.#ws.onopen = this.#ws.onmessage = this.#ws.onclose = null;
    this.#ws?.close();
    this.#ws = null;
    this.#confirmed = false;
    clearTimeout(this.#timer);
  }

  /** @param {number} [code] */
  #drop(code = 0) {
    this.#close();
    if (code === SIGNED_OUT) this.onRefused();
    const longest = this.isNeeded ? LONGEST_RETRY_MS : LONGEST_UNNEEDED_RETRY_MS;
    const wait = Math.min(FIRST_RETRY_MS * 2 ** this.#failures++, longest);
    // The jitter keeps all tabs from reconnecting to a restarted server at the same moment.
    this.#after(wait * (0.5 + Math.random() / 2), () => this.#connect());
    this.onState("lost");
  }

  /**
   * @param {number} delay
   * @param {() => void} action
   */
  #after(delay, action) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(action, delay);
  }
}
