// Sorts cases into groups by the traits that set them apart. It knows nothing of the page.
//
// A trait is a number, and `axes[trait]` is the axis on which it is a value: `{ widest, worth }`,
// where `widest` is how many of its values may be joined by "or", and `worth` scales the score of
// a description that uses it. An "or" joins two values only if `areAkin(one, other)`.
//
// A kind is all the cases that have equal traits. A description is a list of terms, each of which
// is some values of one axis. A kind fits a description if it has a value of every term.

const MOST_TERMS = 4;
const MOST_SOUGHT = 32; // The cases that these groups leave are sorted by their first trait.
const BEAM_WIDTH = 5;
const WORTH_OF_OR = 0.93;
const STRICTNESS = 3; // A description's score falls by this power of its precision.

function hasTerm({ traits }, term) {
  for (const trait of term) if (traits.includes(trait)) return true;
  return false;
}

const fitsTerms = (kind, terms) => terms.every((term) => hasTerm(kind, term));

function commonTraits(kinds) {
  return kinds[0].traits.filter((trait) => kinds.every(({ traits }) => traits.includes(trait)));
}

// Each kind is `{ traits, inside, outside }`: how many of its cases are to be grouped, and how
// many they are to be told from. Every kind with cases inside ends in exactly one group.
function groupKinds(kinds, axes, areAkin) {
  const groups = [];
  let left = kinds.filter(({ inside }) => inside);
  const others = kinds.filter(({ outside }) => outside);
  const take = (terms, isMember) => {
    groups.push({ terms, kinds: left.filter(isMember) });
    left = left.filter((kind) => !isMember(kind));
  };
  if (left.length && !others.length) take([], () => true);
  while (left.length && groups.length < MOST_SOUGHT) {
    const terms = bestDescription(left, others, axes, areAkin);
    if (!terms.length) break;
    take(terms, (kind) => fitsTerms(kind, terms));
  }
  while (left.length) {
    const [first] = left[0].traits;
    const isMember = ({ traits }) => traits[0] === first;
    take(first === undefined ? [] : sharpened(first, left.filter(isMember), others, axes), isMember);
  }
  return groups;
}

// The trait, and whichever other that these kinds share sheds most cases outside, if it sheds half.
function sharpened(first, ins, outs, axes) {
  const fitting = outs.filter(({ traits }) => traits.includes(first));
  const cost = (trait) =>
    fitting.reduce((sum, kind) => sum + kind.outside * kind.traits.includes(trait), ins.length) /
    axes[trait].worth;
  const costs = commonTraits(ins).map((trait) => [cost(trait), trait]);
  const [[least, second]] = costs.sort(([a], [b]) => a - b);
  return 2 * least < cost(first) ? [[first], [second]] : [[first]];
}

// A beam search. A description is good if it fits many cases inside and hardly any outside; while
// it is still growing, it is forgiven those outside, which a further term may shed.
function bestDescription(ins, outs, axes, areAkin) {
  const merit = ({ inside, outside, worth }, power) =>
    inside * worth * (inside / (inside + outside)) ** power;
  const mostBy = (power, list) =>
    list
      .map((each) => [merit(each, power), each])
      .sort(([a], [b]) => b - a)
      .slice(0, BEAM_WIDTH)
      .map(([, each]) => each);
  let best = candidateOf([], 1, ins, outs);
  let beam = [best];
  for (let length = 1; length <= MOST_TERMS && beam.length; length++) {
    const candidates = new Map();
    for (const parent of beam) {
      for (const each of narrowerTerms(parent, axes, areAkin)) {
        candidates.set([...parent.terms, each.term].map(String).sort().join(" "), each);
      }
    }
    const listed = [...candidates.values()];
    const grown = [...new Set([mostBy(STRICTNESS, listed)[0], ...mostBy(1, listed)])]
      .filter(Boolean)
      .map(({ parent, term, worth }) => {
        const fits = (kind) => hasTerm(kind, term);
        const terms = [...parent.terms, term];
        return candidateOf(terms, worth, parent.ins.filter(fits), parent.outs.filter(fits));
      });
    [best] = mostBy(STRICTNESS, [best, ...grown]);
    const toBeat = merit(best, STRICTNESS);
    beam = grown.filter(({ inside, outside, worth }) => outside && inside * worth > toBeat);
  }
  return best.terms.map((term) => withoutIdleValues(term, best.ins));
}

// "fp8 or fp8_e4m3" says no more than one of the two.
function withoutIdleValues(term, kinds) {
  return term.reduce((kept, value) => {
    const fewer = kept.filter((other) => other !== value);
    return kinds.every((kind) => hasTerm(kind, fewer)) ? fewer : kept;
  }, term);
}

function candidateOf(terms, worth, ins, outs) {
  const inside = ins.reduce((sum, kind) => sum + kind.inside, 0);
  const outside = outs.reduce((sum, kind) => sum + kind.outside, 0);
  return { terms, worth, ins, outs, inside, outside };
}

// The terms that could be added. The counts of an "or" are estimates: a kind may have both values.
function* narrowerTerms(parent, axes, areAkin) {
  const [inside, outside] = [new Uint32Array(axes.length), new Uint32Array(axes.length)];
  for (const kind of parent.ins) for (const trait of kind.traits) inside[trait] += kind.inside;
  for (const kind of parent.outs) for (const trait of kind.traits) outside[trait] += kind.outside;
  const purity = (trait) => inside[trait] / (inside[trait] + outside[trait]);
  const byAxis = new Map();
  axes.forEach((axis, trait) => {
    if (!inside[trait] || outside[trait] === parent.outside) return; // It would shed nothing.
    if (!byAxis.has(axis)) byAxis.set(axis, []);
    byAxis.get(axis).push(trait);
  });
  for (const [axis, values] of byAxis) {
    values.sort((a, b) => purity(b) - purity(a) || inside[b] - inside[a]);
    const akin = values.filter((value) => areAkin(values[0], value));
    const joined = akin.slice(1, axis.widest).map((_, at) => akin.slice(0, at + 2));
    for (const term of [...values.map((value) => [value]), ...joined]) {
      const sum = (counts) => term.reduce((total, trait) => total + counts[trait], 0);
      yield {
        parent,
        term: term.sort((a, b) => a - b),
        worth: parent.worth * axis.worth * WORTH_OF_OR ** (term.length - 1),
        inside: Math.min(parent.inside, sum(inside)),
        outside: Math.min(parent.outside, sum(outside)),
      };
    }
  }
}
