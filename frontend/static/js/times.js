// Keeps "5 min ago" true between updates. The wording is that of frontend/wording.py.
const UNITS = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];
// Ages follow the server's clock, as the browser's may be wrong.
const skew = Date.now() - Date.parse(document.body.dataset.now);

function relative(seconds) {
  const length = Math.abs(seconds);
  if (length < 5) return "just now";
  const [size, unit] = UNITS.find(([size]) => length >= size);
  const span = `${Math.floor(length / size)} ${unit}`;
  return seconds > 0 ? `${span} ago` : `in ${span}`;
}

function refresh() {
  for (const time of document.querySelectorAll("time[data-relative]")) {
    time.textContent = relative((Date.now() - skew - Date.parse(time.dateTime)) / 1000);
  }
}

setInterval(refresh, 5000);
