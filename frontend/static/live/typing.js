// Keeps text that is being typed when an update takes its field away.

const rescued = new Map(); // a field's id -> the notice that holds it

export function typedIn(root) {
  const fields = [...root.querySelectorAll("textarea, input[type=text]")];
  return fields.filter((field) => field.value !== field.defaultValue);
}

// Call it before changing the fragment, and what it returns afterwards.
export function guardTyping(fragment) {
  const typed = typedIn(fragment).map((field) => [field, field === document.activeElement]);
  return () => {
    for (const [field, focused] of typed) if (!field.isConnected) rescue(field, fragment, focused);
    for (const [id, notice] of rescued) giveBack(id, notice);
  };
}

function rescue(field, fragment, focused) {
  const notice = document.getElementById("rescued-text").content.firstElementChild.cloneNode(true);
  rescued.set(field.id, notice);
  field.removeAttribute("id");
  notice.querySelector("label").append(field);
  fragment.after(notice);
  if (focused) field.focus();
}

function giveBack(id, notice) {
  const field = document.getElementById(id);
  if (!field) return;
  field.value = notice.querySelector("textarea, input").value;
  if (notice.contains(document.activeElement)) field.focus();
  notice.remove();
  rescued.delete(id);
}
