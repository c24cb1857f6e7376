"""Opening the HTML page of a large suite in headless Chromium, with and without reports."""

import shutil
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING

from benchmarks.speed.figure import CannotMeasureError, Figure, Options
from benchmarks.speed.process import HIPCLAIM, timed
from benchmarks.speed.suites import write_claims
from benchmarks.speed.synthetic_claims import ENGINES, TARGETS

if TYPE_CHECKING:
    from playwright.sync_api import Browser

SEARCH = "conv nhwc solver"  # An op, a layout, and a word of a reason.
# The second frame starts when the first has been painted.
_PAINTED = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


def measure(options: Options) -> Iterator[Figure]:
    if not (find_spec("playwright") and (chromium := shutil.which("chromium"))):
        raise CannotMeasureError("it needs playwright, and chromium on PATH")
    from playwright.sync_api import sync_playwright

    root = options.scratch / "suite"
    cases = write_claims(root, 0.01, 1) if options.small else write_claims(root, 1 / 6, 20)
    rows = cases * len(ENGINES) * len(TARGETS)
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        for reports, flags in (("no reports", ()), (f"{rows:,} rows", ("--reports", "reports"))):
            file = options.scratch / f"{reports}.html"
            render = timed((*HIPCLAIM, "render", "--html", file, *flags), root).succeeded()
            visits = [visit(browser, file, cases) for _ in range(options.repeats)]
            opening, busy, searching = map(median, zip(*visits, strict=True))
            yield Figure(
                f"Opening the page of {cases:,} cases, with {reports}",
                opening,
                "s",
                at_most=2,
                note=f"the browser's CPU {busy:.2g} s; a search {searching:.2g} s; "
                f"{file.stat().st_size / 1e6:.3g} MB; `render`'s CPU {render.cpu_seconds:.3g} s",
            )


def visit(browser: "Browser", file: Path, cases: int) -> tuple[float, float, float]:
    """Seconds until a new tab paints the matrix, its CPU time, and seconds for a search."""
    with browser.new_page() as page:
        before = _cpu_seconds(browser)
        start = time.perf_counter()
        page.goto(file.as_uri())
        page.evaluate(_PAINTED)
        opening = time.perf_counter() - start
        busy = _cpu_seconds(browser) - before
        whole = page.inner_text("#totals")
        if not whole.startswith(f"{cases:,} cases") or not page.is_visible("#matrix"):
            raise CannotMeasureError(f"the page does not show {cases:,} cases: {whole}")
        start = time.perf_counter()
        page.fill("#q", SEARCH)
        page.evaluate(_PAINTED)
        searching = time.perf_counter() - start
        if page.inner_text("#totals") == whole:
            raise CannotMeasureError("the search changed nothing")
    return opening, busy, searching


def _cpu_seconds(browser: "Browser") -> float:
    """Of all its processes together. Unlike the time taken, other work hardly changes it."""
    processes = browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"]
    return float(sum(process["cpuTime"] for process in processes))
