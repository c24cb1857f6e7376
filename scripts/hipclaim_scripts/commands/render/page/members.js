// The open group of a comparison: its cases, and what each side knows of the open case.

const PAIRS_ON_PAGE = 25;
const pageOfPair = (position) => Math.floor(position / PAIRS_ON_PAGE) + 1;

function drawOpenGroup() {
  const focusedId = document.activeElement.id;
  for (const [key, group] of comparison.groups) {
    const isOpen = key === view.get("group");
    group.button.ariaExpanded = isOpen;
    if (isOpen) group.button.closest("details")?.setAttribute("open", "");
    group.panel.replaceChildren(...(isOpen ? membersOf(group) : []));
  }
  if (focusedId && document.activeElement === document.body) byId(focusedId)?.focus();
  // A shared address may outlive its group, and a filter may empty it.
  const shown = { group: comparison.groups.has(view.get("group")), pair: byId("open-pair") };
  const gone = Object.keys(shown).find((key) => view.has(key) && !shown[key]);
  const notice = gone && `${quoted(view.get(gone))} is not in this view.`;
  byId("gone").replaceChildren(gone ? badge("not run", notice) : "");
}

function membersOf({ further, cases: listed }) {
  const opened = listed.findIndex(({ prefix, name }) => prefix + name === view.get("pair"));
  const pages = Math.ceil(listed.length / PAIRS_ON_PAGE);
  const page = opened < 0 ? Math.min(pages, view.get("rows") ?? 1) : pageOfPair(opened);
  const first = (page - 1) * PAIRS_ON_PAGE;
  const onPage = listed.slice(first, first + PAIRS_ON_PAGE);
  const heading = (text) => element("th", { scope: "col" }, text);
  const head = element("thead", {}, element("tr", {}, ["Case", "A", "B"].map(heading)));
  const turn = (text, to) => {
    const exists = to >= 1 && to <= pages;
    const button = element("button", { id: `pairs-${text}`, "aria-disabled": !exists }, text);
    button.onclick = () => exists && go({ rows: String(to), pair: "" });
    return button;
  };
  const [from, to, all] = [first + 1, first + onPage.length, listed.length].map(number);
  const range = `${from}–${to} of ${all}`;
  return [
    small(further.length > 0 && `Also true of each: ${further.join(", ")}.`),
    element("table", {}, head, element("tbody", {}, onPage.map((each) => pairRows(each, page)))),
    pages > 1 &&
      element("p", { class: "turn" }, range, turn("Previous", page - 1), turn("Next", page + 1)),
  ].filter(Boolean);
}

function pairRows(each, page) {
  const test = each.prefix + each.name;
  const isOpen = view.get("pair") === test;
  const prefix = element("span", { class: "quiet" }, each.prefix);
  const name = element("code", {}, prefix, element("wbr"), each.name);
  const button = element("button", { id: `pair-${each.at}`, "aria-expanded": isOpen }, name);
  button.onclick = () => go({ pair: isOpen ? "" : test, rows: String(page) });
  const sideCell = ({ lane, layer }) => {
    if (!layer) return cell(claimOf(lane, each));
    return cell(standingBadge(standingOf(readingAt(layer, each.at) ?? { outcome: "no result" })));
  };
  const row = element("tr", {}, cell(button), comparison.sides.map(sideCell));
  if (!isOpen) return row;
  const details = comparison.sides.map((side) => sideDetails(side, each, test));
  const whole = element("td", { colspan: 3 }, details);
  return [row, element("tr", { id: "open-pair", class: "pair" }, whole)];
}

// All that one side knows of a case. Where claims are compared, that includes its latest result.
function sideDetails(side, each, test) {
  const layer = side.layer ?? side.lane.layers[0];
  const reading = readingAt(layer, each.at);
  const [about, bound] = reading ? outcomeCells(reading, layer.bounds[each.at]) : [];
  const title = ` ${sideTitle(side)} · ${claimOf(side.lane, each)}`;
  return element(
    "div",
    { class: "side failure" },
    element("p", {}, sideLetter(side), title),
    reading ? element("div", {}, [...about.childNodes]) : hasReports && badge("no result"),
    bound?.textContent && element("p", {}, "Share of bound: ", [...bound.childNodes]),
    reading?.failed && failureOf(reading, test),
  );
}
