// The assistant's HTTP API, called with the session cookie.

import { t } from "./dom.js";

export class ApiError extends Error {
  /** `status` is 0 when the server was not reached. `code` is missing when a proxy answered. */
  constructor(status, detail, code) {
    super(detail);
    this.status = status;
    this.code = code;
  }
}

/** Fires "wrote" after each request that may have changed something. */
export class Api extends EventTarget {
  /** The CSRF token comes with the page, so the cookie may have any name or be hidden from scripts. */
  constructor({ api, csrfHeader, csrfToken }) {
    super();
    this.root = api;
    this.csrf = { [csrfHeader]: csrfToken };
    this.headers = { ...this.csrf, "Content-Type": "application/json" };
  }

  url(path, query = {}) {
    const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
    return this.root + path + (given && `?${given}`);
  }

  get(path, query) {
    return this.#request(this.url(path, query), { cache: "no-store" });
  }

  post(path, body = {}) {
    return this.#request(this.url(path), { method: "POST", body: JSON.stringify(body) });
  }

  patch(path, body) {
    return this.#request(this.url(path), { method: "PATCH", body: JSON.stringify(body) });
  }

  delete(path) {
    return this.#request(this.url(path), { method: "DELETE" });
  }

  async #request(url, options) {
    const response = await fetch(url, { ...options, headers: this.headers }).catch(() => {
      throw new ApiError(0, t("unreachable"));
    });
    if (options.method) this.dispatchEvent(new Event("wrote"));
    if (response.status === 204) return null;
    const body = await response.json().catch(() => null);
    if (response.ok && body) return body;
    throw refusal(response.status, body);
  }
}

export function refusal(status, body) {
  return new ApiError(status, body?.detail ?? t("server-error", { status }), body?.code);
}

/** A template tag for URL paths. It encodes each value, so that the value stays one segment. */
export function path(literals, ...values) {
  return String.raw(literals, ...values.map(encodeURIComponent));
}
