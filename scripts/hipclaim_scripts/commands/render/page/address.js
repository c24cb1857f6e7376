// The URL's fragment holds all that a reader can change, and the page is drawn from it alone.

// Each key of the address, with a test of its values: (first value, all values) => is it known?
const addressKeys = new Map();
// What to draw, in order, whenever the address changes.
const drawers = [];
let view; // The fragment, parsed.

function go(changes, record = "pushState") {
  const next = new URLSearchParams(view);
  for (const [key, value] of Object.entries(changes)) {
    next.delete(key);
    if (value) for (const each of [value].flat()) next.append(key, each);
  }
  history[record](null, "", `#${next}`);
  draw();
}

function draw() {
  view = new URLSearchParams(location.hash.slice(1));
  for (const drawPart of drawers) drawPart();
}

const clear = (keys) => go(Object.fromEntries(keys.map((key) => [key, ""])));
