"""Answering from the suite's claims, for the engines and targets that are asked about."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from hipclaim.claims.claimant import Claimant
from hipclaim.engine.architectures import likely_arch
from hipclaim.engine.emulation import CLAIMABLE, emulated_arch
from hipclaim.suite.suite import Suite
from hipclaim.util.printing import counted, first_few, say
from hipclaim.util.spelling import did_you_mean
from hipclaim_scripts.commands.covers.verdict import Json, Verdict, lane_json
from hipclaim_scripts.workloads.coverage import Coverage, LaneCoverage, Standing, kind_of_target
from hipclaim_scripts.workloads.coverage_text import coverage_text, lane_name
from hipclaim_scripts.workloads.workload import Workload


def by_claims(
    suite: Suite,
    workload: Workload,
    engine: str | None,
    arch: str | None,
    platform: str | None,
    in_full: bool,
) -> Verdict:
    coverage = Coverage(suite, workload)
    if coverage.faulty:
        names = first_few(sorted(coverage.faulty), 3)
        say(
            f"warning: `hipclaim verify` finds faults in {names}, so claims may be missed", err=True
        )
    if arch:
        arch, platform = arch.partition(":")[0], platform or "linux"
    asked = (engine, arch, platform)
    chosen = [
        lane
        for lane in coverage.lanes
        if all(wanted in (None, own) for wanted, own in zip(asked, lane, strict=True))
    ]
    notes = [] if chosen else list(_hints(coverage.lanes, engine, arch))
    if not chosen and engine and arch and platform:
        chosen = [Claimant(engine, arch, platform)]
    lanes = [coverage.on(lane) for lane in chosen]
    judged = [one for one in lanes if arch or kind_of_target(one.lane.arch) == "gpu"]
    details = [*coverage_text(lanes, in_full=in_full), *notes]
    is_covered = bool(judged) and all(one.is_whole for one in judged)
    if judged:
        why = _why(judged, workload.size)
    elif lanes:
        why = f"no GPU has claims; to accept another target, name it, as in --arch {chosen[0].arch}"
    else:
        why = "the suite has no claims" + "".join(
            f" {word} {name}"
            for word, name in zip(("of", "on", "under"), asked, strict=True)
            if name
        )
    return Verdict(is_covered, why, details, [_json(one, one in judged) for one in lanes])


def _hints(lanes: Sequence[Claimant], engine: str | None, arch: str | None) -> Iterator[str]:
    engines = sorted({lane.engine for lane in lanes})
    if engine and engine not in engines:
        known = f"; claims are of {first_few(engines)}" if engines else ""
        yield f"No claim is kept under the name {engine}{did_you_mean(engine, engines) or known}."
    elif arch and (own := [lane for lane in lanes if engine in (None, lane.engine)]):
        targets = sorted({f"{lane.arch} {lane.platform}" for lane in own})
        yield f"There are claims only on {first_few(targets, 12)}{likely_arch(arch, CLAIMABLE)}."
        if any(lane.arch == emulated_arch(arch) for lane in own):
            yield f"Those on {emulated_arch(arch)} are emulated, and say nothing of a real GPU."
    yield "To verify the problems on this machine, add --run."


def _why(judged: Sequence[LaneCoverage], size: int) -> str:
    short = [one for one in judged if not one.is_whole]
    by_count = defaultdict(list)
    for one in short or judged:
        by_count[len(one.having(Standing.EXACT))].append(lane_name(one.lane))
    return "; ".join(
        f"{exact:,} of {counted(size, 'problem')} claimed exactly by {first_few(names, 3)}"
        for exact, names in sorted(by_count.items())
    )


def _json(one: LaneCoverage, judged: bool) -> Json:
    counts = {standing.value: len(one.having(standing)) for standing in Standing}
    counts["not_converted"] = len(one.workload.unconverted)
    results = {problem: answer._asdict() for problem, answer in one.answers.items()}
    return lane_json(one.lane, counts, results, covered=one.is_whole, judged=judged)
