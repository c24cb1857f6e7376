"""`solvers retire`: what a solver's going would cost, in speed and in claims."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress

from hipclaim.claims.claimant import Claimant
from hipclaim.engine.architectures import ARCHITECTURES, likely_arch
from hipclaim.engine.plan import Engine
from hipclaim.engine.solver import SolverEngine, switches
from hipclaim.engine.tuning import Store, Tuned, update
from hipclaim.graph.identity import problem_text
from hipclaim.suite.case import Case
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import FileError, HipclaimError, shown
from hipclaim.util.printing import counted, duration, first_few, say
from hipclaim_runner.case.solving import usable, why_unknown
from hipclaim_runner.engines.loading import asking_without_device
from hipclaim_scripts.commands.solvers.cover import (
    Claimed,
    Cover,
    claimed_in,
    cover_of,
    registered,
    share,
    targets_for,
)
from hipclaim_scripts.commands.solvers.describe import asked


def retire(engine: Engine, name: str, suite: Suite, store: Store | None, write: bool) -> int:
    """Returns the exit status. Raises `HipclaimError` where it cannot tell what would be lost."""
    for switch in switches():
        raise HipclaimError(f"{switch} hides solvers that could succeed {name}; unset it")
    if write and not store:
        raise HipclaimError("--write purges a tuning store; name one with --store FILE")
    claimed, entries = claimed_in(suite), store.entries() if store else []
    named = {claimant[0] for claimant in claimed} | {entry.engine for entry in entries}
    others = list(registered(named - {engine.name}))
    engines = {each.name: each for each in others if share(engine, each, name)}
    engines[engine.name] = engine
    unasked = {claimant[0] for claimant in claimed} - {each.name for each in (engine, *others)}
    entries = [entry for entry in entries if entry.engine in engines]
    held = sum(entry.solver == name for entry in entries)
    is_gone = _is_gone(engine, name, held)
    covers, doubts = _covers(engines, name, claimed, suite, store)
    if not isinstance(engine, SolverEngine) and not (
        held or any(cover.applies for cover in covers.values())
    ):
        doubts.append(f"no claimed case or stored entry has a solver {name!r}")

    say(_speed(engines, name, entries, suite) if held else [f"Speed: {name} was never measured."])
    say("Claims:" if covers else f"Claims: {engine.name} has none.")
    lost = 0
    for claimant, cover in covers.items():
        if is_gone:  # Which cases it had covered can no longer be asked.
            cover.lost, cover.declined = cover.declined, []
        say(_claims(claimant, cover))
        lost += len(cover.lost)
    if unasked:
        names = ", ".join(sorted(unasked))
        say(f"Not checked: the claims of {names}. If one shares {name}, give it as --engine.")
    if lost:
        say(f"{name} cannot be retired: {counted(lost, 'claim')} would be lost.")
        return 1
    if doubts:
        raise HipclaimError("\n  ".join(["cannot tell whether a claim would be lost:", *doubts]))
    say("No claim would be lost.")
    if store and write:
        purged = update(store.path, lambda old: old.engine in engines and old.solver == name)
        say(f"Purged {counted(purged, 'line')} from {shown(store.path)}.")
    elif store:
        say(f"--write purges {counted(held, 'line')} from {shown(store.path)}.")
    say(_last_step(engine, name))
    return 0


def _is_gone(engine: Engine, name: str, held: int) -> bool:
    """A store may be purged of a solver that has left the engine already."""
    if not isinstance(engine, SolverEngine) or not (reason := why_unknown(engine, name)):
        return False
    if held or name in engine.retired_solvers.values():
        return True
    raise HipclaimError(reason)


def _covers(
    engines: Mapping[str, Engine], name: str, claimed: Claimed, suite: Suite, store: Store | None
) -> tuple[dict[Claimant, Cover], list[str]]:
    covers, doubts = {}, []
    cases: dict[str, Case] = {}
    for claimant, entries in claimed.items():
        owner, arch, platform = claimant
        if not (engine := engines.get(owner)):
            continue
        if not (targets := targets_for(engine, arch, platform)):
            meant = likely_arch(arch)
            doubts.append(f"{owner} has claims on {arch}, whose limits are not known{meant}")
            continue
        cases |= {entry.test: entry.load() for entry in entries if entry.test not in cases}
        own = [cases[entry.test] for entry in entries]
        each = [cover_of(engine, name, target, own, suite, store) for target in targets]
        covers[claimant] = max(each, key=lambda c: (len(c.lost), len(c.declined), c.applies))
        if any(cover.declined for cover in each) and hasattr(engine, "open"):
            doubts.append(f"{owner} declines claimed cases on {arch} while no device is open")
    return covers, doubts


def _claims(claimant: Claimant, cover: Cover) -> Iterator[str]:
    engine, arch, platform = claimant
    share = f"{cover.applies:,} of {counted(cover.claimed, 'claimed case')}"
    yield f"  {engine} on {arch}, {platform}: it applies to {share}"
    for successor, count in cover.successors.most_common():
        yield f"    with no store, {successor} takes over {counted(count, 'case')}"
    if cover.declined:
        yield f"    declined even with it: {first_few(cover.declined)}"
    yield from (f"    only it covers {test}" for test in cover.lost)


def _speed(
    engines: Mapping[str, Engine], name: str, entries: list[Tuned], suite: Suite
) -> Iterator[str]:
    rivals = defaultdict(list)
    for entry in entries:
        if entry.solver == name or not why_unknown(engines[entry.engine], entry.solver):
            rivals[entry.place].append(entry)
    measured = [found for found in rivals.values() if any(e.solver == name for e in found)]
    won = sorted((found for found in measured if found[0].solver == name), key=lambda f: f[0].place)
    yield f"Speed: {name} is the fastest on {len(won):,} of {counted(len(measured), 'problem')}."
    cases = _cases_by_problem(suite) if won else {}
    for best, *others in won:
        case = cases.get(best.problem)
        where = f"{best.engine} on {best.arch}, {case.test if case else best.problem}"
        successor = _successor(engines[best.engine], best, others, case)
        yield f"  {where}: {duration(best.seconds)}; {successor}"


def _successor(engine: Engine, best: Tuned, others: list[Tuned], case: Case | None) -> str:
    names = None
    if case and (known := ARCHITECTURES.get(best.arch)):
        target = known.target(best.platform)
        names = [name for name in asked(engine, case.graph, target)[0] if name != best.solver]
        with asking_without_device(engine):
            others = usable(engine, others, case.graph, target)[0] if names else []
    for other in (other for other in others if other.solver != best.solver):
        ratio = other.seconds / best.seconds
        return f"then {other.solver}, {duration(other.seconds)}, {ratio:.2f} times as long"
    if names is None:
        return "its successor was never measured"
    return f"then {names[0]}, never measured" if names else "no other solver applies"


def _cases_by_problem(suite: Suite) -> dict[str, Case]:
    cases: dict[str, Case] = {}
    for entry in suite.entries():
        with suppress(FileError):  # It only lends a problem its name.
            case = entry.load()
            cases.setdefault(problem_text(case.graph), case)
    return cases


def _last_step(engine: Engine, name: str) -> Iterator[str]:
    if not isinstance(engine, SolverEngine):
        yield f"Remove {name} from the engine, and never use its name again."
        return
    for solver in (solver for solver in engine.all_solvers if solver.name == name):
        yield (
            f'Remove {name} from all_solvers, and add {solver.id}: "{name}" to retired_solvers, '
            "which reserves both for ever."
        )
