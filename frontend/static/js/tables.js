// Names stay on one line until they would push a table's columns out of view. Then the longest
// wrap first. CSS alone cannot tell a long name from a short one, and would break both.
const LENGTHS = [60, 40, 25];

function fitTables() {
  for (const frame of document.querySelectorAll(".table-scroll")) {
    for (const length of LENGTHS) {
      if (frame.scrollWidth <= frame.clientWidth) break;
      for (const cell of frame.querySelectorAll("th, td")) {
        if (hasTextOver(length, cell)) cell.classList.add("long");
      }
    }
  }
}

function hasTextOver(length, node) {
  if (node instanceof Text) return node.data.trim().length > length;
  return [...node.childNodes].some((child) => hasTextOver(length, child));
}

fitTables();
addEventListener("resize", fitTables);
document.addEventListener("live:updated", fitTables);
document.addEventListener("toggle", fitTables, { capture: true });
