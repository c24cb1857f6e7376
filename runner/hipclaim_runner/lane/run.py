"""Running a lane from start to end: select, open, run, report, conclude."""

import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from hipclaim.claims.report import Result, Row
from hipclaim.claims.verdict import Gap, Outcome
from hipclaim.suite.bundle import Entry
from hipclaim.suite.tier import Tier
from hipclaim.util.errors import FileError
from hipclaim.util.printing import storable
from hipclaim_runner.devices import has_gpus
from hipclaim_runner.lane.claims import Claims
from hipclaim_runner.lane.interruption import signals_as_interrupt
from hipclaim_runner.lane.output.paths import make_folder_for_failures, refuse_unfit_paths
from hipclaim_runner.lane.output.progress import progress
from hipclaim_runner.lane.output.summary import introduce
from hipclaim_runner.lane.output.writer import UNFINISHED, LaneWriter
from hipclaim_runner.lane.request import LaneRequest
from hipclaim_runner.lane.rows import CaseRunner, passes_offline, row_of
from hipclaim_runner.lane.selection import Selection, select_for
from hipclaim_runner.lane.start import start_lane
from hipclaim_runner.lane.totals import Conclusion
from hipclaim_runner.worker import Identity, Worker

if TYPE_CHECKING:
    from hipclaim_runner.lane.pytest.remote import Remote


@signals_as_interrupt()
def run_lane(request: LaneRequest, worker: Worker) -> int:
    """Returns the exit status. Raises `HipclaimError` if the lane cannot start, or not write.

    `worker` is a new one of the request's, which this closes.
    """
    started = time.monotonic()
    with worker:
        refuse_unfit_paths(request)
        # Importing pytest and selecting overlap with the worker's own start.
        from hipclaim_runner.lane.pytest.isolated import run_cases

        selection = select_for(request)
        lane = start_lane(request, worker)
        request, claims, identity = lane.request, lane.claims, lane.claims.identity
        to_run, excluded = _after_exclusions(selection.tier, selection.entries, claims)
        remotes = _remote_workers(request, worker, to_run)
        local = local_workers(request, identity, len(to_run), has_remotes=bool(remotes))

        make_folder_for_failures(request, to_run)
        deadline = started + (selection.tier.time_limit or math.inf)
        runner = CaseRunner(request, claims, worker, deadline)
        writer = LaneWriter(lane, started, selection.tiers)
        introduce(identity, worker.passed_over, lane.config, len(to_run), local + len(remotes))
        with _recording(writer, len(selection.entries)) as record:
            for row in excluded:
                record(row)
            run_cases(runner, to_run, local, remotes, record)
        conclusion = _conclude(writer, selection, runner)

    writer.publish(conclusion)
    writer.summary(selection.notes).show(conclusion)
    return conclusion.status


@contextmanager
def _recording(writer: LaneWriter, selected: int) -> Iterator[Callable[[Row], None]]:
    """Gives the function to call with each row, and ends the report."""
    try:
        with progress(writer.totals, selected) as advance:

            def record(row: Row) -> None:
                writer.add(row)
                advance(row)

            yield record
            writer.end(selected)  # Before the bar is cleared, on a terminal that may be gone.
    except BaseException:
        with suppress(FileError):  # The first error says more, and the file is red already.
            writer.write_junit(UNFINISHED)
        raise


def _remote_workers(
    request: LaneRequest, worker: Worker, to_run: Sequence[Entry]
) -> list["Remote"]:
    if not request.remotes or not to_run:
        return []
    from hipclaim_runner.lane.pytest.remote import admit
    from hipclaim_runner.lane.pytest.spreading import Assignment

    assignment = Assignment.of(request, worker.open(), to_run)
    worker.rest()
    return admit(request.remotes, assignment)


def local_workers(
    request: LaneRequest, identity: Identity, cases: int, *, has_remotes: bool
) -> int:
    if has_remotes:
        return min(cases, request.workers or 0)
    if storable(str(Path.cwd())) != str(Path.cwd()):
        return 1  # xdist's processes do not start in a folder whose name is not UTF-8.
    wanted = _default_workers(identity, cases) if request.workers is None else request.workers
    return max(1, min(cases, wanted))


def _default_workers(identity: Identity, cases: int) -> int:
    """As many as have enough cases each to repay their start, and one for every GPU."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    if not has_gpus(identity.kind):
        return min(cores or 1, 16, cases // 16)
    # Small cases are mostly Python. Each worker needs memory for a context and more.
    on_each = min(max(identity.memory_bytes // (4 * 2**30), 4), 16)
    return min(cores or 1, on_each * identity.gpus, max(identity.gpus, cases // 128))


def _after_exclusions(
    tier: Tier, entries: Sequence[Entry], claims: Claims
) -> tuple[list[Entry], list[Row]]:
    """The cases to run, and the rows of those that the tier leaves out on this target."""
    _, arch, platform = claims.claimant
    kept, rows = [], []
    for entry in entries:
        exclusion = tier.excluding(entry.test, arch, platform)
        if exclusion and not claims.problem(entry):
            reason = f"left out of the tier by {exclusion.label}"
            result = Result.of(Outcome.SKIPPED, reason, Gap.TIER)
            rows.append(row_of(entry, claims, result))
        else:
            kept.append(entry)
    return kept, rows


def _conclude(writer: LaneWriter, selection: Selection, runner: CaseRunner) -> Conclusion:
    """A shard may prove nothing and hold no claim, so long as the whole selection does."""
    request, claims, totals = runner.request, runner.claims, writer.totals
    others, _ = _after_exclusions(selection.tier, selection.of_other_shards, claims)
    claimed_elsewhere = any(claims.holds(entry) or claims.problem(entry) for entry in others)

    def witness() -> str | None:
        """A case of another shard that passes here. Its row is that shard's to report."""
        with suppress(KeyboardInterrupt):
            for entry in sorted(others, key=lambda entry: not claims.holds(entry)):
                if totals.reaches_goal(row := runner.run(entry)) or passes_offline(row):
                    return row.test
        return None

    return totals.conclusion(
        writer.account, request, claimed_elsewhere=claimed_elsewhere, witness=witness
    )
