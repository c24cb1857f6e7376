"""A workload's coverage, as a person reads it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from hipclaim.claims.claimant import Claimant
from hipclaim.util.printing import aligned, counted
from hipclaim_scripts.workloads.coverage import LaneCoverage, Standing, kind_of_target

_SHOWN = 5
_TITLES = ("Exact", "Option only", "No claim", "Not converted", "Exact calls")


class Line(NamedTuple):
    calls: int
    subject: str
    note: str = ""


def coverage_text(lanes: Sequence[LaneCoverage], *, in_full: bool) -> Iterator[str]:
    if not lanes:
        return
    yield from aligned([("Engine", "Target", *_TITLES), *map(_row, lanes)], len(_TITLES))
    alike = defaultdict(list)
    for one in lanes:
        alike[tuple(_details(one, in_full))].append(one.lane)
    for details, named in alike.items():
        if details:
            yield from ("", f"{_together(named)}:", *details)


def _row(one: LaneCoverage) -> list[str]:
    counts = [*(len(one.having(standing)) for standing in Standing), len(one.workload.unconverted)]
    calls = sum(problem.calls for problem in one.having(Standing.EXACT))
    share = f"{calls:,} of {one.workload.calls:,}"
    return [one.lane.engine, target_name(one.lane), *(f"{n:,}" for n in counts), share]


def target_name(lane: Claimant) -> str:
    remark = " (emulated)" if kind_of_target(lane.arch) == "emulated" else ""
    return f"{lane.arch} {lane.platform}{remark}"


def lane_name(lane: Claimant) -> str:
    return f"{lane.engine} on {target_name(lane)}"


def _together(lanes: Sequence[Claimant]) -> str:
    by_engine = defaultdict(list)
    for lane in lanes:
        by_engine[lane.engine].append(f"{lane.arch} {lane.platform}")
    return "; ".join(f"{engine} on {', '.join(names)}" for engine, names in by_engine.items())


def _details(one: LaneCoverage, in_full: bool) -> Iterator[str]:
    lines = defaultdict(list)
    for problem, answer in one.answers.items():
        if answer.note or answer.standing is not Standing.EXACT:
            lines[answer.standing].append(Line(problem.calls, problem.subject, answer.note))
    for standing, title in (
        (Standing.NONE, "No claim"),
        (Standing.OPTION, "Only its options are claimed"),
        (Standing.EXACT, "Claimed with a wider tolerance"),
    ):
        yield from most_frequent(title, lines[standing], in_full)


def most_frequent(title: str, lines: Iterable[Line], in_full: bool) -> Iterator[str]:
    ordered = sorted(lines, key=lambda line: -line.calls)
    shown = ordered if in_full else ordered[:_SHOWN]
    if ordered:
        part = f" (the {len(shown)} most frequent of {len(ordered):,})" if ordered != shown else ""
        yield f"  {title}{part}:"
    for calls, subject, note in shown:
        yield f"  {counted(calls, 'call'):>12}  {subject}" + (f": {note}" if note else "")
