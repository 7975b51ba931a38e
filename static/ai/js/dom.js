// The templates' partials and strings, for the modules to fill.

const partials = new Map();
const strings = new Map();

/**
 * Registers the partials and strings that the server rendered under `root`.
 * @param {ParentNode} root
 */
export function learn(root) {
  for (const template of root.querySelectorAll("template")) {
    if (template.dataset.partial) partials.set(template.dataset.partial, template.content);
  }
  for (const string of partials.get("strings").children) {
    strings.set(string.dataset.string, string.textContent);
  }
}

/**
 * A fresh copy of a partial.
 * @param {string} name
 */
export function partial(name) {
  return document.importNode(partials.get(name).firstElementChild, true);
}

/**
 * The elements under `root` by their `data-part` names.
 * @param {ParentNode} root
 * @returns {ai.Parts}
 */
export function parts(root) {
  return Object.fromEntries(
    [...root.querySelectorAll("[data-part]")].map((part) => [part.getAttribute("data-part"), part]),
  );
}

/**
 * Returns a translated string with its `{placeholders}` filled.
 * @param {string} name
 * @param {ai.Json} [values]
 */
export function t(name, values = {}) {
  return strings.get(name).replace(/\{(\w+)\}/g, (place, key) => values[key] ?? place);
}

/**
 * @param {string} tag
 * @param {string} [className]
 * @param {string} [text]
 * @returns {any} An element of that tag.
 */
export function element(tag, className = "", text = "") {
  const made = document.createElement(tag);
  if (className) made.className = className;
  if (text) made.textContent = text;
  return made;
}

/**
 * Shows `text` in `target`, or hides it when there is none.
 * @param {HTMLElement} target
 * @param {string} text
 */
export function showText(target, text) {
  target.textContent = text ?? "";
  target.hidden = !text;
}

/**
 * Fires an event that bubbles to ancestors, but does not leave the side panel's shadow tree.
 * @param {EventTarget} source
 * @param {string} type
 * @param {any} [detail]
 */
export function emit(source, type, detail) {
  source.dispatchEvent(new CustomEvent(type, { bubbles: true, detail }));
}

/**
 * Gives `listener` the detail of each such event.
 * @param {EventTarget} target
 * @param {string} type
 * @param {(detail: any) => void} listener
 */
export function listen(target, type, listener) {
  target.addEventListener(type, (event) => listener(/** @type {CustomEvent} */ (event).detail));
}

/** @param {HTMLElement} container */
export function focusedIn(container) {
  const focused = /** @type {Document | ShadowRoot} */ (container.getRootNode()).activeElement;
  return container.contains(focused) ? /** @type {HTMLElement} */ (focused) : null;
}

/**
 * The host cannot see that keys in a shadow tree go to a text field, and would take them for its shortcuts.
 * @param {ShadowRoot} shadow
 */
export function keepKeysInside(shadow) {
  for (const type of ["keydown", "keyup", "keypress"])
    shadow.addEventListener(type, (event) => event.stopPropagation());
}

/** @param {HTMLElement} container */
export function hasFocus(container) {
  return Boolean(focusedIn(container));
}

/**
 * In Safari, only the keyCode identifies the keydown that confirms an input method's text.
 * @param {KeyboardEvent} event
 */
export function isComposing(event) {
  return event.isComposing || event.keyCode === 229;
}

export function isTouchScreen() {
  return matchMedia("(pointer: coarse)").matches;
}

/**
 * A touch screen's keyboard has no Shift+Enter, so there Enter starts a new line.
 * @param {KeyboardEvent} event
 */
export function sendsText(event) {
  if (event.key !== "Enter" || event.shiftKey || isComposing(event)) return false;
  return event.ctrlKey || event.metaKey || !isTouchScreen();
}
