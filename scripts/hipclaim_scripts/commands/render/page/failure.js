// One case's rows in a list: its latest outcomes, and what went wrong.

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
