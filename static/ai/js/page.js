// The chat page: the conversation, the list of threads, and the address bar.

import { path } from "./api.js";
import { Chat } from "./chat.js";
import { hasFocus, isTouchScreen, keepKeysInside, t } from "./dom.js";
import { keepFresh } from "./keep-fresh.js";
import { Sidebar } from "./sidebar.js";
import { Store } from "./storage.js";
import { ThreadMenu } from "./thread-menu.js";
import { ThreadList } from "./threads.js";

/** @typedef {import("./threads.js").Match} Match */

const shadow = document.querySelector("ai-page")?.shadowRoot;
/** @type {HTMLElement} */
const root = (shadow ?? document).querySelector("[data-ai-page]");
const chat = new Chat(root, forgetContext);
const { api, composer, conversation, own, state, tabs } = chat;
const onProblem = (text) => chat.notices.problem(text);
const sidebar = new Sidebar(root, own, new Store("localStorage", state.scope));
const menu = new ThreadMenu(chat, { onChange: threadChanged, onLeave: leave, onProblem });
const list = new ThreadList(own, api, state.threads, {
  address,
  onOpen: visit,
  onOptions: (thread, button) => menu.open(thread, button),
});

/** @param {ai.Thread} thread */
function address(thread) {
  return location.pathname + (thread ? `?${new URLSearchParams({ thread: thread.id })}` : "");
}

/**
 * A plain click opens the thread in place. The browser handles a click with a modifier key.
 * @param {MouseEvent} event
 * @param {ai.Thread & {match?: Match}} thread
 */
function visit(event, thread) {
  if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  const turn = new URL(/** @type {HTMLAnchorElement} */ (event.currentTarget).href).searchParams.get("turn");
  open(thread);
  showTurn(turn, thread?.match?.snippet);
}

/**
 * @param {string} id
 * @param {Match["snippet"]} [snippet]
 */
function showTurn(id, snippet) {
  if (!id || !conversation.thread) return;
  // A later reload must not switch back to this turn's version.
  history.replaceState(null, "", address(conversation.thread));
  import("./reveal.js").then(({ reveal }) => reveal(chat, id, snippet)).catch((error) => onProblem(error.message));
}

/** @param {ai.Thread} thread */
function open(thread) {
  if (address(thread) !== location.pathname + location.search) history.pushState(null, "", address(thread));
  sidebar.makeRoom();
  conversation.open(thread);
  focusComposer();
}

function openFromAddress() {
  const query = new URLSearchParams(location.search);
  conversation.open(query.get("thread") ? { id: query.get("thread") } : null);
  if (!conversation.thread) composer.context = query.get("about")?.slice(0, state.maxContext);
  showTurn(query.get("turn"));
}

/** Does nothing on a touch screen, where the keyboard would cover the conversation. */
function focusComposer() {
  if (!isTouchScreen()) composer.focus();
}

function showThread() {
  const { thread } = conversation;
  const title = thread?.title || t("new-chat");
  own.title.textContent = title;
  document.title = t("page-title", { title });
  own.options.hidden = !thread;
  own.archivedBadge.hidden = !thread?.archived;
  list.current = thread?.id;
  composer.context = thread?.context;
  const named = new URLSearchParams(location.search).get("thread");
  if (named !== (thread?.id ?? null)) history.replaceState(null, "", address(thread));
}

function forgetContext() {
  const { thread } = conversation;
  if (!thread) return history.replaceState(null, "", address(null));
  api.patch(path`threads/${thread.id}`, { context: "" }).then(threadChanged, (error) => onProblem(error.message));
}

/**
 * Leaves a thread before it is deleted, so that the watch does not report the deletion as a surprise.
 * @param {ai.Thread} thread
 */
function leave(thread) {
  if (thread.id !== conversation.thread?.id) return () => {};
  open(null);
  return () => open(thread);
}

/** @param {ai.Thread} thread */
function threadChanged(thread, removed = false) {
  list.update(thread, removed);
  list.refresh();
  if (removed) composer.takeDraft(thread.id);
  else conversation.describe(thread);
  // The focus stays in the closed dialog if the button that opened it went with the thread.
  if (document.activeElement === document.body || (removed && hasFocus(own.removeDialog))) focusComposer();
  tabs.tell("threads");
}

/** @param {KeyboardEvent} event */
function shortcut(event) {
  if (!(event.ctrlKey || event.metaKey) || event.altKey) return;
  const key = event.key.toLowerCase();
  if (key === "o" && event.shiftKey) {
    open(null);
  } else if (key === "k" && !event.shiftKey) {
    sidebar.show();
    own.search.focus();
  } else {
    return;
  }
  event.preventDefault();
}

async function refreshThreads() {
  const threads = await list.refresh();
  const id = conversation.thread?.id;
  if (!id) return;
  // The list lacks the open thread while it shows a search, or the archive.
  const thread = threads.find((each) => each.id === id) ?? (await api.get(path`threads/${id}`).catch(() => null));
  const isNews = ["title", "archived", "context"].some((name) => thread?.[name] !== conversation.thread?.[name]);
  if (thread && isNews) conversation.describe(thread);
}

chat.on("thread", showThread);
chat.on("turn", refreshThreads);
tabs.hear("threads", refreshThreads);
own.newChat.onclick = own.newChatInBar.onclick = (event) => visit(event, null);
own.options.onclick = () => menu.open(conversation.thread, own.options);
// On a phone the drawer covers the chat and makes it inert, so the notices move in front of it.
const placeNotices = () => (root.dataset.sidebar === "over" ? root : own.noticesHome).append(own.dockNotices);
new MutationObserver(placeNotices).observe(root, { attributeFilter: ["data-sidebar"] });
addEventListener("popstate", openFromAddress);
addEventListener("keydown", shortcut, { capture: true });
if (shadow) keepKeysInside(shadow);
keepFresh(
  async () => conversation.connection === "open" && refreshThreads(),
  () => list.pageCount,
);

const asked = new URLSearchParams(location.search);
conversation.open(state.thread, state.turns);
if (!state.thread) composer.context = state.about;
if (state.missing) onProblem(t("thread-gone"));
if (state.missing) composer.giveBack(composer.takeDraft(asked.get("thread")));
focusComposer();
showTurn(asked.get("turn"));
