// One cell's cases.

const PAGE_SIZE = 50;
const DRAWER_KEYS = ["cell", "show", "find", "page"];

function drawDrawer() {
  const [engine, target, op] = view.getAll("cell");
  if (target === undefined) return byId("drawer").close();
  const lane = laneOf(engine, target);
  const listed = withOp(op, foundIn(lane));
  const { claimed, claimable } = tally(lane, listed);
  const claims = claimed ? `${number(claimed)} of ${number(claimable)} claimed` : "no claims";
  byId("drawer-title").textContent = `${op || "All ops"}: ${engine} on ${target}`;
  const narrowed = [
    ...["type", "layout"].map((name) => view.get(name)),
    view.has("rank") && `rank ${view.get("rank")}`,
    !op && view.get("op"),
    view.has("q") && quoted(view.get("q")),
  ];
  byId("drawer-about").textContent = [claims, ...narrowed].filter(Boolean).join(" · ");

  const found = search(view.get("find"), listed)(lane)
    .map((each) => ({ ...each, state: stateOf(lane, each.at), groups: groupsOf(lane, each) }));
  const show = view.get("show") || "all";
  drawGroups(found, show);
  // What needs attention comes first: failures, doubts, and then what is not claimed.
  const urgency = (each) =>
    each.state && rank(each.state) < rank("verified")
      ? rank(each.state)
      : ORDER.length + CLAIMS.indexOf(claimOf(lane, each));
  const shown = found.filter(({ groups }) => groups.includes(show));
  drawCases(lane, shown.sort((a, b) => urgency(a) - urgency(b)));
  if (!byId("drawer").open) byId("drawer").showModal();
}

function groupsOf(lane, each) {
  const state = stateOf(lane, each.at);
  const outcome = state === BROKEN && readingAt(lane.layers[0], each.at).outcome;
  return ["all", claimOf(lane, each), state, outcome].filter(Boolean);
}

function drawGroups(found, show) {
  const counts = new Map([["all", 0], [show, 0]]);
  for (const { groups } of found) for (const group of groups) increment(counts, group);
  const plain = ["all", ...CLAIMS].filter((group) => counts.has(group));
  const states = inOrder(counts).map(([group]) => group).filter((g) => !plain.includes(g));
  const hadFocus = byId("groups").contains(document.activeElement);
  const buttons = [...plain, ...states].map((group) => {
    const text = `${number(counts.get(group))} ${group === "all" ? "in all" : group}`;
    const label = plain.includes(group) ? text : badge(group, text);
    const button = element("button", { "aria-pressed": group === show }, label);
    button.onclick = () => go({ show: group, page: "" });
    return button;
  });
  byId("groups").replaceChildren(...buttons);
  if (hadFocus) byId("groups").querySelector("[aria-pressed=true]").focus();
}

function drawCases(lane, shown) {
  const pages = Math.max(1, Math.ceil(shown.length / PAGE_SIZE));
  const page = Math.min(pages, Math.max(1, Number.parseInt(view.get("page"), 10) || 1));
  const first = (page - 1) * PAGE_SIZE;
  const onPage = shown.slice(first, first + PAGE_SIZE);
  byId("cases").replaceChildren(...onPage.flatMap((each) => caseRows(lane, each)));
  byId("cases-frame").scrollTop = 0;
  byId("range").textContent = shown.length
    ? `${number(first + 1)}–${number(first + onPage.length)} of ${number(shown.length)}`
    : "No case matches.";
  for (const [id, to] of [["previous", page - 1], ["next", page + 1]]) {
    const exists = to >= 1 && to <= pages;
    byId(id).ariaDisabled = !exists; // A disabled button would drop the keyboard's focus.
    byId(id).onclick = () => exists && go({ page: String(to) });
  }
}

addressKeys.set("cell", (engine, [, target = "", op, ...more]) => {
  const isLane = isChoice("engine", engine) && isChoice("target", target);
  return isLane && (!op || isChoice("op", op)) && !more.length;
});
addressKeys.set("show", (group) =>
  ["all", BROKEN, FAILED_DECLINE, ...CLAIMS, ...ORDER, ...data.vocabulary.outcomes].includes(group),
);
addressKeys.set("page", (page) => /^[1-9]\d*$/.test(page));
keepInAddress(byId("find"), "find", { page: "" });
drawers.push(drawDrawer);
byId("close").onclick = () => clear(DRAWER_KEYS);
byId("drawer").onclose = () => !byId("drawer").open && view.has("cell") && clear(DRAWER_KEYS);
byId("drawer").onmousedown = ({ target, offsetX }) => {
  if (target === byId("drawer") && offsetX < 0) clear(DRAWER_KEYS); // On the backdrop.
};
