// Opens a chat at one turn, such as a search result. It is loaded when an address first names a turn.

import { path } from "./api.js";
import { t } from "./dom.js";

const MARKED_MS = 2_500;

/**
 * Loads older turns, or switches to another version, if that is what it takes.
 * @param {ai.Chat} chat
 * @param {string} id
 */
export async function reveal({ api, conversation, transcript }, id) {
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
  transcript.scroller.showTop(element);
  element.tabIndex = -1;
  element.focus({ preventScroll: true });
  element.toggleAttribute("data-marked", true);
  setTimeout(() => element.removeAttribute("data-marked"), MARKED_MS);
}
