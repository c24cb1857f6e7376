// Where a result comes from. Each source has its own word and its own border.

const EVIDENCE = new Map([
  ["hardware", ["GPU", "on hardware", "ran on the GPU itself."]],
  ["emulated", ["EMU", "emulated", "ran on a CPU that played the GPU, which proves nothing of it."]],
  ["stand-in", ["STAND-IN", "on a stand-in runtime", "ran on an imitation of the GPU's runtime."]],
  ["host", ["CPU", "on the host", "ran on the CPU, as no particular GPU."]],
  ["build", ["BUILD", "build only", "was only asked about or compiled: nothing ran."]],
  ["log", ["LOG", "from a log", "is from a test log, which does not say on what it ran."]],
]);

function evidenceTag(source, count) {
  if (!source) return "";
  const [mark, words] = EVIDENCE.get(source);
  const [shown, spoken] = [mark, words].map((text) => (count ? `${number(count)} ${text}` : text));
  const attributes = { class: `evidence ${source}`, role: "img", "data-mark": shown };
  return element("span", { ...attributes, "aria-label": spoken, title: spoken });
}

// For a cell of the matrix. Sources are counted only where there are several.
function evidenceOf(lane, listed) {
  const counts = new Map();
  for (const { at } of lane.layers.length ? listed : []) {
    const source = readingAt(lane.layers[0], at)?.evidence;
    if (source) increment(counts, source);
  }
  const sources = [...EVIDENCE.keys()].filter((source) => counts.has(source));
  return sources.map((source) => evidenceTag(source, counts.size > 1 && counts.get(source)));
}

if (hasReports) {
  const entry = ([source, [, , meaning]]) => element("li", {}, evidenceTag(source), ` ${meaning}`);
  const attributes = { id: "evidence-legend", "aria-label": "Where results come from" };
  byId("legend").append(element("ul", attributes, [...EVIDENCE].map(entry)));
}
