// The page's line to the server: the websocket wherever that works, and polling for as long as it does not.

import { pause } from "./api.js";
import { Polling } from "./polling.js";
import { Socket } from "./socket.js";

// A socket usually opens, or comes back, within this time.
const SOCKET_FIRST_MS = 1_500;
const SIGN_IN_CHECK_MS = 1_500;

export class Connection {
  /** @type {Socket | Polling | null} */
  #active = null;
  #fallback = 0;
  #isSignedOut = false;

  /**
   * `onState` is called with "open", "lost" or "signed-out". After "open", the caller watches anew.
   * @param {ai.Api} api
   * @param {string} socketPath
   * @param {ai.LineListener} listener
   */
  constructor(api, socketPath, { onFrame, onState }) {
    this.api = api;
    this.onState = onState;
    this.socket = new Socket(socketPath, {
      onFrame,
      onState: (state) => this.#socketChanged(state),
      onRefused: () => this.#renewSession(),
    });
    this.polling = new Polling(api, { onFrame, onState: (state) => this.#changed(this.polling, state) });
    api.addEventListener("signed-out", () => this.#waitForSignIn());
    this.#start();
  }

  get isOpen() {
    return Boolean(this.#active?.isOpen);
  }

  /**
   * @param {string} op
   * @param {ai.Json} fields
   */
  send(op, fields) {
    this.#active?.send(op, fields);
  }

  fence() {
    this.#active?.fence();
  }

  #start() {
    this.#fallback = setTimeout(() => this.polling.start(), SOCKET_FIRST_MS);
    this.socket.start();
  }

  /** The user may sign in again in any tab. */
  async #waitForSignIn() {
    if (this.#isSignedOut) return;
    this.#isSignedOut = true;
    clearTimeout(this.#fallback);
    this.socket.stop();
    this.polling.stop();
    this.#changed(null, "signed-out");
    do await pause(SIGN_IN_CHECK_MS);
    while (document.hidden || !(await this.#renewSession()));
    this.#isSignedOut = false;
    this.#start();
  }

  #renewSession() {
    return this.api.renewSession().then(
      () => true,
      () => false,
    );
  }

  /** @param {ai.ConnectionState} state */
  #socketChanged(state) {
    if (state === "open") {
      clearTimeout(this.#fallback);
      this.polling.stop();
      this.#changed(this.socket, state);
    } else if (this.#active === this.socket) {
      this.#fallback = setTimeout(() => this.polling.start(), SOCKET_FIRST_MS);
      this.#changed(this.socket, state);
    } else if (!this.socket.hasWorked) {
      this.polling.start();
    }
  }

  /**
   * @param {Socket | Polling | null} way
   * @param {ai.ConnectionState} state
   */
  #changed(way, state) {
    this.#active = state === "open" ? way : null;
    this.socket.isNeeded = this.#active !== this.polling;
    this.onState(state);
  }
}
