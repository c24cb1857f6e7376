// The URL's fragment holds all that a reader can change, and the page is drawn from it alone.

// Each key of the address, with a test of its values: (first value, all values) => is it known?
const addressKeys = new Map();
// What to draw, in order, whenever the address changes.
const drawers = [];
let view; // The fragment, parsed, less what is unknown.

function go(changes, record) {
  const next = new URLSearchParams(view);
  for (const [key, value] of Object.entries(changes)) {
    next.delete(key);
    if (value) for (const each of [value].flat()) next.append(key, each);
  }
  history[record || "pushState"](null, "", `#${next}`);
  draw();
}

const clear = (keys) => go(Object.fromEntries(keys.map((key) => [key, ""])));
const quoted = (text) => `“${text}”`;

// A test of one argument is for a key that takes one value.
function faultOf(key, values) {
  const isKnown = addressKeys.get(key);
  if (!isKnown) return `Unknown key ${quoted(key)}`;
  const given = values.filter(Boolean).map(quoted).join(", ");
  if (isKnown.length < 2 && values.length > 1) return `More than one ${key} (${given})`;
  return given && !isKnown(values[0], values) && `Unknown ${key} ${given}`;
}

function faultNotice(fault, meant) {
  const hint = meant && ` Did you mean ${quoted(meant)}?`;
  return element("p", {}, badge("not run", fault), " in the address is ignored.", hint);
}

function draw() {
  view = new URLSearchParams(location.hash.slice(1));
  const faults = [];
  for (const key of new Set(view.keys())) {
    const values = view.getAll(key);
    const fault = faultOf(key, values);
    if (fault) faults.push(faultNotice(fault, values.length === 1 && choiceMeant(key, values[0])));
    if (fault || !values.some(Boolean)) view.delete(key);
  }
  byId("unknown").replaceChildren(...faults);
  byId("drawer-unknown").replaceChildren(...faults.map((fault) => fault.cloneNode(true)));
  for (const drawPart of drawers) drawPart();
}
