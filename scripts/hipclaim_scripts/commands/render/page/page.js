// Draws the page from its data and the URL's fragment. Names only ever become text nodes.

const PAGE_SIZE = 50;
const FILTERS = ["op", "engine", "target", "type", "layout"];
const DRAWER_KEYS = ["cell", "show", "find", "page"];
const CLAIMS = ["no claim", "claimed", "expected rejection"];
const BROKEN = "claimed, failed";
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
const distinct = (values) => [...new Set(values)].sort();
const choices = {
  op: distinct(data.traits.flatMap((traits) => traits.ops)),
  engine: distinct(data.lanes.map((lane) => lane.engine)),
  target: data.targets.map((target) => target.name),
  type: distinct(data.traits.flatMap((traits) => traits.types)),
  layout: distinct(data.traits.flatMap((traits) => traits.layouts)),
};

let view; // The fragment, parsed.
let drawnFilters;
let selected; // The cases that pass the filters.

// Small pieces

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

// What a lane says of cases

function laneOf(engine, target) {
  const found = data.lanes.find((lane) => lane.engine === engine && lane.target === target);
  return found ?? { claimed: "", layers: [] };
}

const isClaimed = (lane, at) => lane.claimed[at] === "1";
const withOp = (op) => (op ? selected.filter(({ traits }) => traits.ops.includes(op)) : selected);

function readingAt(layer, at) {
  const position = layer ? layer.readings[at] : -1;
  return position < 0 ? null : data.readings[position];
}

function stateOf(lane, at) {
  const reading = readingAt(lane.layers[0], at);
  if (!reading) return hasReports && isClaimed(lane, at) ? "no result" : "";
  return reading.caveat || (reading.failed && isClaimed(lane, at) ? BROKEN : reading.outcome);
}

function tally(lane, listed) {
  const states = new Map();
  let claimed = 0;
  let claimable = 0;
  for (const { at, traits } of listed) {
    if (!traits.rejection) claimable++;
    if (isClaimed(lane, at)) claimed++;
    const state = stateOf(lane, at);
    if (state) increment(states, state);
  }
  return { claimed, claimable, states };
}

// The matrix

function drawFilters() {
  for (const name of FILTERS) {
    const chosen = view.get(name);
    const values = new Set(chosen ? [...choices[name], chosen] : choices[name]);
    const options = [...values].map((value) => new Option(value, value));
    byId(name).replaceChildren(new Option("All", ""), ...options);
    byId(name).value = chosen ?? "";
    byId(name).classList.toggle("set", Boolean(chosen));
  }
  byId("clear").ariaDisabled = !FILTERS.some((name) => view.get(name));
}

function drawMatrix() {
  const shown = (name) => (view.get(name) ? [view.get(name)] : choices[name]);
  const allows = (name, values) => !view.get(name) || values.includes(view.get(name));
  selected = cases.filter(
    ({ traits }) =>
      allows("op", traits.ops) && allows("type", traits.types) && allows("layout", traits.layouts),
  );
  const [engines, targets] = [shown("engine"), shown("target")];
  const rows = shown("op").map((op) => [op, withOp(op)]).filter(([, listed]) => listed.length);
  const body = (engine) => {
    const row = (op, listed) =>
      element(
        "tr",
        op ? {} : { class: "engine" },
        element("th", { scope: op ? "row" : "rowgroup" }, op || [engine, small("All ops below")]),
        targets.map((target) => cell(matrixCell(engine, target, op, listed))),
      );
    return element("tbody", {}, row("", selected), rows.map((each) => row(...each)));
  };
  const corner = element("th", { scope: "col" }, small("Claimed cases"));
  const head = element("thead", {}, element("tr", {}, corner, targets.map(targetHeading)));
  byId("matrix").style.setProperty("--targets", targets.length);
  byId("matrix").replaceChildren(head, ...engines.map(body));
  byId("matrix").querySelector("button")?.setAttribute("tabindex", 0);

  const isEmpty = !selected.length || !engines.length || !targets.length;
  byId("matrix-frame").hidden = isEmpty;
  byId("empty").hidden = !isEmpty;
  byId("empty").textContent = selected.length
    ? "There are no claims yet. hipclaim harvest adds them from lane reports."
    : "No case matches.";
  drawTotals(engines.flatMap((engine) => targets.map((target) => laneOf(engine, target))));
  drawLanes(data.reports.filter((r) => engines.includes(r.engine) && targets.includes(r.target)));
}

function targetHeading(name) {
  const target = data.targets.find((each) => each.name === name);
  return element("th", { scope: "col" }, target ? [target.arch, small(target.about)] : name);
}

