// Brings part of the page up to date in place. Only what the server changed since its last
// version is touched, so open disclosures, typed text, and whatever scripts added all stay.

const served = new WeakMap(); // element -> its attributes, as the server last sent them
const ROW_HOLDERS = "tbody, ul, ol";

export function adopt(node) {
  if (node instanceof Element) served.set(node, attributesOf(node));
  node.childNodes.forEach(adopt);
}

// `holds(list)` says whether a list's rows must stay where they are for now.
export function morphChildren(parent, next, holds) {
  const spare = new Map();
  for (const node of [...parent.childNodes].reverse()) {
    if (node instanceof Element && !served.has(node)) continue;
    const key = keyOf(node);
    if (!spare.has(key)) spare.set(key, []);
    spare.get(key).push(node);
  }
  const wanted = [...next.childNodes].map((fresh) => {
    const node = spare.get(keyOf(fresh))?.pop();
    if (node) morph(node, fresh, holds);
    else adopt(fresh);
    return node ?? fresh;
  });
  const gone = [...spare.values()].flat();
  if (parent.matches(ROW_HOLDERS) && holds(parent)) {
    for (const node of gone) node.toggleAttribute?.("data-gone", true);
    parent.append(...wanted.filter((node) => node.parentNode !== parent));
  } else {
    for (const node of gone) node.remove();
    arrange(parent, wanted);
  }
}

function morph(node, fresh, holds) {
  if (!(node instanceof Element)) {
    if (node.data !== fresh.data) node.data = fresh.data;
    return;
  }
  const before = served.get(node);
  const after = attributesOf(fresh);
  for (const name of new Set([...before.keys(), ...after.keys()])) {
    if (before.get(name) === after.get(name)) continue;
    if (name === "class") {
      node.classList.remove(...words(before.get(name)));
      node.classList.add(...words(after.get(name)));
    } else if (after.has(name)) node.setAttribute(name, after.get(name));
    else node.removeAttribute(name);
  }
  served.set(node, after);
  node.removeAttribute("data-gone");
  if (!node.hasAttribute("data-keep")) morphChildren(node, fresh, holds);
}

// Moving a node takes its focus and selection away, so those that have either stay put and the
// others move around them.
function arrange(parent, wanted) {
  let cursor = parent.firstChild;
  for (const node of wanted) {
    if (node === cursor || (cursor && shouldStay(node, cursor))) cursor = node.nextSibling;
    else parent.insertBefore(node, cursor);
  }
}

function shouldStay(node, cursor) {
  if (node.parentNode !== cursor.parentNode) return false;
  if (!(cursor instanceof Element) && node === cursor.nextElementSibling) return true;
  const inUse = node.contains(document.activeElement) || node.contains(getSelection().anchorNode);
  return inUse && cursor.compareDocumentPosition(node) & Node.DOCUMENT_POSITION_FOLLOWING;
}

function keyOf(node) {
  return `${node.nodeName} ${node.getAttribute?.("id") ?? node.dataset?.key ?? ""}`;
}

function attributesOf(node) {
  return new Map([...node.attributes].map(({ name, value }) => [name, value]));
}

function words(text = "") {
  return text.split(/\s+/).filter(Boolean);
}
