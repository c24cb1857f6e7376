"""Answering by a lane over the workload's own problems, in a suite that lasts for this run."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from hipclaim.claims.claimant import Claimant
from hipclaim.claims.report import Row
from hipclaim.claims.verdict import FAILED_IN_USE, Outcome
from hipclaim.suite.bundle import Entry
from hipclaim.suite.suite import TIERS, Suite
from hipclaim.util.printing import aligned, counted, first_line, say
from hipclaim_runner.devices import runs_on_cpu
from hipclaim_runner.lane.claims import weaknesses
from hipclaim_runner.lane.interruption import signals_as_interrupt
from hipclaim_runner.lane.output.progress import progress
from hipclaim_runner.lane.output.summary import introduce
from hipclaim_runner.lane.pytest.isolated import run_cases
from hipclaim_runner.lane.request import LaneRequest
from hipclaim_runner.lane.rows import CaseRunner
from hipclaim_runner.lane.run import local_workers
from hipclaim_runner.lane.start import start_lane
from hipclaim_runner.lane.totals import Totals
from hipclaim_runner.worker import Worker
from hipclaim_scripts.commands.covers.verdict import Verdict, lane_json
from hipclaim_scripts.workloads.coverage_text import (
    Line,
    lane_name,
    most_frequent,
    target_name,
)
from hipclaim_scripts.workloads.placing import Placer
from hipclaim_scripts.workloads.relatives import is_too_large
from hipclaim_scripts.workloads.workload import Problem, Workload
from hipclaim_scripts.workloads.writing import write_cases

_NOT_COUNTED = "not_counted"  # It passed, but not by the check that a claim stands for.


@signals_as_interrupt()
def by_running(request: LaneRequest, workload: Workload, in_full: bool) -> Verdict:
    spec = request.spec
    # Standard output is for the answer, which may be JSON.
    with redirect_stdout(sys.stderr), Worker(spec) as worker, _scratch_suite() as scratch:
        entries = _as_cases(workload, scratch)
        lane = start_lane(request, worker)  # With the configuration of the real suite.
        identity, totals = lane.claims.identity, Totals()
        local = local_workers(lane.request, identity, len(entries), has_remotes=False)
        introduce(identity, worker.passed_over, lane.config, len(entries), local)
        if runs_on_cpu(identity.kind) and (large := sum(is_too_large(p.graph) for p in entries)):
            say(f"Large for a CPU: {counted(large, 'problem')}. Ctrl-C gives the answer so far.")
        with progress(totals, len(entries)) as advance:

            def record(row: Row) -> None:
                totals.add(row)
                advance(row)

            if entries:
                runner = CaseRunner(replace(lane.request, suite=scratch), lane.claims, worker)
                run_cases(runner, list(entries.values()), local, [], record)
    by_test = {row.test: row for row in totals.rows}
    rows = {problem: by_test[entries[problem].test] for problem in workload.problems}
    weakened = weaknesses(identity, lane.request.settings)
    is_stand_in = runs_on_cpu(identity.kind) and spec.device == "auto" and not spec.arch
    return _verdict(workload, lane.claims.claimant, rows, weakened, is_stand_in, in_full)


@contextmanager
def _scratch_suite() -> Iterator[Suite]:
    with TemporaryDirectory(prefix="hipclaim-covers-") as folder:
        Path(folder, "bundles").mkdir()
        yield Suite.find(Path(folder))


def _as_cases(workload: Workload, scratch: Suite) -> dict[Problem, Entry]:
    """Named as `add` would name them in a new suite, and from the cheapest up."""

    def work(problem: Problem) -> int:
        return sum(node.op.work(node) for node in problem.graph.nodes if node.op)

    placer = Placer(scratch, TIERS[0], sorted(workload.problems, key=work))
    for destination in placer.destinations:
        write_cases(destination)
    entries = {entry.test: entry for entry in scratch.entries()}
    return {one.problem: entries[str(one.test)] for one in placer.placed}


def _verdict(
    workload: Workload,
    lane: Claimant,
    rows: dict[Problem, Row],
    weakened: tuple[str, ...],
    is_stand_in: bool,
    in_full: bool,
) -> Verdict:
    results = {problem: _result(row, weakened) for problem, row in rows.items()}
    counts = Counter({Outcome.VERIFIED.value: 0})
    counts.update(outcome for outcome, _ in results.values())
    counts["not_converted"] = len(workload.unconverted)
    titles = [outcome.replace("_", " ").capitalize() for outcome in counts]
    cells = [lane.engine, target_name(lane), *(f"{n:,}" for n in counts.values())]
    failed, unanswered = [], []
    for problem, (outcome, note) in results.items():
        line = Line(problem.calls, problem.subject, f"{outcome}: {first_line(note)}")
        if outcome in FAILED_IN_USE:
            failed.append(line)
        elif outcome != Outcome.VERIFIED:
            unanswered.append(line)
    widened = [
        Line(problem.calls, problem.subject, note)
        for problem, (outcome, note) in results.items()
        if outcome == Outcome.VERIFIED and note
    ]
    details = [
        *aligned([["Engine", "Target", *titles], cells], len(titles)),
        *most_frequent("Failed", failed, in_full),
        *most_frequent("Not verified", unanswered, in_full),
        *most_frequent("Verified with a wider tolerance", widened, in_full),
    ]
    if failed:
        details.append("To study a failure, make it a case with `hipclaim add`, and run that.")
    verified = counts[Outcome.VERIFIED]
    is_covered = verified == workload.size and not is_stand_in
    why = f"{verified:,} of {counted(workload.size, 'problem')} verified by {lane_name(lane)}"
    if is_stand_in:
        why += ", but no GPU opened; to accept the CPU, give --device host"
    listed = {p: {"outcome": outcome, "note": note} for p, (outcome, note) in results.items()}
    described = lane_json(lane, counts, listed, covered=is_covered, judged=not is_stand_in)
    return Verdict(is_covered, why, details, [described])


def _result(row: Row, weakened: tuple[str, ...]) -> tuple[str, str]:
    """An outcome and a note."""
    if row.outcome is not Outcome.VERIFIED:
        known = f"a known failure ({row.known_failure}): " if row.known_failure else ""
        return row.outcome.value, known + row.reason
    if weakened:
        return _NOT_COUNTED, f"the lane is weakened: {'; '.join(weakened)}"
    if row.gap:
        return _NOT_COUNTED, row.reason
    wider = [*(row.overrides if row.passed_by_override else ()), *row.numerics]
    return row.outcome.value, f"judged with {', '.join(wider)}" if wider else ""
