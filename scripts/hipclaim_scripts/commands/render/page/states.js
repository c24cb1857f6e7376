// What a lane says of cases.

function laneOf(engine, target) {
  const found = data.lanes.find((lane) => lane.engine === engine && lane.target === target);
  return found ?? { claimed: "", layers: [] };
}

const isClaimed = (lane, at) => lane.claimed[at] === "1";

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

function claimOf(lane, { at, traits }) {
  return traits.rejection ? "expected rejection" : isClaimed(lane, at) ? "claimed" : "no claim";
}
