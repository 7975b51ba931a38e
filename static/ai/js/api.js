// The assistant's HTTP API, called with the session cookie.

import { t } from "./dom.js";
import { parseExactly } from "./json.js";
import { because } from "./problems.js";

// Without a limit, a request that a dead network swallowed would hold up all that waits for it.
const PATIENCE_MS = 60_000;

export class ApiError extends Error {
  /**
   * `status` is 0 when the server was not reached. `code` is missing when a proxy answered.
   * @param {number} status
   * @param {string} detail
   * @param {string} [code]
   */
  constructor(status, detail, code) {
    super(detail);
    this.status = status;
    this.code = code;
    /** Whether the request failed on its way, so that the same one may work later. */
    this.isPassing = status === 0 || status === 401 || (!code && status >= 429);
    because(this.isPassing || code === "unavailable" ? "connection" : code, detail);
  }
}

/**
 * Fires "wrote" after each request that may have changed something, "signed-out" when the session has ended,
 * and "resolved" with a cause of errors that has gone.
 */
export class Api extends EventTarget {
  #state;
  #token;
  /** @type {Set<string>} The addresses whose last request failed on its way. */
  #failing = new Set();

  /**
   * The CSRF token comes with the page, so the cookie may have any name or be hidden from scripts.
   * @param {ai.Json} state
   */
  constructor(state) {
    super();
    this.#state = state;
    this.#token = state.csrfToken;
  }

  get csrf() {
    return { [this.#state.csrfHeader]: this.#token };
  }

  /**
   * @param {string} path
   * @param {ai.Json} [query]
   */
  url(path, query = {}) {
    const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
    return this.#state.api + path + (given && `?${given}`);
  }

  /**
   * @param {string} path
   * @param {ai.Json} [query]
   */
  get(path, query = {}) {
    return this.#request(this.url(path, query), { cache: "no-store" });
  }

  /**
   * @param {string} path
   * @param {ai.Json} [body]
   */
  post(path, body = {}) {
    return this.#request(this.url(path), { method: "POST", body: JSON.stringify(body) });
  }

  /**
   * @param {string} path
   * @param {ai.Json} body
   */
  patch(path, body) {
    return this.#request(this.url(path), { method: "PATCH", body: JSON.stringify(body) });
  }

  /** @param {string} path */
  delete(path) {
    return this.#request(this.url(path), { method: "DELETE" });
  }

  /**
   * Signing in again changes the CSRF token, so a refused request is made once more with the new one.
   * @param {() => Promise<any>} request
   */
  async withSession(request) {
    try {
      return await request();
    } catch (error) {
      if (error.status === 401) this.dispatchEvent(new Event("signed-out"));
      if (error.status !== 403) throw error;
      await this.renewSession();
      return request();
    }
  }

  /** Throws unless this page's user is signed in. Nothing may be sent in the name of whoever came after them. */
  async renewSession() {
    const { scope, csrfToken } = await this.#fetch(this.#state.session, { cache: "no-store" });
    if (scope !== this.#state.scope) {
      this.dispatchEvent(new Event("signed-out"));
      throw refusal(401, null);
    }
    this.#token = csrfToken;
  }

  /**
   * @param {string} url
   * @param {RequestInit} options
   */
  async #request(url, options) {
    const [address] = url.split("?");
    try {
      const body = await this.withSession(() => this.#fetch(url, options));
      if (this.#failing.delete(address) || options.method) this.#resolved("connection");
      return body;
    } catch (error) {
      if (error.isPassing) this.#failing.add(address);
      throw error;
    }
  }

  /**
   * @param {string} url
   * @param {RequestInit} options
   */
  async #fetch(url, options) {
    const headers = { ...this.csrf, "Content-Type": "application/json" };
    const response = await fetch(url, { ...options, headers, signal: AbortSignal.timeout(PATIENCE_MS) }).catch(
      () => null,
    );
    const text = await response?.text().catch(() => undefined);
    if (text === undefined) throw new ApiError(0, t("unreachable"));
    if (options.method) this.dispatchEvent(new Event("wrote"));
    if (response.status === 204) return null;
    const body = parsedOrNull(text);
    if (response.ok && body) return body;
    const seconds = Number(response.headers.get("Retry-After"));
    if (seconds && body?.code) setTimeout(() => this.#resolved(body.code), Math.max(seconds, 10) * 1000);
    throw refusal(response.status, body);
  }

  /** @param {string} cause */
  #resolved(cause) {
    this.dispatchEvent(new CustomEvent("resolved", { detail: cause }));
  }
}

/**
 * @param {number} status
 * @param {ai.Json} body
 */
export function refusal(status, body) {
  const detail = status === 401 ? t("signed-out") : (body?.detail ?? t("server-error", { status }));
  return new ApiError(status, detail, body?.code);
}

/**
 * A template tag for URL paths. It encodes each value, so that the value stays one segment.
 * @param {TemplateStringsArray} literals
 * @param {...string} values
 */
export function path(literals, ...values) {
  return String.raw(literals, ...values.map(encodeURIComponent));
}

/** @param {number} milliseconds */
export function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/** @param {string} text */
function parsedOrNull(text) {
  try {
    return parseExactly(text);
  } catch {
    return null;
  }
}
