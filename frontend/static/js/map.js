// Arrow keys move between the fleet map's tiles, or its groups, as they lie on the screen.
const STOPS = "a.tile, a.group";

function nearest(from, stops, downwards) {
  const here = from.getBoundingClientRect();
  const distance = (stop) => {
    const there = stop.getBoundingClientRect();
    const gap = downwards ? there.top - here.bottom : here.top - there.bottom;
    return gap < -1 ? Infinity : gap + Math.abs(there.left - here.left) / 2;
  };
  const [best] = stops.map((stop) => [distance(stop), stop]).sort((a, b) => a[0] - b[0]);
  return best[0] < Infinity ? best[1] : null;
}

document.addEventListener("keydown", (event) => {
  const { target } = event;
  if (!target.matches?.(STOPS) || event.altKey || event.ctrlKey || event.metaKey) return;
  const stops = [...target.closest(".fleet-map").querySelectorAll(STOPS)];
  const next = {
    ArrowLeft: () => stops[stops.indexOf(target) - 1],
    ArrowRight: () => stops[stops.indexOf(target) + 1],
    ArrowUp: () => nearest(target, stops, false),
    ArrowDown: () => nearest(target, stops, true),
    Home: () => stops[0],
    End: () => stops.at(-1),
  }[event.key]?.();
  if (!next) return;
  event.preventDefault();
  next.focus();
});
