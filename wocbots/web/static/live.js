// Keeps each element with an id and `data-live` up to date, and asks before a form with `data-confirm` is sent.
const EVERY_MS = 2000;
const banner = document.getElementById("offline");
const LOST = banner.textContent;
const shown = new Map([...document.querySelectorAll("[data-live]")].map((each) => [each.id, each.innerHTML]));

/** Shows the page as it is now, even if that is a refusal. Gives the service's reason, if it can't make the page. */
async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(5 * EVERY_MS) });
  if (response.redirected) return location.assign(response.url);
  if (response.headers.get("content-type")?.includes("json")) return (await response.json()).error ?? LOST;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const parts = [...page.querySelectorAll("[data-live]")].filter((each) => document.getElementById(each.id));
  for (const fresh of parts) replace(document.getElementById(fresh.id), fresh);
  if (!response.ok && !parts.length) return LOST; // a proxy's own error page
}

function replace(old, fresh) {
  if (shown.get(fresh.id) === fresh.innerHTML || old.querySelector(":active")) return;
  shown.set(fresh.id, fresh.innerHTML);
  const focused = old.contains(document.activeElement) && document.activeElement.id;
  const opened = [...old.querySelectorAll("details[open][id]")].map((each) => each.id);
  const scrolled = [...old.querySelectorAll(".table")].map((each) => each.scrollLeft);
  old.replaceChildren(...fresh.childNodes);
  old.querySelectorAll(".table").forEach((each, index) => (each.scrollLeft = scrolled[index] ?? 0));
  for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

async function keepFresh() {
  const trouble = await refresh().catch(() => LOST);
  if (trouble && trouble !== banner.textContent) banner.textContent = trouble;
  banner.hidden = !trouble;
  setTimeout(keepFresh, EVERY_MS);
}

if (shown.size) setTimeout(keepFresh, EVERY_MS);

addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
