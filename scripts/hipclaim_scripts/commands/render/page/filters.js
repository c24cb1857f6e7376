// The filters, and the cases that pass them.

const FILTERS = ["op", "engine", "target", "type", "layout"];
const choices = {
  op: distinct(data.traits.flatMap((traits) => traits.ops)),
  engine: distinct(data.lanes.map((lane) => lane.engine)),
  target: data.targets.map((target) => target.name),
  type: distinct(data.traits.flatMap((traits) => traits.types)),
  layout: distinct(data.traits.flatMap((traits) => traits.layouts)),
};

let selected; // The cases that pass the filters. A new array only when the filters change.
const withOp = (op) => (op ? selected.filter(({ traits }) => traits.ops.includes(op)) : selected);

function drawFilters() {
  for (const name of FILTERS) {
    const chosen = view.get(name);
    const values = new Set(chosen ? [...choices[name], chosen] : choices[name]);
    const options = [...values].map((value) => new Option(value, value));
    byId(name).replaceChildren(new Option("All", ""), ...options);
    byId(name).value = chosen ?? "";
    byId(name).classList.toggle("set", Boolean(chosen));
  }
  byId("clear").ariaDisabled = !FILTERS.some((name) => view.get(name));
}

let drawnFilters;
drawers.push(() => {
  // Left alone while only the drawer changes, so that the focus has a cell to return to.
  const filters = JSON.stringify(FILTERS.map((name) => view.get(name)));
  if (filters === drawnFilters) return;
  drawnFilters = filters;
  drawFilters();
  drawMatrix();
});
byId("filters").onchange = ({ target }) => go({ [target.id]: target.value });
byId("clear").onclick = () => clear(FILTERS);
