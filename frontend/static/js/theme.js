// Loaded before the first paint, so that a chosen theme never flashes the other.
{
  const root = document.documentElement;
  if (localStorage.theme) root.dataset.theme = localStorage.theme;

  document.addEventListener("click", (event) => {
    if (!event.target.closest("[data-switch-theme]")) return;
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
    if (root.dataset.theme !== system) {
      localStorage.theme = root.dataset.theme;
    } else {
      localStorage.removeItem("theme");
      delete root.dataset.theme;
    }
  });
}
