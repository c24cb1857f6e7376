// The table of reports.

const shortCommit = (commit) => commit.replace(/^([0-9a-f]{10})[0-9a-f]+/, "$1");

function drawLanes(reports) {
  const doubt = (text) => element("div", {}, badge("weakened", text));
  const row = (report) =>
    element(
      "tr",
      {},
      cell(report.target, small(report.engine)),
      cell(
        report.evidence && [evidenceTag(report.evidence), " "],
        report.offline ? badge("builds", "offline: nothing ran") : report.device,
        small(report.compiler),
        report.weakened.length > 0 && [doubt("weakened"), small(report.weakened.join("; "))],
      ),
      cell(when(report)),
      cell(element("code", {}, shortCommit(report.commit))),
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
