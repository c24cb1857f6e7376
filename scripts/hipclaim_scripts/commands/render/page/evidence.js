// Where a result comes from. Each source has its own word and its own border.

const EVIDENCE = new Map([
  ["hardware", ["GPU", "on hardware", "the GPU itself."]],
  ["emulated", ["EMU", "emulated", "a CPU that played the GPU, which is no proof for that GPU."]],
  ["stand-in", ["STAND-IN", "on a stand-in runtime", "a CPU behind an imitation of HIP's runtime."]],
  ["host", ["CPU", "on the host", "the CPU, as no particular GPU."]],
  ["build", ["BUILD", "build only", "asking the engine, or compiling: nothing ran."]],
  ["log", ["LOG", "from a log", "a test log, which does not say on what it ran."]],
]);

function evidenceTag(source, count) {
  if (!source) return "";
  const [mark, words] = EVIDENCE.get(source);
  const [shown, spoken] = [mark, words].map((text) => (count ? `${number(count)} ${text}` : text));
  const attributes = { class: `evidence ${source}`, role: "img", "data-mark": shown };
  return element("span", { ...attributes, "aria-label": spoken, title: spoken });
}

// For a cell of the matrix. Sources are counted only where there are several.
function evidenceOf(lane, alike) {
  const counts = new Map();
  for (const { at, count } of alike) {
    const source = readingAt(lane.layers[0], at)?.evidence;
    if (source) counts.set(source, (counts.get(source) ?? 0) + count);
  }
  const sources = [...EVIDENCE.keys()].filter((source) => counts.has(source));
  return sources.map((source) => evidenceTag(source, counts.size > 1 && counts.get(source)));
}

if (hasReports) {
  const entry = ([source, [, , what]]) => element("li", {}, evidenceTag(source), ` from ${what}`);
  const attributes = { id: "evidence-legend", "aria-label": "Where results come from" };
  byId("legend").append(element("ul", attributes, [...EVIDENCE].map(entry)));
}
