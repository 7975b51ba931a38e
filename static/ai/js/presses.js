// Makes a double click one press, whatever has moved under the pointer since its first half.

import { element } from "./dom.js";

const DOUBLE_CLICK_MS = 600;

/**
 * Covers the spot of each press for a moment. The rest of the page, and the keyboard, go on working.
 * @param {HTMLElement} root
 */
export function guardPresses(root) {
  const cover = root.appendChild(element("div", "ai-press-cover"));
  let timer = 0;
  cover.popover = "manual";
  cover.onmousedown = (event) => event.preventDefault(); // Or it would take the focus away.
  const pressed = ({ detail, target, clientX, clientY }) => {
    if (!detail || !target.closest("button")) return;
    Object.assign(cover.style, { left: `${clientX}px`, top: `${clientY}px` });
    cover.togglePopover(true);
    clearTimeout(timer);
    timer = setTimeout(() => cover.togglePopover(false), DOUBLE_CLICK_MS);
  };
  root.addEventListener("click", pressed, { capture: true });
}
