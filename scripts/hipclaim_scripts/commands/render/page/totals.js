// The top line. It must never read as clean while a report holds a failure or leaves a doubt.

const shownReports = () =>
  data.reports.filter(({ engine, target }) => shownLanes.includes(laneOf(engine, target)));

// A lane's cases that need a word, each under the worst that is said of it there.
const troublesIn = remembered((lane) => {
  const worst = new Map();
  for (const { readings } of lane.layers) {
    readings.forEach((position, at) => {
      const reading = position >= 0 && data.readings[position];
      const outranks = worst.get(at) === "known" && reading.failed && !reading.caveat;
      if (!reading || (worst.has(at) && !outranks)) return;
      const claim = reading.known ? "known" : isClaimed(lane, at) ? "claimed" : "unclaimed";
      if (reading.failed) worst.set(at, reading.caveat || claim);
      else if (reading.outcome === "not run" && !reading.caveat) worst.set(at, "not run");
    });
  }
  return worst;
});

// Each kind of trouble, worst first, with its look and its words.
const TROUBLES = [
  ["claimed", BROKEN, (count) => `${counted(count, "claimed case")} failed`],
  ["unclaimed", BROKEN, (count) => `${counted(count, "unclaimed case")} failed`],
  ["known", BROKEN, (count) => counted(count, "known failure")],
  ["weakened", "weakened", (count) => `${counted(count, "case")} failed on a weakened lane`],
  ["stale", "stale", (count) => `${counted(count, "case")} failed, and changed since`],
  ["not run", "not run", (count) => `${counted(count, "case")} not run`],
];

// A case counts once, however many lanes it failed on.
function caseTroubles() {
  const inView = new Map(TROUBLES.map(([kind]) => [kind, new Set()]));
  const outside = new Set();
  for (const lane of data.lanes.filter((each) => troublesIn(each).size)) {
    const passes = new Uint8Array(cases.length);
    if (shownLanes.includes(lane)) for (const { at } of foundIn(lane)) passes[at] = 1;
    for (const [at, kind] of troublesIn(lane)) {
      if (passes[at]) inView.get(kind).add(at);
      else if (["claimed", "unclaimed", "known"].includes(kind)) outside.add(at);
    }
  }
  const seen = new Set();
  const badges = TROUBLES.map(([kind, look, say]) => {
    const before = seen.size;
    for (const at of inView.get(kind)) seen.add(at);
    return seen.size > before && badge(look, say(seen.size - before));
  });
  const hidden = `${counted(outside.size, "case")} failed outside this view`;
  return [...badges, outside.size > 0 && badge(BROKEN, hidden)];
}

function laneTroubles() {
  const reports = shownReports();
  const sum = (count) => reports.reduce((total, report) => total + Number(count(report)), 0);
  const doubt = (count, noun, rest, look = "weakened") =>
    count > 0 && badge(look, `${counted(count, noun)} ${rest}`);
  return [
    doubt(sum(({ finished }) => !finished), "lane", "unfinished"),
    doubt(sum(({ weakened }) => weakened.length > 0), "lane", "weakened"),
    doubt(sum(({ strays }) => strays), "row", "not in this suite"),
    doubt(sum(({ failedStrays }) => failedStrays), "row", "failed, of those", BROKEN),
  ];
}

function drawTotals() {
  const isCounted = new Uint8Array(cases.length);
  for (const lane of shownLanes.filter(({ claimed }) => claimed)) {
    for (const { at } of foundIn(lane)) if (isClaimed(lane, at)) isCounted[at] = 1;
  }
  const claimed = selected.filter(({ at }) => isCounted[at]).length;
  const rejections = selected.filter(({ traits }) => traits.rejection).length;
  const troubles = [...caseTroubles(), ...laneTroubles()].filter(Boolean);
  byId("totals").replaceChildren(
    `${counted(selected.length - rejections, "case")}, ${number(claimed)} of them claimed`,
    rejections ? `, and ${counted(rejections, "expected rejection")}.` : ".",
    ...troubles.flatMap((trouble) => [" ", trouble]),
  );
  const kinds = data.lanes.flatMap((lane) => distinct(troublesIn(lane).values()));
  byId("failures").hidden = kinds.every((kind) => kind === "not run");
}

byId("failures").onclick = () =>
  go({ ...Object.fromEntries([...view.keys()].map((key) => [key, ""])), q: FAILED_WORD });
