// One case's rows in a list: its latest outcomes, and what went wrong.

function caseRows(lane, each) {
  const { at, prefix, name, state } = each;
  const claim = claimOf(lane, each);
  const [leading, ...further] = lane.layers.filter((layer) => readingAt(layer, at));
  const cells = (layer) => outcomeCells(readingAt(layer, at), layer.bounds[at]);
  const details = (layer) => (layer ? detailRows(readingAt(layer, at), prefix + name) : []);
  const row = element(
    "tr",
    { class: state === BROKEN ? "broken" : "" },
    cell(element("code", {}, element("span", { class: "quiet" }, prefix), element("wbr"), name)),
    cell(element(claim === "claimed" ? "b" : "span", {}, claim)),
    hasReports && (leading ? cells(leading) : [cell(badge("no result")), cell()]),
  );
  const furtherRows = (layer) => [
    element("tr", { class: "further" }, cell(), cell(), cells(layer)),
    ...details(layer),
  ];
  return [row, ...details(leading), ...further.flatMap(furtherRows)];
}

function outcomeCells(reading, bound) {
  const { outcome, caveat, failed, notes, evidence, unmeasured } = reading;
  const report = data.reports[reading.report];
  const [mark, tone] = failed ? FAILURE : (LOOKS.get(outcome) ?? FAILURE);
  const place = report.offline ? "offline" : report.device;
  const gist = (note) => (failed ? note.split("\n", 1)[0].replace(/^(.{200}).+/su, "$1 …") : note);
  const about = cell(
    caveat === "stale" && badge("stale"),
    report.weakened.length > 0 && badge("weakened"),
    badge(outcome, outcome, [mark, caveat ? "" : tone]),
    evidenceTag(evidence),
    notes.map((note) => element("div", { class: "note" }, gist(note))),
    small([when(report), place].filter(Boolean).join(" · ")),
  );
  if (bound === null) return [about, cell(unmeasured)];
  const meter = element("meter", { value: bound, high: 0.9, optimum: 0, "aria-hidden": true });
  return [about, cell(!caveat && !failed && meter, percentage(bound))];
}

function percentage(share) {
  if (share >= 1000) return `${share.toExponential(1)} times`;
  if (share > 0 && share < 0.0001) return "< 0.01%";
  return share.toLocaleString("en", { style: "percent", maximumSignificantDigits: 4 });
}

// Under a failure. It is drawn only once it is opened.
function detailRows(reading, test) {
  if (!reading.failed) return [];
  const text = "Findings and command";
  const summary = element("summary", { "aria-label": `${text}: ${test}` }, text);
  const details = element("details", { class: "failure" }, summary);
  details.addEventListener("toggle", () => details.append(failureOf(reading, test)), { once: true });
  return [element("tr", { class: "details" }, element("td", { colspan: 4 }, details))];
}

function failureOf(reading, test) {
  const report = data.reports[reading.report];
  const part = (title, ...children) => element("div", {}, element("h3", {}, title), ...children);
  const source = reading.evidence && `This result comes from ${EVIDENCE.get(reading.evidence)[2]}`;
  const pictures = (reading.pictures ?? []).map((at) => pictureOf(data.pictures[at]));
  return element(
    "div",
    { class: "parts" },
    part(
      "Findings",
      element("pre", { class: "findings" }, reading.notes.join("\n") || "The report gives none."),
      reading.solver && element("p", {}, `Solver: ${reading.solver}`),
      source && element("p", {}, evidenceTag(reading.evidence), ` ${source}`),
    ),
    (pictures.length > 0 || reading.undrawn) &&
      part("Where", pictures, reading.undrawn && element("p", {}, reading.undrawn)),
    part("Repeat it", commandOf(report, test), doubtsOf(report, reading)),
  );
}

// A line may not break inside `--device`.
const wholeWords = (text) =>
  text.split(/( )/).map((word) => (/^\S*-\S*$/.test(word) ? element("span", {}, word) : word));

function commandOf({ repeat: { halves, folder }, commit }, test) {
  if (!halves) return [];
  const command = element("pre", { class: "command" }, wholeWords(halves.join(test)));
  const status = element("span", { role: "status", class: "quiet" });
  const button = element("button", { type: "button" }, "Copy command");
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(command.textContent);
      status.textContent = "Copied.";
    } catch {
      // A page from plain HTTP has no such clipboard, and a browser may withhold it.
      getSelection().selectAllChildren(command);
      status.textContent = document.execCommand("copy") ? "Copied." : "Selected: copy it by hand.";
    }
  };
  const place = folder === "." ? "the top folder of the checkout" : `${folder}/ in the checkout`;
  const where = folder ? place : "the folder in which the lane ran";
  const version = commit ? `, at commit ${shortCommit(commit)}` : "";
  return [
    command,
    element("div", { class: "copy" }, button, status),
    element("p", { class: "quiet" }, `For a POSIX shell, in ${where}${version}.`),
  ];
}

function doubtsOf({ repeat }, { caveat }) {
  const stale = caveat === "stale" ? ["The case has changed since, and may now do otherwise."] : [];
  const doubt = (text) => element("p", { class: "doubt-note" }, badge("weakened", ""), text);
  return [...stale, ...repeat.doubts].map(doubt);
}

// A list's first failure is open, so that a red cell is one click from its command.
drawers.push(() =>
  queueMicrotask(() => byId("cases").querySelector("details")?.setAttribute("open", "")),
);
