// The matrix: ops by targets, for each engine.

// For each engine, its rows; and for each row, a tally for each target. Row "" is all ops.
function tallies(targets) {
  const byOp = remembered((listed) => {
    const lists = new Map([["", listed], ...choices.op.map((op) => [op, []])]);
    for (const each of listed) for (const op of each.traits.ops) lists.get(op).push(each);
    return lists;
  });
  return chosen("engine").map((engine) => {
    const row = (op) => {
      const cells = targets.map((target) => {
        const lane = laneOf(engine, target);
        const listed = byOp(foundIn(lane)).get(op);
        return { engine, target, op, ...tally(lane, listed) };
      });
      return { engine, op, cells };
    };
    return ["", ...chosen("op")].map(row).filter(hasCases);
  });
}

const hasCases = ({ cells }) => cells.some(({ alike }) => alike.length > 0);
const isFilled = ({ claimed, states }) => claimed > 0 || states.size > 0;

function drawMatrix() {
  const showsAll = view.has("empty");
  const bodies = tallies(chosen("target"));
  const rows = bodies.flat().filter(({ op }) => op);
  const columns = chosen("target")
    .map((target, at) => ({ target, at, cells: rows.map(({ cells }) => cells[at]) }))
    .filter(hasCases);
  const isEmpty = ({ cells }) => !cells.some(isFilled);
  // With nothing to show but empty cells, those are the answer.
  const emptyOf = (lines) => (lines.every(isEmpty) ? [] : lines.filter(isEmpty));
  const [emptyRows, emptyColumns] = [emptyOf(rows), emptyOf(columns)];
  const kept = columns.filter((column) => showsAll || !emptyColumns.includes(column));

  const drawRow = ({ engine, op, cells }) =>
    element(
      "tr",
      op ? {} : { class: "engine" },
      element("th", { scope: op ? "row" : "rowgroup" }, rowName(op, engine)),
      kept.map(({ at }) => cell(matrixCell(cells[at]))),
    );
  const drawn = bodies
    .map((body) => body.filter((row) => showsAll || !emptyRows.includes(row)))
    .filter((body) => body.length > 1)
    .map((body) => element("tbody", {}, body.map(drawRow)));
  const corner = element("th", { scope: "col" }, small("Claimed cases"));
  const headings = kept.map(({ target }) => targetHeading(target));
  const head = element("thead", {}, element("tr", {}, corner, headings));
  byId("matrix").style.setProperty("--targets", kept.length);
  byId("matrix").replaceChildren(head, ...drawn);
  byId("matrix").querySelector("button")?.setAttribute("tabindex", 0);
  byId("matrix-frame").hidden = !drawn.length;
  byId("empty").hidden = drawn.length > 0;
  byId("empty").textContent = drawn.length ? "" : whyNoMatrix();
  drawHidden(emptyRows.length, emptyColumns.length, showsAll);
}

function whyNoMatrix() {
  if (selected.length) {
    return "There are no claims yet. hipclaim harvest adds them from lane reports.";
  }
  const unknown = wordsFoundNowhere(view.get("q")).map(quoted);
  return `No case matches.${unknown.length ? ` Nothing here has ${unknown.join(" or ")}.` : ""}`;
}

function drawHidden(rows, columns, showsAll) {
  const parts = [rows && counted(rows, "row"), columns && counted(columns, "column")];
  const verb = rows + columns === 1 ? "has" : "have";
  byId("hidden-empty").hidden = !rows && !columns;
  byId("hidden-text").textContent =
    `${parts.filter(Boolean).join(" and ")} ${verb} no claim and no result.`;
  byId("show-empty").textContent = showsAll ? "Hide what is empty" : "Show what is hidden";
}

// Where there is little room, a name breaks between its words.
function rowName(op, engine) {
  const parts = (op || engine).split(/(?<=[a-z])(?=[A-Z])|(?<=_)/);
  const name = parts.map((part, at) => [at > 0 && element("wbr"), part]);
  return element("span", { class: "name" }, ...name, !op && small("All ops"));
}

function targetHeading(name) {
  const target = data.targets.find((each) => each.name === name);
  return element("th", { scope: "col" }, target ? [target.arch, small(target.about)] : name);
}

function matrixCell({ engine, target, op, alike, claimed, claimable, states, hasFailure }) {
  const share = claimed
    ? [element("b", {}, number(claimed)), ` of ${number(claimable)}`]
    : alike.length ? "no claims" : "no match";
  const counts = inOrder(states).map(([state, count]) => [state, `${number(count)} ${state}`]);
  const sources = evidenceOf(laneOf(engine, target), alike);
  const spoken = [
    claimed ? `claimed ${number(claimed)} of ${number(claimable)}` : share,
    ...counts.map(([, text]) => text),
    ...sources.map((tag) => tag.ariaLabel),
  ];
  const attributes = {
    tabindex: -1,
    class: hasFailure ? "broken" : claimed ? "heat" : "unclaimed",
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

addressKeys.set("empty", (value) => value === "show");
byId("show-empty").onclick = () => go({ empty: view.has("empty") ? "" : "show" });
byId("matrix").onkeydown = moveInMatrix;
byId("matrix").addEventListener("focusin", ({ target }) => {
  byId("matrix").querySelector("[tabindex='0']").tabIndex = -1; // One tab stop for all cells.
  target.tabIndex = 0;
});
