// Only the browser knows the pages' address for sure: a proxy may hide its scheme and its host from the service.
for (const link of document.querySelectorAll("[data-path]")) link.textContent = location.origin + link.dataset.path;

// A form sends the researcher back to its page, which then opens where it was left, with the same button in focus.
const KEY = "wocbots-desk";

addEventListener("submit", (event) => {
  if (event.defaultPrevented || !event.target.elements.stamp) return;
  const place = { path: location.pathname, top: scrollY, button: event.submitter?.id };
  sessionStorage.setItem(KEY, JSON.stringify(place));
});

// The second click of a double click may land on the next page, where Resume has taken the place of Pause.
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form button")) event.preventDefault();
});

const notice = document.getElementById("notice");
const left = JSON.parse(sessionStorage.getItem(KEY));
sessionStorage.removeItem(KEY);
if (left && document.referrer.split("?")[0].endsWith("/login")) {
  document.getElementById("unsent").hidden = false;
} else if (notice) {
  notice.focus();
} else if (left?.path === location.pathname) {
  scrollTo(0, left.top);
  document.getElementById(left.button)?.focus({ preventScroll: true });
}
