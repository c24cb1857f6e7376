// What a lane says of cases.

const lanesOfEngine = remembered((engine) =>
  remembered(
    (target) =>
      data.lanes.find((lane) => lane.engine === engine && lane.target === target) ??
      { engine, target, claimed: "", layers: [] },
  ),
);
// Always the same object, even for a lane that has no claims and no reports.
const laneOf = (engine, target) => lanesOfEngine(engine)(target);

const isClaimed = (lane, at) => lane.claimed[at] === "1";

function readingAt(layer, at) {
  const position = layer ? layer.readings[at] : -1;
  return position < 0 ? null : data.readings[position];
}

function stateOf(lane, at) {
  const reading = readingAt(lane.layers[0], at);
  if (!reading) return hasReports && isClaimed(lane, at) ? "no result" : "";
  if (reading.caveat || !reading.failed) return reading.caveat || reading.outcome;
  if (isClaimed(lane, at)) return BROKEN;
  return reading.outcome === "declined" ? FAILED_DECLINE : reading.outcome;
}

// Cases are counted by their reading first, as there are millions of the one and few of the other.
function tally(lane, listed) {
  const readings = lane.layers[0]?.readings;
  const alike = new Map();
  let claimed = 0;
  let claimable = 0;
  let last;
  for (const { at, traits } of listed) {
    const claim = isClaimed(lane, at) ? 1 : 0;
    const key = 2 * (readings ? readings[at] : -1) + claim;
    if (!traits.rejection) claimable++;
    claimed += claim;
    if (last?.key !== key) last = alike.get(key) ?? alike.set(key, { key, at, count: 0 }).get(key);
    last.count++;
  }
  const states = new Map();
  let hasFailure = false;
  for (const { at, count } of alike.values()) {
    const [state, reading] = [stateOf(lane, at), readingAt(lane.layers[0], at)];
    if (state) states.set(state, (states.get(state) ?? 0) + count);
    hasFailure ||= Boolean(reading?.failed && !reading.caveat);
  }
  return { claimed, claimable, states, hasFailure, alike: [...alike.values()] };
}

function claimOf(lane, { at, traits }) {
  return traits.rejection ? "expected rejection" : isClaimed(lane, at) ? "claimed" : "no claim";
}