function matrixCell(engine, target, op, listed) {
  const { claimed, claimable, states } = tally(laneOf(engine, target), listed);
  const share = claimed
    ? [element("b", {}, number(claimed)), ` of ${number(claimable)}`]
    : "no claims";
  const counts = inOrder(states).map(([state, count]) => [state, `${number(count)} ${state}`]);
  const spoken = [
    claimed ? `${claimed} of ${claimable} claimed` : share,
    ...counts.map(([, text]) => text),
  ];
  const attributes = {
    tabindex: -1,
    class: states.has(BROKEN) ? "broken" : claimed ? "heat" : "unclaimed",
    style: `--share: ${claimed && claimed / claimable}`,
    "aria-haspopup": "dialog",
    "aria-label": `${op || "All ops"}, ${engine} on ${target}: ${spoken.join("; ")}`,
  };
  const badges = element("span", { class: "tally" }, counts.map((each) => badge(...each)));
  const button = element("button", attributes, share, badges);
  button.onclick = () => go({ cell: [engine, target, op] });
  return button;
}

function drawTotals(lanes) {
  const claimed = selected.filter(({ at }) => lanes.some((lane) => isClaimed(lane, at))).length;
  const broken = selected.filter(({ at }) => lanes.some((lane) => stateOf(lane, at) === BROKEN));
  const rejections = selected.filter(({ traits }) => traits.rejection).length;
  byId("totals").replaceChildren(
    `${counted(selected.length - rejections, "case")}, ${number(claimed)} of them claimed`,
    rejections ? `, and ${counted(rejections, "expected rejection")}. ` : ". ",
    broken.length ? badge(BROKEN, `${counted(broken.length, "claimed case")} failed`) : "",
  );
}

function drawLanes(reports) {
  const doubt = (text) => element("div", {}, badge("weakened", text));
  const row = (report) =>
    element(
      "tr",
      {},
      cell(report.target, small(report.engine)),
      cell(
        report.offline ? badge("builds", "offline: nothing ran") : report.device,
        small(report.compiler),
        report.weakened.length > 0 && [doubt("weakened"), small(report.weakened.join("; "))],
      ),
      cell(when(report)),
      cell(element("code", {}, report.commit.replace(/^([0-9a-f]{10})[0-9a-f]+/, "$1"))),
      cell(
        report.file,
        small(counted(report.rows, "row")),
        report.strays > 0 && doubt(`${number(report.strays)} not in this suite`),
        !report.finished && doubt("unfinished"),
      ),
    );
  byId("lanes-section").hidden = !reports.length;
  byId("lanes").replaceChildren(...reports.map(row));
}

function moveInMatrix(event) {
  const from = event.target.closest("td");
  if (!from || event.altKey || event.ctrlKey || event.metaKey) return;
  const [row, column] = [from.parentElement.rowIndex, from.cellIndex];
  const to = {
    ArrowLeft: [row, column - 1],
    ArrowRight: [row, column + 1],
    ArrowUp: [row - 1, column],
    ArrowDown: [row + 1, column],
    Home: [row, 1],
    End: [row, from.parentElement.cells.length - 1],
  }[event.key];
  if (!to) return;
  event.preventDefault();
  byId("matrix").rows[to[0]]?.cells[to[1]]?.querySelector("button")?.focus();
}

// One cell's cases

function drawDrawer() {
  const [engine, target, op] = view.getAll("cell");
  if (target === undefined) return byId("drawer").close();
  const [lane, listed] = [laneOf(engine, target), withOp(op)];
  const { claimed, claimable } = tally(lane, listed);
  const claims = claimed ? `${number(claimed)} of ${number(claimable)} claimed` : "no claims";
  byId("drawer-title").textContent = `${op || "All ops"}: ${engine} on ${target}`;
  const narrowed = [view.get("type"), view.get("layout"), !op && view.get("op")];
  byId("drawer-about").textContent = [claims, ...narrowed].filter(Boolean).join(" · ");
  if (document.activeElement !== byId("find")) byId("find").value = view.get("find") ?? "";

  const sought = (view.get("find") ?? "").trim().toLowerCase();
  const found = listed
    .filter(({ prefix, name }) => (prefix + name).toLowerCase().includes(sought))
    .map((each) => ({ ...each, state: stateOf(lane, each.at), groups: groupsOf(lane, each) }));
  const show = view.get("show") || "all";
  drawGroups(found, show);
  // What needs attention comes first: failures, doubts, and then what is not claimed.
  const urgency = (each) =>
    each.state && rank(each.state) < rank("verified")
      ? rank(each.state)
      : ORDER.length + CLAIMS.indexOf(claimOf(lane, each));
  const shown = found.filter(({ groups }) => groups.includes(show));
  drawCases(lane, shown.sort((a, b) => urgency(a) - urgency(b)));
  if (!byId("drawer").open) byId("drawer").showModal();
}

function claimOf(lane, { at, traits }) {
  return traits.rejection ? "expected rejection" : isClaimed(lane, at) ? "claimed" : "no claim";
}

function groupsOf(lane, each) {
  const state = stateOf(lane, each.at);
  const outcome = state === BROKEN && readingAt(lane.layers[0], each.at).outcome;
  return ["all", claimOf(lane, each), state, outcome].filter(Boolean);
}

