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
const LEAST_SHARE = 0.004; // Of the cases to be grouped. The search ends at a smaller group.
const BEAM_WIDTH = 5;
const WORTH_OF_OR = 0.93;
const STRICTNESS = 3; // A description's score falls by this power of its precision.

function hasTerm({ traits }, term) {
  for (const trait of term) if (traits.includes(trait)) return true;
  return false;
}

const fitsTerms = (kind, terms) => terms.every((term) => hasTerm(kind, term));
const keyOfTerms = (terms) => terms.map(String).sort().join(" ");

function commonTraits(kinds) {
  return kinds[0].traits.filter((trait) => kinds.every(({ traits }) => traits.includes(trait)));
}

// Some kinds' cases, `inside` or `outside`. It remembers its counts and its parts.
class Pool {
  #counts;
  #narrowed = new Map();

  constructor(kinds, field) {
    Object.assign(this, { kinds, field, size: kinds.reduce((sum, kind) => sum + kind[field], 0) });
  }

  counts(length) {
    if (this.#counts) return this.#counts;
    const counts = new Uint32Array(length);
    for (const { traits, [this.field]: count } of this.kinds) {
      for (let at = 0; at < traits.length; at++) counts[traits[at]] += count;
    }
    return (this.#counts = counts);
  }

  having(term) {
    const key = String(term);
    if (!this.#narrowed.has(key)) {
      const kinds = this.kinds.filter((kind) => hasTerm(kind, term));
      this.#narrowed.set(key, new Pool(kinds, this.field));
    }
    return this.#narrowed.get(key);
  }
}

// Each kind is `{ traits, inside, outside }`: how many of its cases are to be grouped, and how
// many they are to be told from.
const poolsOf = (kinds) =>
  ["inside", "outside"].map((field) => new Pool(kinds.filter((kind) => kind[field]), field));

// Every kind with cases inside ends in exactly one group. At most `searches` groups are sought, as
// each search reads every kind.
function groupKinds([left, others], axes, areAkin, searches) {
  const groups = [];
  const fewest = LEAST_SHARE * left.size;
  const take = (terms, isMember) => {
    groups.push({ terms, kinds: left.kinds.filter(isMember) });
    left = new Pool(left.kinds.filter((kind) => !isMember(kind)), "inside");
  };
  if (left.size && !others.size) take([], () => true);
  while (left.size && groups.length < Math.min(searches, MOST_SOUGHT)) {
    const { terms, ins } = bestDescription(left, others, axes, areAkin);
    if (!terms.length || ins.size < fewest) break;
    const needed = terms.map((term) => withoutIdleValues(term, ins.kinds));
    take(needed, (kind) => fitsTerms(kind, needed));
  }
  for (const [first, alike] of Map.groupBy(left.kinds, ({ traits }) => traits[0])) {
    const terms = first === undefined ? [] : sharpened(first, alike, others, axes);
    groups.push({ terms, kinds: alike });
  }
  return groups;
}

// The trait, and whichever other that these kinds share sheds most cases outside, if it sheds half.
function sharpened(first, kinds, others, axes) {
  const outside = others.having([first]).counts(axes.length);
  const cost = (trait) => (kinds.length + outside[trait]) / axes[trait].worth;
  const [second] = commonTraits(kinds).sort((a, b) => cost(a) - cost(b));
  return 2 * cost(second) < cost(first) ? [[first], [second]] : [[first]];
}

// A beam search. A description is good if it fits many cases inside and hardly any outside; while
// it is still growing, it is forgiven those outside, which a further term may shed.
function bestDescription(left, others, axes, areAkin) {
  const merit = ({ inside, outside, worth }, power) =>
    inside * worth * (inside / (inside + outside)) ** power;
  const bestOf = (list) =>
    list.reduce((one, other) => (merit(other, STRICTNESS) > merit(one, STRICTNESS) ? other : one));
  const measured = (terms, worth, ins, outs) => {
    return { terms, worth, ins, outs, inside: ins.size, outside: outs.size };
  };
  let best = measured([], 1, left, others);
  let beam = [best];
  for (let length = 1; length <= MOST_TERMS; length++) {
    const listed = beam.flatMap((parent) => narrowerTerms(parent, axes, areAkin));
    if (!listed.length) break;
    const grown = new Map();
    const promising = listed.toSorted((a, b) => merit(b, 1) - merit(a, 1));
    for (const { parent, term, worth } of [bestOf(listed), ...promising]) {
      const terms = [...parent.terms, term];
      if (grown.has(keyOfTerms(terms))) continue;
      const [ins, outs] = [parent.ins.having(term), parent.outs.having(term)];
      if (grown.set(keyOfTerms(terms), measured(terms, worth, ins, outs)).size > BEAM_WIDTH) break;
    }
    best = bestOf([best, ...grown.values()]);
    const toBeat = merit(best, STRICTNESS);
    beam = [...grown.values()].filter((each) => each.outside && each.inside * each.worth > toBeat);
  }
  return best;
}

// "fp8 or fp8_e4m3" says no more than one of the two.
function withoutIdleValues(term, kinds) {
  return term.reduce((kept, value) => {
    const fewer = kept.filter((other) => other !== value);
    return kinds.every((kind) => hasTerm(kind, fewer)) ? fewer : kept;
  }, term);
}

// The terms that could be added. The counts of an "or" are estimates: a kind may have both values.
function narrowerTerms(parent, axes, areAkin) {
  const [inside, outside] = [parent.ins, parent.outs].map((pool) => pool.counts(axes.length));
  const purity = (trait) => inside[trait] / (inside[trait] + outside[trait]);
  const shedding = [];
  for (let trait = 0; trait < axes.length; trait++) {
    if (inside[trait] && outside[trait] < parent.outside) shedding.push(trait);
  }
  return [...Map.groupBy(shedding, (trait) => axes[trait])].flatMap(([axis, values]) => {
    const weight = (trait) => inside[trait] * purity(trait) ** 2;
    const singles = values.toSorted((a, b) => weight(b) - weight(a)).slice(0, BEAM_WIDTH);
    const ranked = axis.widest > 1 ? values : [];
    ranked.sort((a, b) => purity(b) - purity(a) || inside[b] - inside[a]);
    const akin = ranked.filter((value) => areAkin(ranked[0], value));
    const joined = akin.slice(1, axis.widest).map((_, at) => akin.slice(0, at + 2));
    return [...singles.map((value) => [value]), ...joined].map((term) => {
      const sum = (counts) => term.reduce((total, trait) => total + counts[trait], 0);
      return {
        parent,
        term: term.sort((a, b) => a - b),
        worth: parent.worth * axis.worth * WORTH_OF_OR ** (term.length - 1),
        inside: Math.min(parent.inside, sum(inside)),
        outside: Math.min(parent.outside, sum(outside)),
      };
    });
  });
}
