// Keeps the keyboard's focus in sight. To a browser, what lies under a sticky heading is visible.

document.addEventListener("focusin", ({ target }) => {
  const table = target.closest("table");
  if (!table || !target.matches(":focus-visible")) return; // A click's target must not move.
  const row = target.closest("tr");
  const isSticky = (heading) => heading && getComputedStyle(heading).position === "sticky";
  const [above, beside] = [table.tHead?.querySelector("th"), row.querySelector("th")];
  const top = isSticky(above) ? above.offsetHeight : 0;
  const left = isSticky(beside) && !beside.contains(target) ? beside.offsetWidth : 0;
  target.style.scrollMargin = `${top + 10}px 6px 6px ${left + 10}px`;
  target.scrollIntoView({ block: "nearest", inline: "nearest" });
});
