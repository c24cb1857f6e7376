// The top line.

function drawTotals(lanes) {
  const claimed = selected.filter(({ at }) => lanes.some((lane) => isClaimed(lane, at))).length;
  const broken = selected.filter(({ at }) => lanes.some((lane) => stateOf(lane, at) === BROKEN));
  const rejections = selected.filter(({ traits }) => traits.rejection).length;
  byId("totals").replaceChildren(
    `${counted(selected.length - rejections, "case")}, ${number(claimed)} of them claimed`,
    rejections ? `, and ${counted(rejections, "expected rejection")}. ` : ". ",
    broken.length ? badge(BROKEN, `${counted(broken.length, "claimed case")} failed`) : "",
  );
}
