// Keeps the list of tokens true when one is made or revoked elsewhere.

import "../forms/copy.js";

const tabs = new BroadcastChannel("ai:tokens");

/** @type {(root: ParentNode) => string} */
const listed = (root) => [...root.querySelectorAll("li[data-token]")].map((row) => row.textContent).join();

/** @type {(fresh: Document, id: string) => void} */
const renew = (fresh, id) => document.getElementById(id)?.replaceWith(fresh.getElementById(id) ?? "");

async function follow() {
  if (document.hidden) return;
  const page = await fetch(location.href).then((response) => response.text(), String);
  const fresh = new DOMParser().parseFromString(page, "text/html");
  if (!fresh.getElementById("ai-token-list") || listed(fresh) === listed(document)) return;
  renew(fresh, "ai-token-list");
  const shown = document.querySelector("[data-shown-once]");
  if (shown && !document.querySelector(`li[data-token="${shown.getAttribute("data-token")}"]`)) {
    shown.remove();
    renew(fresh, "ai-mcp");
  }
}

document.addEventListener("visibilitychange", follow);
tabs.addEventListener("message", follow);
tabs.postMessage("opened"); // Making or revoking a token ends by opening this page.
