// Searching. Every word must be found: in the case, in its lane's name, or in what the lane said.

const TYPE_NAMED = new Map(data.vocabulary.types);
// These are only ever whole words, or `fp16` would find `bfp16`, and `float` `bfloat16`.
const WHOLE_WORDS = new Set(
  [...TYPE_NAMED.keys(), ...data.vocabulary.layouts].map((word) => word.toLowerCase()),
);
const SAME_IN_OPS = [
  ["fwd", "forward"],
  ["bwd", "backward"],
  ["batchnorm", "bnorm"], // MIOpen's name, which also holds `bn`.
  ["batchnorm", "batch_norm"],
  ["layernorm", "layer_norm"],
  ["rmsnorm", "rms_norm"],
  ["resample", "pooling"],
  ["sdpa", "flash_attention"],
  ["sdpa", "fmha"],
];
// An option's own name finds the cases that make use of it: `groups`, but not with groups=one.
const PLAIN_VALUES = new Set(["none", "no", "one", "unit", "equal", "packed", "without"]);
const FAILED_WORD = "is:failed";

// Words in double quotes are one phrase.
function wordsIn(text) {
  const matches = (text ?? "").toLowerCase().matchAll(/"([^"]+)"?|[^\s",]+/g);
  return [...matches].map(([word, phrase]) => phrase ?? word);
}

// `relu` finds relu_fwd, but `saved` must not find not_saved.
const partsOf = (value) => (/(^|_)not?_/.test(value) ? [] : value.split("_"));

// Names of which any part is found, and terms that are found whole.
const namesOfTraits = remembered(({ ops, types, layouts, options }) => {
  const values = options.map(([, value]) => value);
  const aliases = data.vocabulary.ops
    .filter(([op, , implied]) => ops.includes(op) && implied.every((each) => values.includes(each)))
    .map(([, alias]) => alias);
  const own = ops.join(" ").toLowerCase();
  const respelt = SAME_IN_OPS.flatMap(([a, b]) => [own.replaceAll(a, b), own.replaceAll(b, a)]);
  const stems = aliases.map((alias) => alias.split("_")[0]);
  const terms = [
    ...types,
    ...layouts,
    // Such as conv3d and maxpool2d.
    ...options.filter(([axis]) => axis === "spatial").flatMap(([, d]) => stems.map((s) => s + d)),
    ...options.flatMap(([axis, value]) => [`${axis}=${value}`, value, ...partsOf(value)]),
    ...options.filter(([, value]) => !PLAIN_VALUES.has(value)).map(([axis]) => axis),
  ];
  return {
    names: distinct([own, ...respelt, ...aliases]).join("\n"),
    terms: new Set(terms.map((term) => term.toLowerCase())),
  };
});

const textOfReading = remembered(({ outcome, caveat, failed, known, solver, notes }) =>
  [outcome, caveat, failed && `${FAILED_WORD} is:${known ? "known" : "unexpected"}`, solver, ...notes]
    .filter(Boolean)
    .join("\n")
    .toLowerCase(),
);

// An engine's and a target's own names, their parts, and the GPUs' models, such as MI300X.
const namesOfLane = remembered(({ engine, target }) => {
  const [arch] = target.split(" ");
  const { family = "", products = "" } =
    data.vocabulary.architectures.find((each) => each.arch === arch) ?? {};
  const models = products.split(/[ ,]+/).filter((word) => /\d\d|^[A-Z]\d/.test(word));
  const parts = `${engine} ${target} ${family}`.split(/[ _-]/);
  const others = [arch.replace("_", ""), family.replaceAll(" ", ""), ...models, ...parts];
  const lowered = (names) => names.map((name) => name.toLowerCase());
  return { own: lowered([engine, arch]), others: lowered([engine, arch, ...others]) };
});

// Where one word is found.
function placesOf(word) {
  const whole = WHOLE_WORDS.has(word) && new RegExp(`(?<![a-z0-9])${word}(?![a-z0-9])`);
  const isIn = (text) => (whole ? whole.test(text) : text.includes(word));
  const inTraits = remembered((traits) => {
    const { names, terms } = namesOfTraits(traits);
    return terms.has(TYPE_NAMED.get(word) ?? word) || isIn(names);
  });
  const inCase = cases.map(
    ({ prefix, name, traits }) => inTraits(traits) || isIn((prefix + name).toLowerCase()),
  );
  const inReading = data.readings.map((reading) => isIn(textOfReading(reading)));
  // Else `conv` would find every case of an engine called CONV_ENGINE.
  const isOfCases = inCase.includes(true);
  const inLane = (lane) => {
    if (!lane.engine) return false;
    const { own, others } = namesOfLane(lane);
    return own.includes(word) || (!isOfCases && others.some((name) => name.startsWith(word)));
  };
  return { inCase, inReading, inLane, isOfReadings: inReading.includes(true) };
}

// A function from a lane to those of the listed cases that the text finds there.
function search(text, listed) {
  const places = wordsIn(text).map(placesOf);
  // Lanes that leave the same words to the cases alone share one list.
  const byCaseAlone = remembered((key) => {
    const needed = places.filter((_, at) => key[at] === "1");
    return needed.length ? listed.filter(({ at }) => needed.every((p) => p.inCase[at])) : listed;
  });
  return (lane) => {
    const open = places.filter(({ inLane }) => !inLane(lane));
    const said = open.filter(({ isOfReadings }) => isOfReadings);
    const key = places.map((place) => Number(open.includes(place) && !said.includes(place)));
    const found = byCaseAlone(key.join(""));
    const isFound = (at, { inCase, inReading }) =>
      inCase[at] || lane.layers.some(({ readings }) => inReading[readings[at]]);
    return said.length ? found.filter(({ at }) => said.every((p) => isFound(at, p))) : found;
  };
}

function wordsFoundNowhere(text) {
  const isFound = ({ inCase, isOfReadings, inLane }) =>
    inCase.includes(true) || isOfReadings || data.lanes.some(inLane);
  return wordsIn(text).filter((word) => !isFound(placesOf(word)));
}

// Typing makes one step in the history, and not one for each letter.
function keepInAddress(box, key, alsoCleared = {}) {
  addressKeys.set(key, () => true);
  box.oninput = () => go({ [key]: box.value, ...alsoCleared }, view.get(key) && "replaceState");
  drawers.push(() => {
    if (box.value !== (view.get(key) ?? "")) box.value = view.get(key) ?? "";
  });
}
