// Live refresh. The new page is morphed into the old, so focus, selection and whatever was typed all stay.

Idiomorph.defaults.callbacks.beforeAttributeUpdated = (name, element) => {
  const isTyped = name === "value" && element.matches("input:not([type=hidden], [type=checkbox], [type=radio]), textarea");
  return !(isTyped || ["checked", "selected", "open"].includes(name));
};

const refresher = document.getElementById("refresher");
const isRefresh = (event) => event.detail.requestConfig?.elt === refresher;

function interrupt(id) {
  document.body.classList.toggle("stale", id !== null);
  for (const notice of document.querySelectorAll(".interruption")) notice.hidden = notice.id !== id;
}

document.addEventListener("htmx:beforeRequest", (event) => {
  if (isRefresh(event) && document.hidden) event.preventDefault();
});

// What someone is being asked to confirm must not change under them.
document.addEventListener("htmx:beforeSwap", (event) => {
  const isDeciding = document.querySelector("dialog[open], form[aria-busy]");
  if (isRefresh(event) && (isDeciding || event.detail.xhr.status !== 200)) event.detail.shouldSwap = false;
});

document.addEventListener("htmx:afterRequest", (event) => {
  const { status } = event.detail.xhr;
  const wasAnswered = isRefresh(event) ? status === 200 : event.detail.successful;
  if (wasAnswered) interrupt(null);
  else if (status === 401) interrupt("session-ended");
  else if (isRefresh(event) || status > 0) interrupt("connection-lost");
});
document.addEventListener("htmx:sendError", () => interrupt("connection-lost"));

document.addEventListener("visibilitychange", () => {
  if (refresher && !document.hidden) htmx.trigger(refresher, "refresh");
});
