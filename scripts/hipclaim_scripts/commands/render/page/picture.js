// Where in a tensor the wrong elements lie. `Picture` in findings.py describes the data.

const SQUARE = 12;
// Size tells them apart, not colour: each has its meaning, and its side as a share of a square's.
const SHADES = new Map([
  ["#", ["all wrong", 0.95]],
  ["x", ["half or more", 0.65]],
  ["o", ["under half", 0.4]],
  [".", ["none wrong", 0.12]],
  ["?", ["not looked at", 0]],
]);

function vector(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function squares(rows) {
  const [width, height] = [rows[0].length, rows.length];
  const square = (shade, x, y) => {
    if (shade === "?") return vector("path", { d: `M${x + 0.15} ${y + 0.85}l.7 -.7` });
    const side = SHADES.get(shade)[1];
    const [left, top] = [x, y].map((start) => start + (1 - side) / 2);
    const tone = shade === "." ? "right" : "wrong";
    return vector("rect", { x: left, y: top, width: side, height: side, class: tone });
  };
  const drawn = rows.flatMap((row, y) => [...row].map((shade, x) => square(shade, x, y)));
  const size = { viewBox: `0 0 ${width} ${height}`, width: width * SQUARE };
  return vector("svg", { ...size, class: "squares", "aria-hidden": true }, ...drawn);
}

const axisEnds = (size, way) =>
  element("div", { class: `ends ${way}` }, small("0"), small(number(size - 1)));

function planeOf({ dims, plane: [down, across], grid }) {
  return element(
    "div",
    { class: "plane" },
    element("small", { class: "axis" }, `dim ${down} ↓`),
    axisEnds(dims[down], "down"),
    element("div", {}, squares(grid)),
    element("div", { class: "under" }, axisEnds(dims[across], ""), small(`dim ${across} →`)),
  );
}

function stripsOf({ dims, along }) {
  const strip = (shades, dim) => [
    small(`dim ${dim}`),
    element("div", {}, small("0"), squares([shades]), small(number(dims[dim] - 1))),
  ];
  return element("div", { class: "strips" }, along.map(strip));
}

// The indices of the spans that hold a wrong element, as in "0–3, 7".
function wrongSpans(shades, size) {
  const start = (span) => Math.ceil((span * size) / shades.length);
  const runs = [...shades.matchAll(/[#xo]+/g)].map(({ index, 0: run }) =>
    [...new Set([start(index), start(index + run.length) - 1])].map((at) => number(at)).join("–"),
  );
  return `${size > shades.length ? "within" : "at"} ${runs.join(", ")}`;
}

function lookedAt({ dims, total, seen, wrong, judge }) {
  const size = dims.reduce((product, each) => product * each, 1);
  if (seen === size) return `Drawn from all ${counted(size, "element")}.`;
  const part = `This speaks only of ${number(seen)} of the ${number(size)} elements`;
  if (wrong < total) return `${part}, which hold ${number(wrong)} of the ${number(total)} wrong.`;
  if (judge === "gpu") return `${part}, which hold every one that was found wrong.`;
  return `${part}: this reference judged no others, and more may be wrong.`;
}

function pictureOf(picture) {
  const { tensor, dims, solver, along, grid } = picture;
  const title = `${tensor} [${dims.join(", ")}]${solver ? `, by solver ${solver}` : ""}`;
  const places = along.map((shades, dim) => `dim ${dim} ${wrongSpans(shades, dims[dim])}`);
  const alternative = `Wrong elements of ${title}: ${places.join("; ") || "its only one"}.`;
  const key = ([shade, [meaning]]) => element("small", {}, squares([shade]), ` ${meaning}`);
  return element(
    "figure",
    { class: "picture" },
    element(
      "div",
      { role: "img", "aria-label": alternative },
      grid.length > 0 && planeOf(picture),
      stripsOf(picture),
      element("div", { class: "key" }, [...SHADES].map(key)),
    ),
    element("figcaption", {}, `${alternative} ${lookedAt(picture)}`),
  );
}
