// The page's live fragments: applies the server's edits without moving what the user points at.
import { adopt, morphChildren } from "./morph.js";
import { guardTyping } from "./typing.js";

const HOLD_MS = 4000; // how long after the pointer stops a list under it keeps its order

const lines = new Map(); // name -> the fragment as the server last sent it
const held = new Set(); // names of fragments with a list that is waiting to be put in order
let pointedAt = null;
let pointerRests;

export function adoptFragments() {
  document.querySelectorAll("[data-live]").forEach(adopt);
}

// Each edit is a line of text, or a [start, end] run of the previous version's lines.
export function applyEdits(fragments) {
  for (const [name, edits] of Object.entries(fragments)) {
    const old = lines.get(name);
    lines.set(name, edits.flatMap((edit) => (Array.isArray(edit) ? old.slice(...edit) : edit)));
  }
  show(Object.keys(fragments));
}

function show(names) {
  if (!names.length) return;
  const anchor = [...document.querySelectorAll("[data-live] :hover")].at(-1);
  const top = anchor?.getBoundingClientRect().top;
  names.forEach(showFragment);
  if (anchor?.isConnected) {
    scrollBy({ top: anchor.getBoundingClientRect().top - top, behavior: "instant" });
  }
  document.dispatchEvent(new CustomEvent("live:updated", { detail: { names } }));
}

function showFragment(name) {
  held.delete(name);
  const fragment = document.getElementById(`live-${name}`);
  if (!fragment) return;
  const template = document.createElement("template");
  template.innerHTML = lines.get(name).join("\n");
  const keepTyping = guardTyping(fragment);
  morphChildren(fragment, template.content, (list) => list.contains(pointedAt) && held.add(name));
  keepTyping();
  window.htmx?.process(fragment);
}

function point(target) {
  const list = pointedAt?.closest("tbody, ul, ol");
  pointedAt = target;
  if (!list?.contains(target)) show([...held]);
}

document.addEventListener("pointermove", ({ target }) => {
  point(target);
  clearTimeout(pointerRests);
  pointerRests = setTimeout(point, HOLD_MS, null);
});
