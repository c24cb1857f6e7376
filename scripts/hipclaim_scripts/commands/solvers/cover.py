"""What a suite's claims would come to without one solver, on every claimed target."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import entry_points

from hipclaim.claims.claimant import Claimant
from hipclaim.claims.sidecar import Sidecar
from hipclaim.engine.architectures import ARCHITECTURES
from hipclaim.engine.device import Target
from hipclaim.engine.emulation import hardware_arch
from hipclaim.engine.plan import Engine
from hipclaim.engine.solver import SolverEngine
from hipclaim.engine.tuning import Store
from hipclaim.suite.bundle import UNLISTED, Entry
from hipclaim.suite.case import Case
from hipclaim.suite.config import EngineConfig, config_path
from hipclaim.suite.suite import Suite
from hipclaim_runner.case.solving import usable
from hipclaim_runner.engines.errors import EngineError
from hipclaim_runner.engines.loading import arch_of, asking_without_device, load_engine
from hipclaim_runner.engines.python_class import ENTRY_POINT_GROUP
from hipclaim_scripts.commands.solvers.describe import asked

Claimed = dict[Claimant, list[Entry]]


@dataclass
class Cover:
    """Of one claimant's cases."""

    claimed: int
    applies: int = 0
    successors: Counter[str] = field(default_factory=Counter)  # Where it is the first choice.
    lost: list[str] = field(default_factory=list)
    declined: list[str] = field(default_factory=list)  # With the solver, too.


def claimed_in(suite: Suite) -> Claimed:
    """Raises `FileError` for a sidecar that cannot be read: it may hold a claim."""
    claimed: Claimed = defaultdict(list)
    for bundle in suite.bundles():
        if claims := list(Sidecar.read(bundle.sidecar)):
            entries = {entry.id: entry for entry in suite.entries([bundle])}
            for claim in sorted(claims):
                if entry := entries.get(claim.case) or entries.get(UNLISTED):
                    claimed[Claimant(claim.engine, claim.arch, claim.platform)].append(entry)
    return dict(sorted(claimed.items()))


def registered(names: set[str]) -> Iterator[Engine]:
    """Those of these engines that can be had by name."""
    for name in sorted(names & entry_points(group=ENTRY_POINT_GROUP).names):
        with suppress(EngineError):  # Such as one whose library is not installed.
            yield load_engine(name)


def share(engine: Engine, other: Engine, name: str) -> bool:
    """Whether both would lose, or have lost, the very same solver."""
    return bool(_identities(engine, name) & _identities(other, name))


def _identities(engine: Engine, name: str) -> set[type | int]:
    if not isinstance(engine, SolverEngine):
        return set()
    retired = (id for id, old in engine.retired_solvers.items() if old == name)
    return {*(type(solver) for solver in engine.all_solvers if solver.name == name), *retired}


def targets_for(engine: Engine, arch: str, platform: str) -> list[Target]:
    """Several, if the engine gives them one name."""
    targets = (known.target(platform) for known in ARCHITECTURES.values())
    return [target for target in targets if arch_of(engine, target) == hardware_arch(arch)]


def cover_of(
    engine: Engine, name: str, target: Target, cases: list[Case], suite: Suite, store: Store | None
) -> Cover:
    path = config_path(suite.root, engine.name)
    config = EngineConfig.read(path) if path else EngineConfig()
    config = config.for_target(f"{target.arch}\n{arch_of(engine, target)}", target.platform)
    cover = Cover(len(cases))
    for case in cases:
        names, declined = asked(engine, case.graph, target)
        if declined:
            cover.declined.append(case.test)
        if name not in names:
            continue
        cover.applies += 1
        with asking_without_device(engine):
            entries = store.find(engine.name, target, case.graph) if store else []
            tuned = [entry.solver for entry in usable(engine, entries, case.graph, target)[0]]
        own = config.for_test(case.test)
        if names == [name]:
            cover.lost.append(case.test)
        elif bar := _bar(name, names, own) or _bar(name, [*tuned, *names], own):
            cover.lost.append(f"{case.test} ({bar})")
        elif names[0] == name:
            cover.successors[names[1]] += 1
    return cover


def _bar(name: str, preferred: list[str], config: EngineConfig) -> str | None:
    """Why a lane that chooses in this order would no longer verify the case."""
    if preferred[0] != name:
        return None
    successor = next(other for other in preferred if other != name)
    own = config.for_solver(successor)
    bars = (entry for entry in (*own.known_failures, *own.test_skips) if entry.solvers)
    return next((f"its successor {successor} is in {entry.label}" for entry in bars), None)
