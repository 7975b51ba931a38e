// Keeps the newest text in view, until the reader scrolls away from it.

const NEAR_END = 40;

export class Scroller {
  #following = true;
  #top = 0;

  /** @param {ai.Parts} own */
  constructor({ scroller, column, jump }) {
    this.box = scroller;
    this.jump = jump;
    jump.onclick = () => this.follow();
    scroller.addEventListener("scroll", () => this.#scrolled(), { passive: true });
    // Stop following when the reader expands a section, so that its heading is not scrolled out of view.
    scroller.addEventListener("click", ({ target }) => {
      if (target.closest("summary, .ai-bubble button")) this.#following = false;
    });
    const sizes = new ResizeObserver(() => this.#resized());
    sizes.observe(scroller);
    sizes.observe(column);
  }

  follow() {
    this.#following = true;
    this.#resized();
  }

  /** @param {Element | Range} element */
  showTop(element) {
    this.box.scrollTop += element.getBoundingClientRect().top - this.box.getBoundingClientRect().top - NEAR_END / 2;
    this.hold(element, () => element);
  }

  /**
   * Runs `change` and keeps `anchor` where it is on the screen. `change` returns it, or what replaces it.
   * @param {Element | Range} anchor
   * @param {() => Element | Range} change
   */
  hold(anchor, change) {
    const before = anchor.getBoundingClientRect().top;
    const after = change().getBoundingClientRect().top;
    this.box.scrollTop += after - before;
    this.#top = this.box.scrollTop;
    this.#following = this.#distance <= NEAR_END;
  }

  get #distance() {
    return this.box.scrollHeight - this.box.scrollTop - this.box.clientHeight;
  }

  #scrolled() {
    const movedUp = this.box.scrollTop < this.#top;
    this.#top = this.box.scrollTop;
    // Content that shrinks also moves the view up, but leaves it at the end.
    if (movedUp && this.#distance > 2) this.#following = false;
    else if (this.#distance <= NEAR_END) this.#following = true;
    this.#showJump();
  }

  #resized() {
    if (this.#following) this.box.scrollTop = this.box.scrollHeight;
    else this.#following = this.#distance <= 2;
    this.#top = this.box.scrollTop;
    this.#showJump();
  }

  #showJump() {
    this.jump.hidden = this.#following || this.#distance <= NEAR_END;
  }
}
