// The matrix: ops by targets, for each engine.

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
        element("th", { scope: op ? "row" : "rowgroup" }, rowName(op, engine)),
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

// Where there is little room, a name breaks between its words.
function rowName(op, engine) {
  const parts = (op || engine).split(/(?<=[a-z])(?=[A-Z])|(?<=_)/);
  const name = parts.map((part, at) => [at > 0 && element("wbr"), part]);
  return element("span", { class: "name" }, ...name, !op && small("All ops below"));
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
  const sources = evidenceOf(laneOf(engine, target), listed);
  const spoken = [
    claimed ? `claimed ${number(claimed)} of ${number(claimable)}` : share,
    ...counts.map(([, text]) => text),
    ...sources.map((tag) => tag.ariaLabel),
  ];
  const attributes = {
    tabindex: -1,
    class: states.has(BROKEN) ? "broken" : claimed ? "heat" : "unclaimed",
    style: `--share: ${claimed && claimed / claimable}`,
    "aria-haspopup": "dialog",
    "aria-label": `${op || "All ops"}, ${engine} on ${target}: ${spoken.join("; ")}`,
  };
  const badges = element("span", { class: "tally" }, counts.map((each) => badge(...each)), sources);
  const button = element("button", attributes, share, badges);
  button.onclick = () => go({ cell: [engine, target, op] });
  return button;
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

byId("matrix").onkeydown = moveInMatrix;
byId("matrix").addEventListener("focusin", ({ target }) => {
  byId("matrix").querySelector("[tabindex='0']").tabIndex = -1; // One tab stop for all cells.
  target.tabIndex = 0;
});
