// Shows and hides the sidebar: beside the chat on a wide screen, over it on a narrow one.

const narrow = matchMedia("(width < 48em)");

export class Sidebar {
  #open;

  /**
   * @param {HTMLElement} root
   * @param {Record<string, any>} own
   * @param {import("./storage.js").Store} store
   */
  constructor(root, own, store) {
    this.root = root;
    this.own = own;
    this.store = store;
    own.toggleSidebar.onclick = () => (this.#open ? this.hide() : this.show());
    own.scrim.onclick = () => this.hide();
    own.sidebar.addEventListener("keydown", ({ key }) => key === "Escape" && narrow.matches && this.hide());
    narrow.onchange = () => this.#reset();
    this.#reset();
  }

  show() {
    this.#choose(true);
    if (narrow.matches) this.own.newChat.focus();
  }

  hide() {
    this.#choose(false);
    this.own.toggleSidebar.focus();
  }

  /** Closes the sidebar on a narrow screen, where it would cover the chat that the user has picked. */
  makeRoom() {
    if (narrow.matches) this.#set(false);
  }

  /** @param {boolean} open */
  #choose(open) {
    if (!narrow.matches) this.store.set("sidebar-hidden", !open);
    this.#set(open);
  }

  #reset() {
    this.#set(!narrow.matches && !this.store.get("sidebar-hidden"));
  }

  /** @param {boolean} open */
  #set(open) {
    this.#open = open;
    this.root.dataset.sidebar = !open ? "hidden" : narrow.matches ? "over" : "beside";
    this.own.toggleSidebar.ariaExpanded = open;
    this.own.main.inert = open && narrow.matches;
  }
}
