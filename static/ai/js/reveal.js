// Opens a chat at one turn, such as a search result. It is loaded when an address first names a turn.

import { path } from "./api.js";
import { t } from "./dom.js";

/** @typedef {import("./threads.js").Match["snippet"]} Snippet */

const MARKED_MS = 2_500;

/**
 * Loads older turns, or switches to another version, if that is what it takes.
 * @param {ai.Chat} chat
 * @param {string} id
 * @param {Snippet} snippet
 */
export async function reveal({ api, conversation, transcript }, id, snippet = []) {
  const thread = conversation.thread?.id;
  const isStillOpen = () => thread === conversation.thread?.id;
  if (!transcript.find(id)) {
    const turn = await api
      .get(path`turns/${id}`)
      .catch((error) => (error.status === 404 ? null : Promise.reject(error)));
    if (turn?.thread !== thread) throw new Error(t("turn-gone"));
    if (isStillOpen()) await conversation.reload({ since: turn.created });
  }
  if (isStillOpen() && conversation.loaded && !transcript.find(id)) await conversation.switchTo(id);
  const element = transcript.find(id)?.element;
  if (!element) return;
  const { scroller } = transcript;
  const match = placeOf(snippet, element);
  if (match) unfold(match.startContainer.parentElement);
  scroller.showTop(element);
  if (match?.getBoundingClientRect().bottom > scroller.box.getBoundingClientRect().bottom) scroller.showTop(match);
  element.tabIndex = -1;
  element.focus({ preventScroll: true });
  element.toggleAttribute("data-marked", true);
  setTimeout(() => element.removeAttribute("data-marked"), MARKED_MS);
}

/**
 * Where a search's longest word stands in a turn, amid most of the snippet's other words.
 * @param {Snippet} snippet
 * @param {Element} turn
 * @returns {Range | undefined}
 */
function placeOf(snippet, turn) {
  const [longest] = snippet.filter(({ marked }) => marked).sort((one, other) => other.text.length - one.text.length);
  const around = snippet.flatMap(({ text }) => text.split(" "));
  const texts = document.createTreeWalker(turn, NodeFilter.SHOW_TEXT);
  let best;
  let most = 0;
  while (longest && texts.nextNode()) {
    const node = texts.currentNode;
    const at = node.textContent.indexOf(longest.text);
    // Reasoning and cards are not searched.
    if (at < 0 || node.parentElement.closest("[hidden], details:not(.ai-fragment)")) continue;
    const block = node.parentElement.closest("p, li, tr, pre, div").textContent;
    const count = around.filter((word) => block.includes(word)).length;
    if (count <= most) continue;
    most = count;
    best = new Range();
    best.setStart(node, at);
    best.setEnd(node, at + longest.text.length);
  }
  return best;
}

/** @param {Element} inner */
function unfold(inner) {
  inner.closest("details")?.setAttribute("open", "");
  inner.closest(".ai-folded")?.parentElement.querySelector("button")?.click();
}
