// Updates the DOM from one tree of nodes to the next. It changes only what differs, so a text selection survives. Each
// node keeps its element in `dom`. Elements that neither tree mentions are left alone.

/** @typedef {import("./tree.js").Node} Node */

import { element, partial, parts, t } from "../dom.js";
import { highlighter, typesetter } from "./libraries.js";

// Code lines go in groups, so that the browser lays out and paints only the last one again.
const LINES_IN_GROUP = 32;
const PARTIALS = ["table", "task-open", "task-done"];

/** @type {(before: Node, after: Node) => void} */
export function patch(before, after) {
  after.dom = before.dom;
  after.slot = before.slot;
  if (after.text !== undefined) return patchText(/** @type {Text} */ (after.dom), before.text, after.text);
  if (after.tag === "code-block") colour(before, after);
  after.children.forEach((child, index) => {
    const old = before.children[index];
    if (!old) append(after, create(child));
    else if (alike(old, child)) patch(old, child);
    else old.dom.replaceWith(create(child));
  });
  for (const gone of before.children.slice(after.children.length)) remove(after, gone.dom);
}

/**
 * Whether two trees would look the same.
 * @type {(one: Node, other: Node) => boolean}
 */
export function same(one, other) {
  if (!alike(one, other) || one.text !== other.text || one.code !== other.code) return false;
  if (one.text !== undefined || one.code !== undefined) return true;
  const { children } = one;
  return children.length === other.children.length && children.every((child, i) => same(child, other.children[i]));
}

/** @type {(one: Node, other: Node) => boolean} */
function alike(one, other) {
  return one.tag === other.tag && JSON.stringify(one.attributes) === JSON.stringify(other.attributes);
}

/** @type {(dom: Text, before: string, after: string) => void} */
function patchText(dom, before, after) {
  if (before === after) return;
  let shared = 0;
  while (shared < before.length && before[shared] === after[shared]) shared++;
  dom.replaceData(shared, before.length - shared, after.slice(shared));
}

/** @type {(before: Node, after: Node) => void} */
function colour(before, after) {
  const highlight = highlighter.module?.highlight ?? ((code) => ({ nodes: [{ text: `${code}\n` }], opener: "" }));
  after.children.forEach((line, index) => {
    const old = before.children[index];
    line.opener = old?.opener ?? after.children[index - 1]?.coloured.opener ?? "";
    line.coloured =
      old?.code === line.code ? old.coloured : highlight(line.code, after.attributes.language, line.opener);
    line.children = line.coloured.nodes;
  });
}

/**
 * The element for a node, with all that is in it.
 * @type {(node: Node) => Element | Text}
 */
export function create(node) {
  if (node.text !== undefined) return (node.dom = document.createTextNode(node.text));
  patch({ ...shell(node), children: [] }, node);
  return node.dom;
}

/** @type {(node: Node) => {dom: Element, slot?: Element}} */
function shell({ tag, attributes }) {
  if (tag === "code-block") {
    const dom = partial("code");
    const { language, code } = parts(dom);
    language.textContent = attributes.language || t("plain-text");
    return { dom, slot: code };
  }
  const dom = PARTIALS.includes(tag) ? partial(tag) : element(tag === "code-line" ? "span" : tag);
  for (const [name, value] of Object.entries(attributes)) dom.setAttribute(name, value);
  if (tag === "ai-formula") {
    dom.textContent = attributes["data-source"];
    typesetter.load();
  }
  return { dom, slot: tag === "table" ? dom.querySelector("table") : dom };
}

/** @type {(parent: Node, child: Element | Text) => void} */
function append({ tag, slot }, child) {
  if (tag !== "code-block") return slot.append(child);
  const full = !slot.lastChild || slot.lastElementChild.childElementCount >= LINES_IN_GROUP;
  if (full) slot.append(element("span", "ai-lines"));
  slot.lastElementChild.append(child);
}

/** @type {(parent: Node, child: Element | Text) => void} */
function remove({ tag }, child) {
  const lastInGroup = tag === "code-block" && child.parentNode.childElementCount === 1;
  (lastInGroup ? child.parentElement : child).remove();
}
