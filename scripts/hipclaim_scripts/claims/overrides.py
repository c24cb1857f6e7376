"""Which entries of a configuration may judge a case, and whether they would pass anything."""

from dataclasses import replace

from msgspec import structs

from hipclaim.claims.obstacles import Obstacle, always_applies, may_apply
from hipclaim.claims.verdict import Gap
from hipclaim.suite.case import Case
from hipclaim.suite.config import ConfigEntry, EngineConfig


def variants(config: EngineConfig, test: str, arch: str, platform: str) -> list[EngineConfig]:
    """The overrides and numerics that may judge a case: those that always do, alone and with each
    one that turns on the solver or the product."""
    judging = replace(config, test_skips=(), known_failures=(), knobs=()).for_test(test)
    judging = judging.keeping(lambda entry: may_apply(entry, arch, platform))
    usual = [entry for entry in judging if always_applies(entry, arch)]
    choices = [usual, *([*usual, entry] for entry in judging if entry not in usual)]
    return [judging.keeping(chosen.__contains__) for chosen in choices if chosen]


def essence(entry: ConfigEntry) -> ConfigEntry:
    """Without what has no effect: its position, and its reason."""
    return structs.replace(entry, label="", reason="")


def laxness(case: Case, config: EngineConfig) -> Obstacle | None:
    """`config` is one of the case's variants. The obstacle is certain if that could be computed."""
    from hipclaim_runner.case.judges import Unverifiable  # These load NumPy.
    from hipclaim_runner.case.laxness import lax_entry

    try:
        label = lax_entry(case, config)
    except Unverifiable as error:
        labels = ", ".join(entry.label for entry in config)
        reason = f"zeros may pass by {labels}, and nothing here can tell: {error}"
        return Obstacle(Gap.OVERRIDE, reason, certain=False)
    return Obstacle(Gap.OVERRIDE, f"{label} would let an output of zeros pass") if label else None
