// The templates' partials and strings, for the modules to fill.

const partials = new Map();
const strings = new Map();

/** Registers the partials and strings that the server rendered under `root`. */
export function learn(root) {
  for (const template of root.querySelectorAll("template[data-partial]")) {
    partials.set(template.dataset.partial, template.content);
  }
  for (const string of partials.get("strings").children) {
    strings.set(string.dataset.string, string.textContent);
  }
}

/** A fresh copy of a partial. */
export function partial(name) {
  return document.importNode(partials.get(name).firstElementChild, true);
}

/** The elements under `root` by their `data-part` names. */
export function parts(root) {
  return Object.fromEntries([...root.querySelectorAll("[data-part]")].map((part) => [part.dataset.part, part]));
}

/** Returns a translated string with its `{placeholders}` filled. */
export function t(name, values = {}) {
  return strings.get(name).replace(/\{(\w+)\}/g, (place, key) => values[key] ?? place);
}

export function element(tag, className, text) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  if (text) made.textContent = text;
  return made;
}

/** Shows `text` in `target`, or hides it when there is none. */
export function showText(target, text) {
  target.textContent = text ?? "";
  target.hidden = !text;
}

/** Fires an event that bubbles to ancestors, but does not leave the side panel's shadow tree. */
export function emit(source, type, detail) {
  source.dispatchEvent(new CustomEvent(type, { bubbles: true, detail }));
}

export function focusedIn(container) {
  const focused = container.getRootNode().activeElement;
  return container.contains(focused) ? focused : null;
}

/** The host cannot see that keys in a shadow tree go to a text field, and would take them for its shortcuts. */
export function keepKeysInside(shadow) {
  for (const type of ["keydown", "keyup", "keypress"]) shadow.addEventListener(type, (event) => event.stopPropagation());
}

export function hasFocus(container) {
  return Boolean(focusedIn(container));
}

/** In Safari, only the keyCode identifies the keydown that confirms an input method's text. */
export function isComposing(event) {
  return event.isComposing || event.keyCode === 229;
}

export function isPlainEnter(event) {
  return event.key === "Enter" && !event.shiftKey && !isComposing(event);
}
