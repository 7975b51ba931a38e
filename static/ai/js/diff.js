// A unified diff as coloured lines.

import { element } from "./dom.js";

const TAGS = { "+": "ins", "-": "del" };

/**
 * @param {HTMLElement} target
 * @param {string} diff
 */
export function showDiff(target, diff) {
  const lines = (diff ?? "")
    .replace(/^--- .*\n\+\+\+ .*\n/, "")
    .replace(/\n$/, "")
    .split("\n");
  const shown = document.createDocumentFragment();
  for (const line of lines) {
    const spaced = line.replace(/^[-+ ]/, "$& ");
    // A hunk's line numbers refer to a text that the reader never sees, but what follows them names its place.
    const place = line.match(/^@@ .*?@@ (.+)/)?.[1];
    if (!line.startsWith("@@")) shown.append(element(TAGS[line[0]] ?? "span", "", `${spaced}\n`));
    else if (place) shown.append(element("b", "", `${place}\n`));
    else if (shown.firstChild) shown.append(element("span", "", "⋯\n"));
  }
  target.replaceChildren(shown);
  target.hidden = !diff;
  return target;
}
