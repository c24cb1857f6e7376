"""How far a lane has got: a bar on a terminal, and plain lines anywhere else."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from hipclaim.claims.report import Row
from hipclaim.claims.verdict import Outcome
from hipclaim.util.printing import on_terminal, say
from hipclaim_runner.lane.rows import fails_lane
from hipclaim_runner.lane.totals import Totals

_FAILURES_ANNOUNCED = 20
_SECONDS_BETWEEN_LINES = 10


@contextmanager
def progress(totals: Totals, total: int) -> Iterator[Callable[[Row], None]]:
    """Gives the function to call with each row, once `totals` has it."""
    with (_bar if on_terminal() else _lines)(total) as show:

        def advance(row: Row) -> None:
            if row.outcome is Outcome.NOT_RUN:
                return
            failed = len(totals.failures)
            if fails_lane(row) and failed <= _FAILURES_ANNOUNCED:
                known = "" if row.known_failure is None else " (listed as a known failure)"
                say(f"{row.test}: {row.outcome}{known}")
            show(len(totals.rows), f"{totals.outcomes[totals.goal]} {totals.goal}, {failed} failed")

        yield advance


@contextmanager
def _lines(total: int) -> Iterator[Callable[[int, str], None]]:
    last_line = time.monotonic()

    def show(done: int, counts: str) -> None:
        nonlocal last_line
        if time.monotonic() - last_line >= _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            say(f"[{done}/{total}] {counts}")

    yield show


@contextmanager
def _bar(total: int) -> Iterator[Callable[[int, str], None]]:
    from rich import progress as widgets

    columns = (
        widgets.BarColumn(),
        widgets.MofNCompleteColumn(),
        widgets.TimeElapsedColumn(),
        widgets.TextColumn("{task.description}"),
    )
    with widgets.Progress(*columns, transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("", total=total)
        yield lambda done, counts: bar.update(task, completed=done, description=counts)
