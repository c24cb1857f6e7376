// The view of where two engines, targets or reports differ.

const GROUPS_IN_SIGHT = 8;
const WAY_TITLES = {
  claims: { a: "Claimed only by A", b: "Claimed only by B" },
  results: {
    a: "Better on A",
    b: "Better on B",
    neither: "Neither succeeds, in different ways",
    unequal: "Cannot be compared",
  },
};

let comparison; // What is drawn: { address, listed, sides, groups }.

const totalCases = (sections) => sections.reduce((sum, section) => sum + section.cases.length, 0);
const sideTitle = ({ engine, target, name }) => `${engine} on ${target}${name ? `, ${name}` : ""}`;
const sideLetter = ({ letter }) => element("b", { class: "letter" }, letter);

function standingBadge({ outcome, caveat, failed, label }) {
  if (CLAIMS.includes(outcome)) return element("span", {}, label);
  return badge(outcome, label, LOOKS.get(caveat) ?? (failed ? FAILURE : undefined));
}

function drawComparison() {
  document.body.classList.toggle("comparing", isComparing());
  byId("compare").hidden = !isComparing();
  byId("show-matrix").ariaPressed = !isComparing();
  byId("show-compare").ariaPressed = isComparing();
  if (!isComparing()) return;
  const address = JSON.stringify([...SIDE_KEYS, "by"].map((key) => view.getAll(key)));
  if (comparison?.address !== address || comparison.listed !== selected) {
    comparison = { address, listed: selected, sides: SIDE_KEYS.map(sideAt), groups: new Map() };
    drawSidePickers(comparison.sides);
    drawDifferences(foundOnSides(comparison.sides));
  }
  drawOpenGroup();
}

function drawDifferences(listed) {
  const { sections, alike, silent, failingAlike } = differencesOf(comparison.sides, listed);
  const titles = WAY_TITLES[basisOfComparison()];
  const going = (way) => sections.filter((section) => section.way === way);
  const [a, b, neither, unequal] = WAYS.map((way) => totalCases(going(way)));
  const differing = a + b + neither;
  const lower = (way) => titles[way].replace(/^./, (first) => first.toLowerCase());
  const ways = [`${number(a)} ${lower("a")}`, `${number(b)} ${lower("b")}`];
  if (neither) ways.push(`${number(neither)} where neither succeeds`);
  const compared = counted(differing + alike, "case");
  const headline = differing
    ? `They differ on ${number(differing)} of ${compared} compared: ${ways.join(", ")}.`
    : alike
      ? `They agree on ${alike > 1 ? "all " : ""}${compared} compared.`
      : listed.length
        ? "No case can be compared."
        : "No case matches.";
  byId("verdict").replaceChildren(
    element("b", {}, headline),
    " ",
    failingAlike ? badge(BROKEN, `They agree on ${counted(failingAlike, "failure")}. `) : "",
    unequal && differing + alike ? `Another ${number(unequal)} cannot be compared. ` : "",
    silent ? `Neither has a current result for ${counted(silent, "case")}.` : "",
  );
  byId("side-notes").replaceChildren(...comparison.sides.map(sideNote));
  const part = (way) => [
    element("h3", {}, `${titles[way]}: ${counted(totalCases(going(way)), "case")}`),
    way === "unequal" &&
      small("One side did not run these as the other did, so the two may well behave alike."),
    basisOfComparison() === "claims" &&
      small("A case with no claim may work all the same: perhaps no lane has run it."),
    going(way).map(sectionCard),
  ];
  const parts = WAYS.filter((way) => going(way).length).map(part);
  byId("differences").replaceChildren(...parts.flat(2).filter(Boolean));
}

// What a side is, and whatever makes it weaker evidence than it looks.
function sideNote(side) {
  const { lane, layer, reports, target } = side;
  const some = (test) => reports.some(test);
  const doubts = [
    /^host[- ]/.test(target) && "emulated on a CPU: no evidence of a GPU",
    some((report) => report.offline) && "a report is build-only: nothing ran",
    some((report) => report.weakened.length) && "a report is weakened",
    some((report) => !report.finished) && "a report is unfinished",
    layer && !reports.length && "no report of it was given",
    !layer && !lane.claimed.includes("1") && "no claims: perhaps no lane has run",
  ];
  const devices = distinct(reports.filter((each) => !each.offline).map((each) => each.device));
  const isMerged = reports.length > 1 && `latest of ${reports.length} reports`;
  const about = [sideTitle(side), isMerged, ...devices].filter(Boolean).join(" · ");
  const notes = doubts.filter(Boolean).map((doubt) => [" ", badge("weakened", doubt)]);
  const tags = distinct(reports.map((report) => report.evidence)).map((each) => evidenceTag(each));
  return element("p", {}, sideLetter(side), ` ${about} `, tags, notes);
}

