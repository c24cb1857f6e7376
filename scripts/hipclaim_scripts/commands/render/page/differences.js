// The cases on which two sides differ. A side is `{ lane, layer }`; with no layer, claims count.

const SUCCESSES = ["verified", "builds", "rejected", "claimed"];
const UNTRIED = ["no result", "not run", "skipped"];
// Which way a difference goes. `unequal` is a difference in the evidence, and not in behaviour.
const WAYS = ["a", "b", "neither", "unequal"];
// By all searches for groups. Past it a huge and varied suite gets coarser groups.
const KINDS_READ = 500_000;

function standingOf({ outcome, caveat = "", failed = false, report }) {
  const label = failed && outcome === "declined" ? "declined, though claimed" : outcome;
  return {
    outcome,
    caveat,
    failed,
    label: caveat ? `${label} (${caveat})` : label,
    isSilent: caveat === "stale" || UNTRIED.includes(outcome),
    isOffline: Boolean(data.reports[report]?.offline),
  };
}

// A function from a case's position to how it stands on this side.
function standingsOn({ lane, layer }) {
  const [claimed, unclaimed, absent] = ["claimed", "no claim", "no result"].map((outcome) =>
    standingOf({ outcome }),
  );
  if (!layer) return (at) => (isClaimed(lane, at) ? claimed : unclaimed);
  const standings = data.readings.map(standingOf);
  return (at) => standings[layer.readings[at]] ?? absent;
}

// One of WAYS, or "alike", or "silent" if neither side says anything of the case.
function wayOf(a, b) {
  if (a.outcome === b.outcome && a.caveat === b.caveat) return a.isSilent ? "silent" : "alike";
  if (UNTRIED.includes(a.outcome) && UNTRIED.includes(b.outcome)) return "silent";
  // A side that only built a case might have failed in the same way, had it run it.
  const stopsShort = (one, other) =>
    one.outcome === "builds" && !other.isOffline && other.outcome !== "declined";
  if (a.isSilent || b.isSilent || a.caveat !== b.caveat) return "unequal";
  if (stopsShort(a, b) || stopsShort(b, a)) return "unequal";
  const [isGoodA, isGoodB] = [a, b].map(({ outcome }) => SUCCESSES.includes(outcome));
  return isGoodA === isGoodB ? "neither" : isGoodA ? "a" : "b";
}

// Sorts the cases into sections, one for each pair of standings that differ, and those into groups.
function differencesOf(sides, listed) {
  const [standingA, standingB] = sides.map(standingsOn);
  const sections = new Map();
  const [alike, silent] = [[], []];
  let failingAlike = 0;
  for (const each of listed) {
    if (!sides[0].layer && each.traits.rejection) continue; // It cannot be claimed.
    const [a, b] = [standingA(each.at), standingB(each.at)];
    const way = wayOf(a, b);
    if (way === "alike" && (a.failed || b.failed)) failingAlike++;
    if (way === "alike") alike.push(each);
    else if (way === "silent") silent.push(each);
    else {
      const key = `${way}: ${a.label}, ${b.label}`;
      if (!sections.has(key)) sections.set(key, { key, way, standings: [a, b], cases: [] });
      sections.get(key).cases.push(each);
    }
  }
  const hasFailure = ({ standings }) => standings.some(({ failed }) => failed);
  const sorted = [...sections.values()].sort(
    (one, other) => hasFailure(other) - hasFailure(one) || other.cases.length - one.cases.length,
  );
  // A case that one side never tried says nothing for or against a description of behaviour.
  const tried = alike.concat(...sorted.filter(({ way }) => way !== "unequal").map((s) => s.cases));
  const [triedKinds, allKinds] = [tried, listed].map(countKinds);
  const searches = Math.ceil(KINDS_READ / (allKinds.size * sorted.length));
  for (const section of sorted) {
    const population = section.way === "unequal" ? allKinds : triedKinds;
    section.groups = groupCases(section.cases, population, searches);
  }
  return { sections: sorted, alike: alike.length, silent: silent.length, failingAlike };
}

function countKinds(listed) {
  const [{ kindOf }, counts] = [traitTable(), new Map()];
  for (const { at } of listed) increment(counts, kindOf[at]);
  return counts;
}

// Groups `listed`, which are some of the cases that `population` counts by kind. Of the cases that
// fit a group's words, `such` counts all, and `elsewhere` those that another of these groups took.
function groupCases(listed, population, searches) {
  const { axes, kindOf, areAkin } = traitTable();
  const members = Map.groupBy(listed, ({ at }) => kindOf[at]);
  const kinds = [...population].map(([traits, count]) => {
    const inside = members.get(traits)?.length ?? 0;
    return { traits, inside, outside: count - inside };
  });
  const pools = poolsOf(kinds);
  const groups = groupKinds(pools, axes, areAkin, searches).map((group) => {
    const common = commonTraits(group.kinds).filter((trait) => !group.terms.flat().includes(trait));
    const isOp = (trait) => axes[trait].name === "op";
    // Ops are named even if they set nothing apart: "mode max" means little without them.
    const terms = [...group.terms, ...common.filter(isOp).map((trait) => [trait])];
    const named = terms.map(([trait]) => axes[trait].name);
    const ops = [...new Set(group.kinds.flatMap(({ traits }) => traits.filter(isOp)))];
    const isFew = ops.length <= TRAIT_AXES.get("op").widest;
    if (isFew && named.includes("option") && !named.includes("op")) terms.push(ops);
    terms.sort(([a], [b]) => axes[a].order - axes[b].order);
    const [inside, outside] = pools.map((pool) => terms.reduce((p, t) => p.having(t), pool).size);
    const found = group.kinds.flatMap(({ traits }) => members.get(traits));
    return {
      words: termWords(terms),
      further: termWords(common.filter((trait) => !isOp(trait)).map((trait) => [trait])),
      cases: found.sort((one, other) => one.at - other.at),
      such: inside + outside,
      elsewhere: inside - found.length,
    };
  });
  return groups.sort((one, other) => other.cases.length - one.cases.length);
}
