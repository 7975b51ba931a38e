// The page's line to the server: the websocket wherever that works, and polling for as long as it does not.

import { Polling } from "./polling.js";
import { Socket } from "./socket.js";

// A socket usually opens, or comes back, within this time.
const SOCKET_FIRST_MS = 1_500;

export class Connection {
  #active = null;
  #fallback = 0;

  /** `onState` is called with "open", "lost" or "signed-out". After "open", the caller watches anew. */
  constructor(api, socketPath, { onFrame, onState }) {
    this.onState = onState;
    this.socket = new Socket(socketPath, { onFrame, onState: (state) => this.#socketChanged(state) });
    this.polling = new Polling(api, { onFrame, onState: (state) => this.#changed(this.polling, state) });
    this.#fallback = setTimeout(() => this.polling.start(), SOCKET_FIRST_MS);
    this.socket.connect();
  }

  get isOpen() {
    return Boolean(this.#active?.isOpen);
  }

  send(op, fields) {
    this.#active?.send(op, fields);
  }

  fence() {
    this.#active?.fence();
  }

  #socketChanged(state) {
    if (state !== "lost") {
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

  #changed(way, state) {
    this.#active = state === "open" ? way : null;
    this.socket.isNeeded = this.#active !== this.polling;
    this.onState(state);
  }
}
