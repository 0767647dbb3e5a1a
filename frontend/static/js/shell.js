// Search keys, menus, filter bars, copy buttons and confirmations. Listeners are on the document,
// as parts of a page are replaced while it is open.
const search = document.querySelector(".search");

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!menu.contains(except)) menu.open = false;
  }
}

function moveThroughSuggestions(step) {
  const stops = [...search.querySelectorAll("input[type=search], a")];
  stops.at((stops.indexOf(document.activeElement) + step) % stops.length).focus();
}

async function copy(button) {
  const code = button.closest(".code").querySelector("code");
  // Browsers offer the clipboard only over HTTPS and on localhost.
  if (!navigator.clipboard) return getSelection().selectAllChildren(code);
  await navigator.clipboard.writeText(code.textContent);
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.elements.q.focus();
    search.elements.q.select();
  } else if (step && search?.contains(event.target)) {
    event.preventDefault();
    moveThroughSuggestions(step);
  } else if (event.key === "Escape") {
    event.target.closest(".menu[open]")?.querySelector("summary").focus();
    closeMenus(null);
    if (search?.contains(event.target)) event.target.blur();
  }
});

document.addEventListener("click", (event) => {
  closeMenus(event.target);
  if (event.target.matches("[data-copy]")) copy(event.target);
});

// Safari gives a clicked link no focus, which would close the suggestions under the pointer.
search?.querySelector(".suggestions").addEventListener("mousedown", (event) => event.preventDefault());

// Arrow keys change a closed select at every step, so only a pointer's choice applies at once.
let byPointer = true;
document.addEventListener("pointerdown", () => (byPointer = true));
document.addEventListener("keydown", () => (byPointer = false));
document.addEventListener("change", ({ target }) => {
  if (byPointer && target.matches(".filters :is(select, [type=checkbox])")) target.form.requestSubmit();
});

document.addEventListener("formdata", ({ target, formData }) => {
  if (!target.matches(".filters")) return;
  for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
}, true);

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
