// The two sides of a comparison, as the address gives them and as a reader picks them.
// `a` and `b` are each an engine, a target and perhaps one report. `by` is claims or results.

const SIDE_KEYS = ["a", "b"];
const OPEN_KEYS = ["group", "rows", "pair"]; // What is unfolded in a comparison.

// A report goes by its time and file, so that its address outlasts the arrival of newer ones.
const reportNames = new Map();
for (const report of data.reports) {
  const taken = reportsOfLane(report.engine, report.target).map((each) => reportNames.get(each));
  const plain = `${when(report)}, ${report.file}`;
  let name = plain;
  for (let copy = 2; taken.includes(name); copy++) name = `${plain} (${copy})`;
  reportNames.set(report, name);
}

function reportsOfLane(engine, target) {
  return data.reports.filter((report) => report.engine === engine && report.target === target);
}

function isSide([engine, target, name, ...rest]) {
  const names = reportsOfLane(engine, target).map((report) => reportNames.get(report));
  const isLane = choices.engine.includes(engine) && choices.target.includes(target);
  return isLane && !rest.length && (name === undefined || names.includes(name));
}

const isComparing = () => SIDE_KEYS.every((key) => view.has(key));

function basisOfComparison() {
  const hasResults = (key) => reportsOfLane(...view.getAll(key)).length > 0;
  return view.get("by") ?? (SIDE_KEYS.every(hasResults) ? "results" : "claims");
}

function sideAt(key) {
  const [engine, target, name] = view.getAll(key);
  const [lane, all] = [laneOf(engine, target), reportsOfLane(engine, target)];
  const side = { key, letter: key.toUpperCase(), engine, target, lane, all, reports: [] };
  if (basisOfComparison() === "claims") return side;
  const report = all.find((each) => reportNames.get(each) === name);
  // A lane's only report has no layer of its own: it is the lane's.
  const layer = report?.layer ?? lane.layers[0] ?? { readings: [], bounds: [] };
  return { ...side, name, layer, reports: report ? [report] : all };
}

// The cases that pass the filters. A search reads the reasons of these two sides, and of no other.
function foundOnSides(sides) {
  const find = search(view.get("q"), passing());
  const found = sides.map(({ lane, layer }) => find(layer ? { ...lane, layers: [layer] } : lane));
  return found[0] === found[1] ? found[0] : [...new Set(found.flat())];
}

// What Compare opens with: the lane in view that has most to say, and the one most like it.
function firstSides() {
  const isWanted = (lane, name) => lane[name] === view.get(name);
  const reportsOf = ({ engine, target }) => reportsOfLane(engine, target);
  const most = (lanes, ...tests) => {
    const score = (lane) => tests.reduce((sum, test) => 2 * sum + Number(test(lane)), 0);
    return lanes.toSorted((one, other) => score(other) - score(one))[0];
  };
  const others = (lane) => data.lanes.filter((other) => other !== lane);
  const hasResults = (lane) => reportsOf(lane).length > 0;
  const hasRun = (lane) => reportsOf(lane).some((report) => !report.offline);
  const a = most(
    data.lanes,
    (lane) => isWanted(lane, "engine"),
    (lane) => isWanted(lane, "target"),
    hasRun,
    hasResults,
    (lane) => reportsOf(lane).length > 1,
    (lane) => others(lane).some((other) => other.target === lane.target && hasRun(other)),
  );
  const [newest, older] = reportsOf(a).map((each) => [a.engine, a.target, reportNames.get(each)]);
  if (older) return { a: older, b: newest };
  const b = most(
    others(a),
    (lane) => isWanted(lane, "engine") || isWanted(lane, "target"),
    (lane) => hasResults(lane) === hasResults(a) && hasRun(lane) === hasRun(a),
    (lane) => lane.target === a.target,
    (lane) => lane.engine === a.engine,
  );
  return { a: [a.engine, a.target], b: [(b ?? a).engine, (b ?? a).target] };
}

const folded = () => Object.fromEntries(OPEN_KEYS.map((key) => [key, ""]));

function labelledSelect(id, text, onchange) {
  const select = element("select", { id });
  select.onchange = onchange;
  return element("div", {}, element("label", { for: id }, text), select);
}

function sidePicker(key) {
  const valueOf = (part) => byId(`${key}-${part}`).value;
  // `by` is pinned, or a side with no report would turn a comparison of results into one of claims.
  const pick = (...parts) => () =>
    go({ ...folded(), [key]: parts.map(valueOf).filter(Boolean), by: basisOfComparison() });
  return element(
    "fieldset",
    {},
    element("legend", {}, key.toUpperCase()),
    labelledSelect(`${key}-engine`, "Engine", pick("engine", "target")),
    labelledSelect(`${key}-target`, "Target", pick("engine", "target")),
    labelledSelect(`${key}-report`, "Report", pick("engine", "target", "report")),
  );
}

function sidePickers() {
  const swap = element("button", { id: "swap", type: "button" }, "Swap A and B");
  swap.onclick = () => go({ ...folded(), a: view.getAll("b"), b: view.getAll("a") });
  const by = labelledSelect("by", "Compare by", () => go({ ...folded(), by: byId("by").value }));
  const tools = element("div", {}, by, swap);
  return element("form", { id: "sides", "aria-label": "Sides" }, SIDE_KEYS.map(sidePicker), tools);
}

function drawSidePickers(sides) {
  const fill = (id, options, value) => {
    byId(id).replaceChildren(...options.map(([each, text = each]) => new Option(text, each)));
    byId(id).value = value;
  };
  for (const { key, engine, target, name, layer, all } of sides) {
    const isEmpty = (each) => !data.lanes.includes(laneOf(engine, each));
    const targets = choices.target.map((each) => [each, isEmpty(each) ? `${each} (empty)` : each]);
    const reports = all.map((report) => [reportNames.get(report)]);
    fill(`${key}-engine`, choices.engine.map((each) => [each]), engine);
    fill(`${key}-target`, targets, target);
    fill(`${key}-report`, [["", "Latest of each case"], ...reports], name ?? "");
    byId(`${key}-report`).parentElement.hidden = !layer || all.length < 2;
  }
  fill("by", [["results", "Results"], ["claims", "Claims"]], basisOfComparison());
  byId("by").parentElement.hidden = !hasReports;
}

for (const key of SIDE_KEYS) {
  const hasOther = () => new URLSearchParams(location.hash.slice(1)).has(key === "a" ? "b" : "a");
  addressKeys.set(key, (_, values) => isSide(values) && hasOther());
}
addressKeys.set("by", (by) => by === "claims" || (by === "results" && hasReports));