function drawGroups(found, show) {
  const counts = new Map([["all", 0], [show, 0]]);
  for (const { groups } of found) for (const group of groups) increment(counts, group);
  const plain = ["all", ...CLAIMS].filter((group) => counts.has(group));
  const states = inOrder(counts).map(([group]) => group).filter((g) => !plain.includes(g));
  const hadFocus = byId("groups").contains(document.activeElement);
  const buttons = [...plain, ...states].map((group) => {
    const text = `${number(counts.get(group))} ${group === "all" ? "in all" : group}`;
    const label = plain.includes(group) ? text : badge(group, text);
    const button = element("button", { "aria-pressed": group === show }, label);
    button.onclick = () => go({ show: group, page: "" });
    return button;
  });
  byId("groups").replaceChildren(...buttons);
  if (hadFocus) byId("groups").querySelector("[aria-pressed=true]").focus();
}

function drawCases(lane, shown) {
  const pages = Math.max(1, Math.ceil(shown.length / PAGE_SIZE));
  const page = Math.min(pages, Math.max(1, Number.parseInt(view.get("page"), 10) || 1));
  const first = (page - 1) * PAGE_SIZE;
  const onPage = shown.slice(first, first + PAGE_SIZE);
  byId("cases").replaceChildren(...onPage.flatMap((each) => caseRows(lane, each)));
  byId("cases-frame").scrollTop = 0;
  byId("range").textContent = shown.length
    ? `${number(first + 1)}–${number(first + onPage.length)} of ${number(shown.length)}`
    : "No case matches.";
  for (const [id, to] of [["previous", page - 1], ["next", page + 1]]) {
    const exists = to >= 1 && to <= pages;
    byId(id).ariaDisabled = !exists; // A disabled button would drop the keyboard's focus.
    byId(id).onclick = () => exists && go({ page: String(to) });
  }
}

function caseRows(lane, each) {
  const { at, prefix, name, state } = each;
  const claim = claimOf(lane, each);
  const [leading, ...further] = lane.layers
    .filter((layer) => readingAt(layer, at))
    .map((layer) => outcomeCells(readingAt(layer, at), layer.bounds[at]));
  const row = element(
    "tr",
    { class: state === BROKEN ? "broken" : "" },
    cell(element("code", {}, element("span", { class: "quiet" }, prefix), element("wbr"), name)),
    cell(element(claim === "claimed" ? "b" : "span", {}, claim)),
    hasReports && (leading ?? [cell(badge("no result")), cell()]),
  );
  const furtherRow = (cells) => element("tr", { class: "further" }, cell(), cell(), cells);
  return [row, ...further.map(furtherRow)];
}

function outcomeCells({ report: position, outcome, caveat, failed, notes }, bound) {
  const report = data.reports[position];
  const [mark, tone] = failed ? FAILURE : (LOOKS.get(outcome) ?? FAILURE);
  const place = report.offline ? "offline" : report.device;
  const about = cell(
    caveat === "stale" && badge("stale"),
    report.weakened.length > 0 && badge("weakened"),
    badge(outcome, outcome, [mark, caveat ? "" : tone]),
    notes.map((note) => element("div", { class: "note" }, note)),
    small([when(report), place].filter(Boolean).join(" · ")),
  );
  if (bound === null) return [about, cell()];
  const meter = element("meter", { value: bound, high: 0.9, optimum: 0, "aria-hidden": true });
  return [about, cell(!caveat && !failed && meter, percentage(bound))];
}

function percentage(share) {
  if (share >= 1000) return `${share.toExponential(1)} times`;
  if (share > 0 && share < 0.0001) return "< 0.01%";
  return share.toLocaleString("en", { style: "percent", maximumSignificantDigits: 4 });
}

// The URL holds all that a reader can change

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
  // Left alone while only the drawer changes, so that the focus has a cell to return to.
  const filters = JSON.stringify(FILTERS.map((name) => view.get(name)));
  if (filters !== drawnFilters) {
    drawnFilters = filters;
    drawFilters();
    drawMatrix();
  }
  drawDrawer();
}

const clear = (keys) => go(Object.fromEntries(keys.map((key) => [key, ""])));

byId("title").textContent = data.title;
document.title += `: ${data.title}`;
byId("filters").onchange = ({ target }) => go({ [target.id]: target.value });
byId("clear").onclick = () => clear(FILTERS);
byId("matrix").onkeydown = moveInMatrix;
byId("matrix").addEventListener("focusin", ({ target }) => {
  byId("matrix").querySelector("[tabindex='0']").tabIndex = -1; // One tab stop for all cells.
  target.tabIndex = 0;
});
byId("find").oninput = ({ target }) => go({ find: target.value, page: "" }, "replaceState");
byId("close").onclick = () => clear(DRAWER_KEYS);
byId("drawer").onclose = () => !byId("drawer").open && view.has("cell") && clear(DRAWER_KEYS);
byId("drawer").onmousedown = ({ target, offsetX }) => {
  if (target === byId("drawer") && offsetX < 0) clear(DRAWER_KEYS); // On the backdrop.
};
window.onpopstate = draw;
draw();
