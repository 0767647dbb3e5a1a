// Selecting a pod lights up all that it holds. The choice is in the URL's fragment, so it can be
// shared and survives updates, while the server renders the same page for everyone.
const chosen = () => new URLSearchParams(location.hash.slice(1));
const podsOf = (element) => element.dataset.pod?.split(" ") ?? [];
const clusterOf = (element) => element.closest("[data-cluster]")?.dataset.cluster;

function light() {
  const { pod, cluster } = Object.fromEntries(chosen());
  let any = false;
  for (const element of document.querySelectorAll("[data-pod], .lit")) {
    const lit = podsOf(element).includes(pod) && (!cluster || cluster === clusterOf(element));
    element.classList.toggle("lit", lit);
    const button = element.matches("button") ? element : element.querySelector(":scope > button");
    button?.setAttribute("aria-pressed", lit);
    any ||= lit;
  }
  document.body.classList.toggle("selecting", any);
}

function select(element) {
  const url = new URL(location);
  const cluster = element && clusterOf(element);
  url.hash = element ? new URLSearchParams({ pod: podsOf(element)[0], ...(cluster && { cluster }) }) : "";
  history.replaceState(null, "", url);
  light();
}

document.addEventListener("click", ({ target }) => {
  const element = !target.closest("a") && target.closest("[data-pod]:not(tr)");
  if (element) select(element.matches(".lit") ? null : element);
});

document.addEventListener("keydown", ({ key }) => {
  if (key === "Escape" && chosen().has("pod")) select(null);
});

document.addEventListener("live:updated", light);
addEventListener("hashchange", light);
light();
