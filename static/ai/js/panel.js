// The side panel's button. The rest of the panel is loaded when it is first opened.

import { Store } from "./storage.js";
import { Tabs } from "./tabs.js";

export class Panel extends HTMLElement {
  #loading = null;
  #chat = null;

  connectedCallback() {
    if (!this.shadowRoot) this.#build();
  }

  #build() {
    this.attachShadow({ mode: "open" }).append(document.importNode(this.querySelector("template").content, true));
    this.store = new Store("sessionStorage", this.dataset.scope);
    /** @type {HTMLElement} */
    this.launcher = this.shadowRoot.querySelector(".ai-launcher");
    this.launcher.querySelector("button").onclick = () => this.show();
    whenLoaded(this.shadowRoot).then(() => (this.launcher.hidden = this.#shown), console.error);
    // The page follows what the assistant changes in other tabs, even while the panel is not loaded.
    new Tabs(this.dataset.scope).hear("changed", ({ detail }) => {
      if (!this.#chat) document.dispatchEvent(new CustomEvent("ai:changed", { detail }));
    });
    // Do not reopen the panel on a phone, where it would cover the page that the user has just opened.
    if (this.store.get("panel-open") && matchMedia("(width >= 48em)").matches) this.show({ focus: false });
  }

  get #shown() {
    return this.hasAttribute("open");
  }

  /** @param {{focus?: boolean}} [options] */
  async show({ focus = true } = {}) {
    /** @type {HTMLElement} */
    const failure = this.launcher.querySelector("[role=alert]");
    failure.hidden = true;
    try {
      this.#chat = await (this.#loading ??= this.#load());
    } catch {
      this.#loading = null;
      failure.hidden = false;
      return;
    }
    this.#toggle(true);
    if (focus) this.#chat.focus();
  }

  hide() {
    this.#toggle(false);
    this.launcher.querySelector("button").focus();
  }

  /** @param {boolean} open */
  #toggle(open) {
    this.toggleAttribute("open", open);
    this.launcher.hidden = open;
    this.store.set("panel-open", open);
  }

  async #load() {
    const sheets = document.importNode(this.shadowRoot.querySelector("template").content, true);
    const styled = whenLoaded(sheets);
    this.shadowRoot.append(sheets);
    const url = `${this.dataset.url}?${new URLSearchParams({ thread: this.store.get("panel-thread") ?? "" })}`;
    const [{ PanelChat }, page] = await Promise.all([import("./panel-chat.js"), fetchDocument(url), styled]);
    const root = document.adoptNode(page.querySelector(".ai-panel"));
    this.shadowRoot.append(root);
    return new PanelChat(this, root);
  }
}

/** @param {ParentNode} root */
function whenLoaded(root) {
  const loaded = (link) => new Promise((onload, onerror) => Object.assign(link, { onload, onerror }));
  return Promise.all([...root.querySelectorAll("link")].map(loaded));
}

/**
 * Avoids fetch with innerHTML, which a host's Trusted Types policy would refuse.
 * @param {string} url
 */
function fetchDocument(url) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("GET", url);
    request.responseType = "document";
    request.onloadend = () => (request.status === 200 ? resolve(request.response) : reject(request));
    request.send();
  });
}

customElements.define("ai-panel", Panel);

document.addEventListener("click", (event) => {
  /** @type {Panel} */
  const panel = document.querySelector("ai-panel");
  if (!panel || !(event.target instanceof Element && event.target.closest("[data-ai-open]"))) return;
  event.preventDefault();
  panel.show();
});
