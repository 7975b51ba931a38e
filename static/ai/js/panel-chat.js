// The conversation inside the side panel.

import { Chat } from "./chat.js";
import { isComposing, keepKeysInside } from "./dom.js";
import "./turn.js";

export class PanelChat {
  /**
   * @param {ai.Panel} panel
   * @param {HTMLElement} root
   */
  constructor(panel, root) {
    this.panel = panel;
    this.chat = new Chat(root);
    const { conversation, own, state } = this.chat;
    this.chat.on("thread", (change) => this.#threadChanged(change));
    this.chat.on("state", () => panel.toggleAttribute("busy", conversation.busy));
    keepKeysInside(panel.shadowRoot);
    // The host's page may hold a half-filled form, so signing in gets a tab of its own.
    Object.assign(own.signIn, { href: own.fullPage.href, target: "_blank", onclick: null });
    own.close.onclick = () => panel.hide();
    own.newChat.onclick = () => {
      conversation.open(null);
      this.focus();
    };
    root.onkeydown = (event) => {
      if (event.key === "Escape" && !event.defaultPrevented && !isComposing(event)) panel.hide();
    };
    // A host page that navigates without reloading reports that by changing `data-context`.
    new MutationObserver(() => this.#showContext()).observe(panel, { attributeFilter: ["data-context"] });
    conversation.open(state.thread, state.turns);
  }

  focus() {
    this.chat.composer.focus();
  }

  /** @param {{opened?: boolean}} change */
  #threadChanged({ opened }) {
    const id = this.chat.conversation.thread?.id;
    this.panel.store.set("panel-thread", id);
    this.chat.own.fullPage.search = id ? new URLSearchParams({ thread: id }) : "";
    if (opened) this.#showContext();
  }

  #showContext() {
    const context = this.panel.dataset.context || `${document.title} (${location.pathname})`.trim();
    this.chat.composer.context = context.slice(0, this.chat.state.maxContext);
  }
}
