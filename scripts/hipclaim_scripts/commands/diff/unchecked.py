"""Claims that still stand in their sidecars, but that lanes have stopped checking."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial

from hipclaim.claims.claimant import Claimant
from hipclaim.claims.obstacles import Obstacle, in_no_tier, obstacles_to
from hipclaim.claims.sidecar import Claim
from hipclaim.claims.verdict import Gap
from hipclaim.graph.node import name_in_type
from hipclaim.suite.case import Case
from hipclaim.suite.categories import Categories
from hipclaim.suite.config import EngineConfig
from hipclaim.suite.suite import PROJECT_FILE
from hipclaim_scripts.claims.overrides import essence, laxness, variants
from hipclaim_scripts.commands.diff.setups import SuiteSetup


@dataclass(frozen=True)
class CaseVersion:
    """A case on one side, with the files around it."""

    case: Case
    setup: SuiteSetup

    def obstacles(self, claims: list[Claim]) -> dict[Claimant, list[Obstacle]]:
        rules, targets, found = self.setup.rules, defaultdict(list), defaultdict(list)
        for claim in claims:
            targets[claim.engine].append((claim.arch, claim.platform))
        for claimant, each in obstacles_to(self.case, targets, rules.configs, [rules.categories]):
            found[claimant].append(each)
        return found

    def left_out(self, name: str, claim: Claim) -> Obstacle | None:
        """Of a lane that is given this file as `--categories`."""
        rules = self.setup.rules
        tiers: list[Categories] = [rules.other_categories[name]]
        tiers += [rules.categories] if rules.categories.path else []
        return in_no_tier(tiers, self.case.test, claim.arch, claim.platform)

    def variants(self, claim: Claim) -> list[EngineConfig]:
        config = self.setup.rules.config(claim.engine)
        return variants(config, self.case.test, claim.arch, claim.platform)


def newly_unchecked(
    claims: list[Claim], old: CaseVersion, new: CaseVersion, is_altered: bool
) -> Iterator[tuple[Claim, Obstacle]]:
    """Those of one case's claims that have an obstacle now, and had none as great."""
    # Most targets share their overrides, and each answer takes a reference.
    was_lax, is_lax = (cache(partial(laxness, side.case)) for side in (old, new))

    def in_overrides(claim: Claim) -> Iterator[Obstacle]:
        before, now = old.variants(claim), new.variants(claim)
        kept = [] if is_altered else [list(map(essence, config)) for config in before]
        for config in (config for config in now if list(map(essence, config)) not in kept):
            if found := is_lax(config):
                # One that was for other solvers cannot stand for this one.
                alike = (was_lax(c) for c in before if _solvers(c) <= _solvers(config))
                if not any(was and was.certain for was in alike):
                    yield found

    before, now = old.obstacles(claims), new.obstacles(claims)
    for claim in claims:
        claimant = Claimant.of(claim)
        had = [each for each in before[claimant] if not _op_was_loaded(each, old.setup)]
        if any(each.certain for each in had):
            continue
        found = [each for each in now[claimant] if not any(h.covers(each) for h in had)]
        found += _in_choice_of_lanes(claim, old, new)
        if not found and new.case.metadata.enforcement_level == "full":
            found += in_overrides(claim)
        if found:
            yield claim, found[0]


def _solvers(config: EngineConfig) -> set[tuple[str, ...]]:
    return {entry.solvers for entry in config if entry.solvers}


def _op_was_loaded(obstacle: Obstacle, old: SuiteSetup) -> bool:
    """Both sides are read with the ops that are loaded now."""
    name = name_in_type(obstacle.scope)
    is_named = any(f"{quote}{name}{quote}".encode() in old.ops_source for quote in "\"'")
    return obstacle.gap is Gap.JUDGE and bool(name) and is_named


def _in_choice_of_lanes(claim: Claim, old: CaseVersion, new: CaseVersion) -> Iterator[Obstacle]:
    before, now = old.setup, new.setup
    for name in before.rules.other_categories.keys() & now.rules.other_categories.keys():
        if (obstacle := new.left_out(name, claim)) and not old.left_out(name, claim):
            yield obstacle
    was_default = before.engine != now.engine and before.may_test_by_default(claim.engine)
    if was_default and not now.may_test_by_default(claim.engine):
        reason = f"the default engine is now {now.engine or 'another'}"
        yield Obstacle(Gap.PROJECT, reason, certain=False)
    where = (new.case.test, claim.arch, claim.platform)
    was_held = before.tier != now.tier and before.holds_by_default(*where)
    if was_held and not now.holds_by_default(*where):
        reason = f"the default tier in {PROJECT_FILE} is now {now.tier}, which lacks it"
        yield Obstacle(Gap.PROJECT, reason, certain=False)
