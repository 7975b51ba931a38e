// Keeps an admin page true after the assistant has changed something.

const panel = document.querySelector("ai-panel");
let isStale = false;
let isEdited = false;

function follow() {
  // On a phone a reload would close the panel, and the page behind it cannot be seen anyway.
  const isCovered = panel.hasAttribute("open") && matchMedia("(width < 48em)").matches;
  if (!isStale || isCovered || panel.hasAttribute("busy")) return;
  if (!isEdited) return location.replace(location.href.split("#")[0]);
  const warning = document.getElementById("ai-stale-page");
  if (warning instanceof HTMLTemplateElement) document.getElementById("content")?.before(warning.content);
}

if (panel) {
  // A form that came back with errors holds what the user typed, too.
  isEdited = Boolean(document.querySelector(".errornote"));
  document.addEventListener("input", ({ target }) => {
    isEdited ||= target instanceof Element && Boolean(target.closest("form[method=post i]"));
  });
  document.addEventListener("ai:changed", () => {
    isStale = true;
    setTimeout(follow, 300); // An undo of many changes reports them one after another.
  });
  new MutationObserver(follow).observe(panel, { attributeFilter: ["busy", "open"] });
}
