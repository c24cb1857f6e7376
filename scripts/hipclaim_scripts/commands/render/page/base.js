// The page's data, and the pieces that every view is made of. Names only ever become text nodes.

const CLAIMS = ["no claim", "claimed", "expected rejection"];
const BROKEN = "claimed, failed";
const FAILED_DECLINE = "declined, failed"; // On the emulator, of a case claimed for its GPU.
// The mark and tone of each state, in the order shown. Any other is a failure, and comes first.
const LOOKS = new Map([
  ["not run", ["!", "doubt"]],
  ["stale", ["↻", "doubt"]],
  ["weakened", ["△", "doubt"]],
  ["verified", ["✓", "good"]],
  ["builds", ["◇", "builds"]],
  ["declined", ["○", ""]],
  ["skipped", ["»", ""]],
  ["rejected", ["⊘", ""]],
  ["no result", ["?", ""]],
]);
const FAILURE = ["✕", "bad"];

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const hasReports = data.reports.length > 0;
const cases = data.cases.map(([prefix, name, traits], at) => ({
  at,
  prefix: data.prefixes[prefix],
  name,
  traits: data.traits[traits],
}));
for (const lane of data.lanes) lane.layers = lane.layers.map(unpacked);
for (const report of data.reports) report.layer &&= unpacked(report.layer);

// For each case, a position in data.readings or -1, and a share of the bound or null.
function unpacked({ palette, codes, bounds }) {
  const width = codes.length / cases.length;
  const readings = new Int32Array(cases.length);
  for (let at = 0; at < readings.length; at++) {
    readings[at] = palette[Number.parseInt(codes.slice(at * width, (at + 1) * width), 16)];
  }
  let shares;
  return {
    readings,
    get bounds() {
      return (shares ??= bounds.split(",").map((share) => (share ? Number(share) : null)));
    },
  };
}

const distinct = (values) => [...new Set(values)].sort();

function remembered(compute) {
  const known = new Map();
  return (key) => known.get(key) ?? known.set(key, compute(key)).get(key);
}

function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.flat(2).filter(Boolean));
  return made;
}

const number = new Intl.NumberFormat("en").format;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const small = (...children) => element("small", {}, ...children);
const cell = (...children) => element("td", {}, ...children);
const increment = (counts, key) => counts.set(key, (counts.get(key) ?? 0) + 1);
const ORDER = [...LOOKS.keys()];
const rank = (state) => (state === BROKEN ? -2 : ORDER.indexOf(state));
const inOrder = (counts) => [...counts].sort(([a], [b]) => rank(a) - rank(b));

function badge(state, text = state, [mark, tone] = LOOKS.get(state) ?? FAILURE) {
  const symbol = element("span", { "aria-hidden": true }, `${mark} `);
  return element("span", { class: `state ${tone}` }, symbol, text);
}

function when({ started }) {
  const date = new Date(/(Z|[+-]\d\d:?\d\d)$/.test(started) ? started : `${started}Z`);
  if (Number.isNaN(date.getTime())) return started || "time unknown";
  return `${date.toISOString().slice(0, 16).replace("T", " ")} UTC`;
}
