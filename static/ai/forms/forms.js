// Before any form leaves the page, asks whether the site is there and who is signed in. If the form would be
// lost, it stays as it is and says why. A form with `data-unchecked` is left alone.

import { holdsMore, holdsText, keep, noteSent, resume, store } from "./drafts.js";
import { newNotice, pageUser, tell } from "./notices.js";

const DOUBLE_CLICK_MS = 500;
const SLOW_MS = 1000;
const RECHECK_MS = 3000;
const PATIENCE_MS = 10_000;

/** @type {HTMLFormElement | null} */
let cleared = null;
let busy = false;
let timer = 0;
/** @type {number[] | null} Its time and place. */
let pressThatLedHere = store.get("press");

/**
 * @param {unknown} node
 * @returns {node is HTMLFormElement}
 */
function isGuarded(node) {
  return node instanceof HTMLFormElement && node.matches("[method=post i]:not([data-unchecked])");
}

/**
 * Also renews the form's CSRF token, which signing in again has changed.
 * @param {HTMLFormElement} form
 * @returns {Promise<string | undefined>} The name of the notice that says why it cannot be sent.
 */
async function obstacleTo(form) {
  try {
    const response = await fetch(location.href, {
      headers: { "X-Form-Check": "1" },
      cache: "no-store",
      redirect: "manual",
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    if (response.type === "opaqueredirect") return "signedOut";
    if (response.status >= 500) return "unreachable";
    if (!response.ok) return undefined; // The site is there, and its answer to the form will say more.
    const { user, csrfToken } = await response.json();
    if (pageUser && user !== pageUser) return user ? "otherUser" : "signedOut";
    form.querySelector("[name=csrfmiddlewaretoken]")?.setAttribute("value", csrfToken);
    return undefined;
  } catch {
    return "unreachable";
  }
}

/**
 * Keeps the notice true until the obstacle is gone. The form is never sent unasked.
 * @param {HTMLFormElement} form
 * @param {string} obstacle
 */
function holdBack(form, obstacle) {
  const link = tell(form, obstacle)?.querySelector("a");
  if (link && obstacle === "signedOut" && holdsMore(form)) link.target = "_blank";
  const mine = (timer = window.setTimeout(async () => {
    const still = await obstacleTo(form);
    if (timer !== mine) return;
    if (still) holdBack(form, still);
    else tell(form, "ready");
  }, RECHECK_MS));
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} submitter
 */
async function checkAndSend(form, submitter) {
  busy = true;
  clearTimeout(timer);
  for (const notice of document.querySelectorAll(".ai-form-notice:not([data-notice=restored])")) notice.remove();
  timer = window.setTimeout(() => tell(form, "waiting"), SLOW_MS);
  const obstacle = await obstacleTo(form);
  if (!obstacle && send(form, submitter)) {
    window.setTimeout(() => (busy = false), PATIENCE_MS); // The user may have stopped the page from leaving.
    return;
  }
  busy = false;
  clearTimeout(timer);
  if (!obstacle) {
    tell(form);
  } else if (obstacle === "signedOut" && !holdsText(form) && !holdsMore(form) && !("scratch" in form.dataset)) {
    newNotice(obstacle).querySelector("a")?.click();
  } else {
    holdBack(form, obstacle);
    form.querySelector(".ai-form-notice")?.scrollIntoView({ block: "nearest" });
    form.dispatchEvent(new Event("ai:unsent", { bubbles: true }));
  }
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} submitter
 * @returns {boolean} Whether the page is leaving, which it is not if a script of its own took the form.
 */
function send(form, submitter) {
  /** @type {Event[]} */
  const events = [];
  form.addEventListener("submit", (event) => events.push(event), { once: true });
  cleared = form;
  form.requestSubmit(submitter);
  cleared = null;
  const leaves = events.some((event) => !event.defaultPrevented);
  if (leaves) noteSent(form);
  return leaves;
}

/** @param {SubmitEvent} event */
function onSubmit(event) {
  if (!isGuarded(event.target) || event.target === cleared) return;
  event.preventDefault();
  event.stopImmediatePropagation();
  if (!busy) void checkAndSend(event.target, event.submitter);
}

/**
 * On a fast site, the second half of a double click lands on the next page, such as on the next row's Revoke.
 * @param {MouseEvent} event
 */
function onClick(event) {
  if (!event.detail) return; // By keyboard.
  const [time, x, y] = pressThatLedHere ?? [];
  const isNear = Math.hypot(event.clientX - x, event.clientY - y) < 8;
  if (Date.now() - time < DOUBLE_CLICK_MS && isNear) {
    event.preventDefault();
    event.stopImmediatePropagation();
  } else if (event.target instanceof Element && event.target.closest("form[method=post i] :is(button, [type=submit])")) {
    store.set("press", [Date.now(), event.clientX, event.clientY]);
  }
}

/** @param {Event} event */
function onInput({ target }) {
  const form = target instanceof Element && target.closest("form");
  if (!isGuarded(form)) return;
  keep(form);
  pressThatLedHere = null;
}

resume([...document.forms].filter(isGuarded));
addEventListener("submit", onSubmit, true);
addEventListener("click", onClick, true);
addEventListener("input", onInput);
addEventListener("change", onInput); // A script may have filled other fields by then.
// A page that comes back from the browser's cache is no longer waiting.
addEventListener("pagehide", () => {
  busy = false;
  clearTimeout(timer);
  document.querySelector(".ai-form-notice[data-notice=waiting]")?.remove();
});
// A reload of a page that shows a secret opens its form again, without the browser's question about resending.
if (document.querySelector("[data-shown-once]")) history.replaceState(null, "", location.href);