function sectionCard({ key, way, standings, cases: listed, groups }) {
  const both = comparison.sides.map((side, at) =>
    element("span", {}, sideLetter(side), " ", standingBadge(standings[at]), " "),
  );
  const count = element("span", { class: "quiet" }, counted(listed.length, "case"));
  const items = groups.map((group) => groupItem(group, key, way, groups.length));
  const inSight = groups.length > GROUPS_IN_SIGHT + 2 ? GROUPS_IN_SIGHT : groups.length;
  const rest = groups.slice(inSight);
  const text = `${counted(rest.length, "smaller group")}, of ${counted(totalCases(rest), "case")}`;
  const more = [element("summary", {}, text), element("ul", {}, items.slice(inSight))];
  return element(
    "div",
    { class: "card" },
    element("h4", {}, both, count),
    element("ul", {}, items.slice(0, inSight)),
    rest.length > 0 && element("details", {}, more),
  );
}

function groupItem(group, sectionKey, way, siblings) {
  const { words, cases: listed, such, elsewhere } = group;
  const title = words.join(", ") || (siblings > 1 ? "Others" : "Every case");
  const key = `${sectionKey}: ${title}`;
  const isTried = way !== "unequal" && basisOfComparison() === "results";
  const share = [
    element("b", {}, number(listed.length)),
    ` of ${counted(such, "such case")}${isTried ? " compared" : ""}`,
    elsewhere > 0 && `; ${number(elsewhere)} more in other groups here`,
  ];
  const button = element(
    "button",
    { type: "button", class: "group", "aria-expanded": false },
    element("span", { class: "words" }, title),
    " ",
    element("span", { class: "share" }, share),
  );
  button.onclick = () => go({ ...folded(), group: view.get("group") === key ? "" : key });
  const panel = element("div", { class: "members" });
  comparison.groups.set(key, { ...group, button, panel });
  return element("li", {}, button, comparison.sides.map((side) => reasonsOf(side, listed)), panel);
}

// The commonest reason that a side gives for not succeeding, and for how many of the cases.
function reasonsOf(side, listed) {
  const counts = new Map();
  for (const { at } of side.layer ? listed : []) {
    const reading = readingAt(side.layer, at);
    if (!reading || SUCCESSES.includes(reading.outcome)) continue;
    const { notes } = reading;
    const reason = notes.find((note) => note.startsWith("Known failure")) ?? notes[0];
    if (reason) increment(counts, reason.split("\n", 1)[0]);
  }
  if (!counts.size) return false;
  const [reason, count] = [...counts].reduce((most, each) => (each[1] > most[1] ? each : most));
  const scope = count < listed.length ? ` (of ${counted(count, "case")})` : "";
  const gist = reason.replace(/^(.{160}).+/su, "$1 …");
  return element("p", { class: "reason quiet" }, `${side.letter} says${scope}: ${gist}`);
}

function viewButton(id, text, changes) {
  const button = element("button", { id, type: "button" }, text);
  button.onclick = () => button.ariaPressed === "true" || go({ ...folded(), ...changes() });
  return button;
}

byId("filters").after(
  element(
    "div",
    { id: "views", role: "group", "aria-label": "View" },
    viewButton("show-matrix", "Matrix", () => ({ a: "", b: "", by: "" })),
    // The sides take the place of these two filters.
    viewButton("show-compare", "Compare", () => ({ ...firstSides(), engine: "", target: "" })),
  ),
  element(
    "section",
    { id: "compare", "aria-labelledby": "compare-title" },
    element("h2", { id: "compare-title" }, "Where two lanes differ"),
    sidePickers(),
    element("div", { id: "side-notes" }),
    element("p", { id: "verdict", role: "status" }),
    element("p", { id: "gone", role: "status" }),
    element("div", { id: "differences" }),
  ),
);
byId("views").hidden = !data.lanes.length;
addressKeys.set("group", () => true); // Only drawOpenGroup can tell.
addressKeys.set("rows", (page) => /^[1-9]\d*$/.test(page));
addressKeys.set("pair", (test) => cases.some(({ prefix, name }) => prefix + name === test));
drawers.push(drawComparison);
// A shared address leads to what it has open.
queueMicrotask(() =>
  [...byId("differences").querySelectorAll("[aria-expanded=true]")].at(-1)?.focus(),
);
