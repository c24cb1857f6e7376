// The filters and the search, and the cases and lanes that pass them.

const OF_CASES = { op: "ops", type: "types", layout: "layouts", rank: "ranks" };
const FILTERS = ["op", "engine", "target", "type", "layout", "rank"];
const NO_LAYOUT = "no layout";
const offered = (name) => distinct(data.traits.flatMap((traits) => traits[OF_CASES[name]]));
const choices = {
  op: offered("op"),
  engine: distinct(data.lanes.map((lane) => lane.engine)),
  target: data.targets.map((target) => target.name),
  type: offered("type"),
  layout: offered("layout").sort((a, b) => (a === NO_LAYOUT) - (b === NO_LAYOUT)),
  rank: offered("rank").sort((a, b) => a - b),
};

let selected; // The cases that pass. A new array only when the filters change.
let shownLanes; // A lane for each engine and target that pass, with or without claims.
let foundIn; // From a lane to the cases that pass there: a search also reads the lane's reasons.

const chosen = (name) => (view.get(name) ? [view.get(name)] : choices[name]);
const withOp = (op, listed = selected) =>
  op ? listed.filter(({ traits }) => traits.ops.includes(op)) : listed;

// Of a real GPU, "no claims" is the true answer, even if the suite never names it.
function isChoice(name, value) {
  const { architectures, platforms } = data.vocabulary;
  const isOf = ({ arch }) => platforms.some((platform) => value === `${arch} ${platform}`);
  return choices[name].includes(value) || (name === "target" && architectures.some(isOf));
}

// For a value that is unknown: the choice with that alias, or the one that it starts or ends with.
function choiceMeant(name, value) {
  if (!FILTERS.includes(name)) return undefined;
  const word = value.toLowerCase();
  const op = data.vocabulary.ops.find(([, alias]) => alias === word)?.[0];
  const meant = (TYPE_NAMED.get(word) ?? op ?? word).toLowerCase();
  const longestFirst = [...choices[name]].sort((a, b) => b.length - a.length);
  const first = (test) => longestFirst.find((choice) => test(choice.toLowerCase()));
  return (
    first((choice) => choice === meant) ??
    first((choice) => meant.startsWith(choice)) ??
    first((choice) => choice.startsWith(meant) || choice.endsWith(meant))
  );
}

function passing(changed = {}) {
  const wanted = Object.entries(OF_CASES)
    .map(([name, trait]) => [trait, changed[name] ?? view.get(name)])
    .filter(([, value]) => value);
  return cases.filter(({ traits }) => wanted.every(([key, value]) => traits[key].includes(value)));
}

function foundInAny(find) {
  const isFound = new Uint8Array(cases.length);
  for (const listed of new Set([laneOf(), ...shownLanes].map(find))) {
    for (const { at } of listed) isFound[at] = 1;
  }
  return cases.filter(({ at }) => isFound[at]);
}

function select() {
  shownLanes = chosen("engine").flatMap((engine) => chosen("target").map((t) => laneOf(engine, t)));
  foundIn = remembered(search(view.get("q"), passing()));
  selected = foundInAny(foundIn);
}

function drawFilters() {
  for (const name of FILTERS) {
    const values = new Set([...choices[name], ...chosen(name)]);
    const options = [...values].map((value) => new Option(value, value));
    byId(name).replaceChildren(new Option("All", ""), ...options);
    byId(name).value = view.get(name) ?? "";
    byId(name).classList.toggle("set", view.has(name));
  }
  byId("clear").ariaDisabled = ![...FILTERS, "q"].some((name) => view.has(name));
}

function drawLeftOut() {
  const isNarrowed = view.has("layout") && view.get("layout") !== NO_LAYOUT;
  const left = isNarrowed ? foundInAny(search(view.get("q"), passing({ layout: NO_LAYOUT }))) : [];
  const counts = new Map();
  for (const { traits } of left) for (const op of traits.ops) increment(counts, op);
  const ops = distinct(counts.keys()).sort((a, b) => counts.get(b) - counts.get(a));
  const named = [...ops.slice(0, 4), ops.length > 4 && `${ops.length - 4} more`].filter(Boolean);
  byId("left-out").hidden = !left.length;
  byId("left-out-text").textContent =
    `This leaves out ${counted(left.length, "case")} with no layout (${named.join(", ")}).`;
}

for (const name of FILTERS) {
  addressKeys.set(name, (value) => isChoice(name, value));
  byId(name).onchange = () => go({ [name]: byId(name).value });
}
keepInAddress(byId("q"), "q");

let drawnFilters;
drawers.push(() => {
  // Left alone while only the drawer changes, so that the focus has a cell to return to.
  const filters = JSON.stringify([...FILTERS, "q", "empty"].map((name) => view.get(name)));
  if (filters === drawnFilters) return;
  drawnFilters = filters;
  select();
  drawFilters();
  drawLeftOut();
  drawMatrix();
  drawTotals();
  drawLanes(shownReports());
});
byId("filters").onsubmit = (event) => event.preventDefault();
byId("clear").onclick = () => clear([...FILTERS, "q"]);
byId("show-left-out").onclick = () => {
  go({ layout: NO_LAYOUT });
  byId("layout").focus();
};
