// Runs a flow without a reload, and follows changes made elsewhere. The flow pages also work without this script.

import "../ai/forms/copy.js";

const POLL_MS = 5000;
const SLOW_MS = 400;
const SETTLE_MS = 700;

const page = /** @type {HTMLElement} */ (document.getElementById("flow-page"));
const tabs = new BroadcastChannel("flows");
let queue = Promise.resolve();

/**
 * One request at a time, so that an older answer never replaces a newer one.
 * @param {() => Promise<void>} work
 */
function inTurn(work) {
  queue = queue.then(work).catch(() => {}); // The next poll tries again.
}

/** @type {(root: ParentNode, id: string) => HTMLInputElement | null} */
const byId = (root, id) => root.querySelector(`#${CSS.escape(id)}`);

/** @type {() => NodeListOf<HTMLInputElement>} */
const fields = () => page.querySelectorAll("input[id], textarea[id]");

/**
 * @param {RequestInit} [options]
 * @returns {Promise<HTMLElement>} The page as the server has it now.
 */
async function fetchPage(options) {
  const response = await fetch(location.href, { cache: "no-store", signal: AbortSignal.timeout(30_000), ...options });
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("flow-page");
  if (!fresh) throw new Error(`The site answered ${response.status} with another page.`);
  return fresh;
}

/** @param {HTMLElement} fresh */
function showRun(fresh) {
  for (const part of page.querySelectorAll("[data-shows-run]")) {
    const { scrollLeft } = part;
    part.replaceChildren(...(byId(fresh, part.id)?.childNodes ?? []));
    part.scrollLeft = scrollLeft;
  }
  for (const field of fields()) {
    for (const name of ["aria-invalid", "aria-describedby"]) {
      const value = byId(fresh, field.id)?.getAttribute(name);
      if (value) field.setAttribute(name, value);
      else field.removeAttribute(name);
    }
  }
}

/**
 * Takes the last run's values off the page, since they are not those of what was just asked.
 * @param {string} [notice] The id of the template that says why.
 */
function clearRun(notice = "") {
  const words = document.getElementById(notice);
  byId(page, "result")?.replaceChildren(words instanceof HTMLTemplateElement ? words.content.cloneNode(true) : "");
  for (const value of page.querySelectorAll(".flow-step > footer, .flow-matched .flow-unseen")) value.remove();
  for (const row of page.querySelectorAll(".flow-matched")) row.classList.remove("flow-matched");
  for (const value of page.querySelectorAll(".flow-box-value")) value.textContent = "";
}

/** @param {HTMLElement} fresh */
function showPage(fresh) {
  for (const field of fields()) {
    const twin = byId(fresh, field.id);
    if (!twin || (twin.type === "checkbox") !== (field.type === "checkbox")) continue;
    if (field.checked !== field.defaultChecked) twin.checked = field.checked;
    if (field.value !== field.defaultValue) twin.value = field.value;
  }
  for (const open of page.querySelectorAll("details[id][open]")) byId(fresh, open.id)?.setAttribute("open", "");
  for (const message of document.querySelectorAll(".site-message")) message.remove(); // It told of an earlier state.
  const focused = page.contains(document.activeElement) && document.activeElement?.id;
  document.title = fresh.ownerDocument.title;
  page.dataset.revision = fresh.dataset.revision;
  page.replaceChildren(...fresh.childNodes);
  if (focused) byId(page, focused)?.focus({ preventScroll: true });
  // A click that was aimed at "Publish version 3" must not publish version 4.
  page.classList.add("flow-settling");
  setTimeout(() => page.classList.remove("flow-settling"), SETTLE_MS);
}

/** @param {HTMLFormElement} form */
async function run(form) {
  const slow = setTimeout(() => clearRun("run-slow"), SLOW_MS);
  try {
    const fresh = await fetchPage({ method: "POST", body: new FormData(form) });
    (fresh.querySelector("[data-run]") ? showRun : showPage)(fresh);
  } catch {
    clearRun("run-failed");
  } finally {
    clearTimeout(slow);
    form.ariaBusy = null;
  }
}

function follow() {
  inTurn(async () => {
    if (document.hidden || !page.dataset.revision) return;
    const response = await fetch(page.dataset.changes ?? "", { signal: AbortSignal.timeout(POLL_MS) });
    const revision = response.ok && (await response.text());
    if (revision && revision !== page.dataset.revision) showPage(await fetchPage());
  });
}

page.addEventListener("submit", (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement && form.matches("[data-run]"))) return;
  event.preventDefault();
  form.ariaBusy = "true";
  inTurn(() => run(form));
});
page.addEventListener("ai:unsent", ({ target }) => {
  if (target instanceof Element && target.matches("[data-run]")) clearRun();
});

document.addEventListener("ai:changed", follow);
document.addEventListener("visibilitychange", follow);
tabs.addEventListener("message", follow);
tabs.postMessage("opened"); // Each change on these pages ends by opening one.
setInterval(follow, POLL_MS);
