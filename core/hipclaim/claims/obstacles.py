"""What keeps lanes from checking a claim, as far as a suite's files can tell."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from hipclaim.claims.claimant import Claimant
from hipclaim.claims.verdict import Gap
from hipclaim.engine.architectures import ARCHITECTURES, nearest_architecture
from hipclaim.engine.emulation import CLAIMABLE, hardware_arch
from hipclaim.suite.case import Case
from hipclaim.suite.categories import Categories
from hipclaim.suite.config import ConfigEntry, EngineConfig, config_name
from hipclaim.suite.golden import Absence
from hipclaim.util.errors import shown
from hipclaim.util.patterns import matches_any

# In MiB: what any device that runs lanes is taken to have, and what none is.
_LEAST_MEMORY, _MOST_MEMORY = 8 * 2**10, 512 * 2**10
_GPU_PREFIXES = ("gfx", "sm_")
_NO_CONFIG = EngineConfig()


@dataclass(frozen=True)
class Obstacle:
    gap: Gap
    reason: str
    certain: bool = True  # Otherwise it turns on the lane, as on its solver or its memory.
    scope: str = ""  # Among those of one kind: which lanes it may stop,
    extent: float = 0  # and how many of them.
    detail: str = ""  # What differs between the cases that share its reason.

    def covers(self, other: "Obstacle") -> bool:
        """Whether a claim that has this obstacle loses nothing by the other."""
        is_alike = (self.gap, self.scope) == (other.gap, other.scope)
        return self.certain or (is_alike and self.extent >= other.extent)


def obstacles_to(
    case: Case,
    targets: Mapping[str, Iterable[tuple[str, str]]],
    configs: Mapping[str, EngineConfig],
    tiers: Sequence[Categories],
) -> Iterator[tuple[Claimant, Obstacle]]:
    """To the claims on a case. `targets` are by engine, and `configs` by their files' names.

    Raises `FileError` for a damaged DVC pointer.
    """
    anywhere = list(_in_case(case))
    is_limited = case.metadata.gpu_architecture or case.metadata.archs
    is_always_held = any(each.holds_everywhere(case.test) for each in tiers)
    for engine, claimed in targets.items():
        config = configs[name] if (name := config_name(engine, configs)) else _NO_CONFIG
        skips = [skip for skip in config.test_skips if matches_any(case.test, skip.filters)]
        knobs = [entry for entry in config.knobs if matches_any(case.test, entry.filters)]
        if is_always_held and not (anywhere or skips or knobs or is_limited):
            continue  # As for nearly every case, on however many targets.
        for arch, platform in claimed:
            found = [
                *(_skipped(skip, arch) for skip in skips if may_apply(skip, arch, platform)),
                *(_with_knobs(entry) for entry in knobs if may_apply(entry, arch, platform)),
                other_architecture(case, arch),
                in_no_tier(tiers, case.test, arch, platform),
                *anywhere,
            ]
            yield from ((Claimant(engine, arch, platform), each) for each in found if each)


def in_no_tier(tiers: Sequence[Categories], test: str, arch: str, platform: str) -> Obstacle | None:
    labels = []
    for tier in (tier for categories in tiers for tier in categories.tiers.values()):
        if matches_any(test, tier.patterns):
            if not (exclusion := tier.excluding(test, arch, platform)):
                return None
            labels.append(exclusion.label)
    files = " or ".join(shown(categories.path) for categories in tiers if categories.path)
    if listed := ", ".join(list(dict.fromkeys(labels))[:2]):
        return Obstacle(Gap.TIER, f"excluded by {listed} of {files}, and in no other tier")
    return Obstacle(Gap.TIER, f"in no tier of {files}" if files else "in no tier's folder")


def other_architecture(case: Case, arch: str) -> Obstacle | None:
    """An emulated target counts as the GPU that it emulates, as well as under its own name."""
    names, archs = {arch, hardware_arch(arch)}, case.metadata.archs
    wanted = (case.metadata.gpu_architecture or "").partition(":")[0]
    if wanted and wanted not in names:
        return Obstacle(Gap.ARCHITECTURE, f"the metadata's gpu_architecture is {wanted}")
    if archs and names.isdisjoint(archs):
        return Obstacle(Gap.ARCHITECTURE, f"the metadata's archs are {', '.join(archs)}")
    return None


def no_recipe(case: Case) -> Obstacle | None:
    kinds = {recipe.kind for recipe in case.metadata.inputs.values()} & {"structured", "derived"}
    if not kinds or case.golden.inputs:
        return None
    reason = f"its metadata has an input of the kind {min(map(str, kinds))!r}, which has no recipe"
    if absent := absent_data(case):
        return replace(absent, reason=f"{reason}, and {absent.reason}")
    return Obstacle(Gap.RECIPE, reason)


def absent_data(case: Case) -> Obstacle | None:
    if (found := case.golden.absence()) is None:
        return None
    absence, path = found
    cause = {
        Absence.NOT_FETCHED: "is not on disk: run `dvc pull`",
        Absence.UNLISTED: "is not on disk, and no pointer lists it: run `dvc pull`, or add it",
        Absence.INCOMPLETE: "is incomplete: run `dvc pull`, or add the files that it lacks",
    }[absence]
    reason, detail = f"its stored data {cause}", f"{shown(path)} is absent"
    certain = absence is Absence.INCOMPLETE
    return Obstacle(Gap.STORED_DATA, reason, certain, extent=absence, detail=detail)


def may_apply(entry: ConfigEntry, arch: str, platform: str) -> bool:
    """On some device of this target. An entry may name a product, which a claim does not."""
    return (not entry.platforms or platform in entry.platforms) and (
        not entry.archs or any(_may_name(word, arch) for word in entry.archs)
    )


def always_applies(entry: ConfigEntry, arch: str) -> bool:
    """Of one that may apply."""
    return not entry.solvers and (not entry.archs or any(word in arch for word in entry.archs))


def _may_name(word: str, arch: str) -> bool:
    name = word.partition(":")[0]
    if name in arch:
        return True
    if name.startswith(_GPU_PREFIXES):
        return False
    if any(name in known for known in ARCHITECTURES):
        # An engine may keep its claims under a name of its own, such as `cpu`.
        return arch not in CLAIMABLE and not arch.startswith(_GPU_PREFIXES)
    return nearest_architecture(word) in (None, arch)


def _skipped(skip: ConfigEntry, arch: str) -> Obstacle:
    reason = f"skipped by {skip.label} of its configuration"
    if always_applies(skip, arch):
        return Obstacle(Gap.CONFIGURATION, reason)
    scope = ", ".join(sorted((*skip.solvers, *(() if arch in skip.archs else skip.archs))))
    return Obstacle(Gap.CONFIGURATION, f"{reason}, for {scope}", certain=False, scope=scope)


def _with_knobs(entry: ConfigEntry) -> Obstacle:
    """Only the engine knows its defaults."""
    reason = f"{entry.label} of its configuration sets knobs, and only their defaults count"
    return Obstacle(Gap.KNOBS, reason, certain=False)


def _in_case(case: Case) -> Iterator[Obstacle]:
    metadata, level = case.metadata, case.metadata.enforcement_level
    if metadata.expected_rejection:
        yield Obstacle(Gap.REJECTION, "it is an expected_rejection")
        return
    if metadata.inputs and (obstacle := no_recipe(case)):
        yield obstacle
    needed = metadata.minimum_vram_mb
    if level == "full":
        tensors = (tensor for tensor in case.graph.tensors.values() if not tensor.virtual)
        needed = max(needed, sum(t.size * t.type.item_bytes for t in tensors) / 2**20)
    if needed > _LEAST_MEMORY:
        reason = f"it needs {needed:.0f} MB of device memory"
        yield Obstacle(Gap.MEMORY, reason, needed > _MOST_MEMORY, extent=needed)
    if level != "full":
        reason = f"its enforcement_level is {level}, so it does not run"
        yield Obstacle(Gap.LEVEL, reason, certain=False, extent=level == "applicability")
        return
    if obstacle := absent_data(case):
        yield obstacle
    yield from _without_judge(case)


def _without_judge(case: Case) -> Iterator[Obstacle]:
    metadata, nodes = case.metadata, case.graph.nodes
    if not metadata.no_cpu_reference and all(node.op for node in nodes):
        return
    if case.golden.may_have_outputs():
        return
    for node in (node for node in nodes if not node.op):
        reason = f"no op is loaded for {node.type}"
        yield Obstacle(Gap.JUDGE, reason, certain=False, scope=node.type)
    # Only NumPy computes an op of the user's.
    if metadata.no_cpu_reference and (metadata.no_gpu_reference or case.formula()):
        yield Obstacle(Gap.JUDGE, "its metadata leaves no reference, and it has no stored outputs")
