// The traits by which groups of cases are described, in the words that `hipclaim diff` uses.

// In the order in which they are named: what comes before a value, how many values an "or" may
// join, and what the axis is worth. Where a case is filed explains least, so it is a last resort.
const TRAIT_AXES = new Map(
  Object.entries({
    op: ["", 3, 0.92],
    graph: ["", 1, 0.8],
    dtype: ["", 4, 0.88],
    "layout name": ["", 3, 0.8],
    layout: ["", 2, 0.81],
    spatial: ["", 2, 0.8],
    rank: ["rank ", 2, 0.7],
    option: [null, 4, 0.85],
    tier: ["tier ", 3, 0.6],
    bundle: ["in ", 1, 0.4],
  }).map(([name, [lead, widest, worth]], order) => [name, { name, lead, widest, worth, order }]),
);

function traitPairs(traits, prefix) {
  const on = (axis, values) => values.map((value) => [axis, value]);
  const isName = (layout) => layout === layout.toUpperCase();
  const layouts = traits.layouts.filter((layout) => layout !== NO_LAYOUT);
  return [
    ...on("op", traits.ops),
    ...on("graph", traits.rejection ? ["expected rejection"] : []),
    ...on("graph", traits.ops.length > 1 ? ["fused"] : []),
    ...on("dtype", traits.types),
    ...on("layout name", layouts.filter(isName)),
    ...on("layout", layouts.filter((layout) => !isName(layout))),
    ...on("rank", traits.ranks),
    ...traits.options.map(optionPair),
    ["tier", prefix.split("_")[0]],
    ["bundle", prefix.slice(0, -1)],
  ];
}

// A user's op may call an axis anything, so its name is kept apart from those above.
const optionPair = ([axis, value]) => [axis === "spatial" ? axis : `${axis} `, value];

// Every trait by its number, and each case's kind: the list of its traits, shared by like cases.
const traitTable = remembered(() => {
  const [axes, values] = [[], []];
  const numbersOn = remembered((name) => {
    const axis = TRAIT_AXES.get(name) ?? { ...TRAIT_AXES.get("option"), lead: name };
    return remembered((value) => {
      values.push(value);
      return axes.push(axis) - 1;
    });
  });
  const numberOf = ([axis, value]) => numbersOn(axis)(value);
  const kinds = remembered((traits) =>
    remembered((prefix) => traitPairs(traits, prefix).map(numberOf)),
  );
  const kindOf = cases.map(({ traits, prefix }) => kinds(traits)(prefix));
  // Ops share the names of axes: a pooling's mode and a reduction's have nothing else in common.
  const opsWith = values.map(() => new Set());
  for (const kind of new Set(kindOf)) {
    const ops = kind.filter((trait) => axes[trait].name === "op");
    if (ops.length === 1) for (const trait of kind) opsWith[trait].add(ops[0]);
  }
  const areAkin = (one, other) =>
    axes[one].name !== "option" || [...opsWith[one]].some((op) => opsWith[other].has(op));
  return { axes, values, kindOf, areAkin };
});

// Such as ["ConvolutionFwd", "bf16", "groups depthwise or grouped"].
function termWords(terms) {
  const { axes, values } = traitTable();
  return terms
    .toSorted(([a], [b]) => axes[a].order - axes[b].order)
    .map((term) => axes[term[0]].lead + term.map((at) => values[at]).sort().join(" or "));
}
