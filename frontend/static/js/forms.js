// Brings back what was typed into a versioned form when Back loads its page afresh. The browser
// is told not to: it restores radio buttons by position, and whatever the record's version now is.
const form = document.querySelector("form:has([name=opened])");
const FIELDS = "textarea, select, input:not([type=hidden], [type=password], [type=search], [type=file])";

function remember() {
  const fields = [...form.querySelectorAll(FIELDS)].filter((field) => field.type !== "radio" || field.checked);
  const typed = Object.fromEntries(fields.map(({ name, value }) => [name, value]));
  const edited = fields.filter((field) => field.type !== "radio" && field.value !== (field.defaultValue ?? field.value));
  history.replaceState({ version: form.elements.version.value, typed, unsent: edited.map(({ name }) => name) }, "");
}

function restore(typed) {
  for (const field of form.querySelectorAll(FIELDS)) {
    if (!(field.name in typed)) continue;
    if (field.type !== "radio") field.value = typed[field.name];
    else if (field.value === typed[field.name]) field.checked = true;
  }
  // For the parts of the page that follow the choices.
  const announce = (radio) => radio.dispatchEvent(new Event("change", { bubbles: true }));
  addEventListener("load", () => form.querySelectorAll("input:checked").forEach(announce));
}

if (form) {
  const cameBack = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
  const { version, typed, unsent = [] } = (cameBack && history.state) || {};
  // Over someone else's save, only text that was typed and never sent comes back.
  if (version === form.elements.version.value) restore(typed);
  else if (unsent.length) restore(Object.fromEntries(unsent.map((name) => [name, typed[name]])));
  form.addEventListener("submit", () => {
    form.removeEventListener("focusout", remember);
    history.replaceState({ ...history.state, unsent: [] }, "");
  });
  form.addEventListener("change", remember);
  form.addEventListener("focusout", remember);
}

// A double click would send a form twice, and show only the second answer.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form[method=post] button")) event.preventDefault();
});
