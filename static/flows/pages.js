// Runs a flow without a reload, and shows the assistant's changes. The flow pages also work without this script.
const page = document.getElementById("flow-page");
let lastRequest = 0;

/** The page as the server has it now, or null if a later request has overtaken this one. */
async function fetchPage(options) {
  const request = ++lastRequest;
  const response = await fetch(location.href, options);
  const html = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = html.getElementById("flow-page");
  if (!fresh) throw new Error(`The site answered ${response.status} with another page.`);
  return request === lastRequest ? fresh : null;
}

const byId = (root, id) => root.querySelector(`#${CSS.escape(id)}`);

function showRun(fresh) {
  for (const part of page.querySelectorAll("[data-shows-run]")) {
    const { scrollLeft } = part;
    part.replaceChildren(...byId(fresh, part.id).childNodes);
    part.scrollLeft = scrollLeft;
  }
  for (const field of page.querySelectorAll("[data-run] [id]:is(input, textarea)")) {
    for (const name of ["aria-invalid", "aria-describedby"]) {
      const value = byId(fresh, field.id).getAttribute(name);
      if (value) field.setAttribute(name, value);
      else field.removeAttribute(name);
    }
  }
}

function showPage(fresh) {
  // Keep what the user typed, for the inputs that still exist.
  for (const field of page.querySelectorAll("[data-run] [id]:is(input, textarea)")) {
    const twin = byId(fresh, field.id);
    const edited = field.value !== field.defaultValue || field.checked !== field.defaultChecked;
    if (twin?.type === field.type && edited) {
      if (field.type === "checkbox") twin.checked = field.checked;
      else twin.value = field.value;
    }
  }
  for (const open of page.querySelectorAll("details[id][open]")) byId(fresh, open.id)?.setAttribute("open", "");
  const focused = page.contains(document.activeElement) && document.activeElement.id;
  document.title = fresh.ownerDocument.title;
  page.replaceChildren(...fresh.childNodes);
  if (focused) byId(page, focused)?.focus();
}

page.addEventListener("submit", async (event) => {
  if (!event.target.matches("[data-run]")) return;
  event.preventDefault();
  const offline = page.querySelector("[data-offline]");
  offline.hidden = true;
  event.target.ariaBusy = "true";
  try {
    const fresh = await fetchPage({ method: "POST", body: new URLSearchParams(new FormData(event.target)) });
    if (fresh) (fresh.querySelector("[data-run]") ? showRun : showPage)(fresh);
  } catch {
    offline.hidden = false;
  } finally {
    event.target.ariaBusy = null;
  }
});

page.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  const source = byId(page, target.dataset.copy);
  try {
    await navigator.clipboard.writeText(source.textContent);
  } catch {
    getSelection().selectAllChildren(source); // A site on plain HTTP has no clipboard.
    return;
  }
  target.dataset.label ??= target.textContent;
  target.textContent = target.dataset.done;
  setTimeout(() => (target.textContent = target.dataset.label), 1500);
});

document.addEventListener("ai:changed", async () => {
  const fresh = await fetchPage().catch(() => location.reload());
  if (fresh) showPage(fresh);
});
