"""Which cases a lane runs. Selecting lists cases, and expands none unless it is to split them."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial

from hipclaim.engine.emulation import emulated_arch
from hipclaim.suite.bundle import UNLISTED, Bundle, Entry
from hipclaim.suite.categories import Categories
from hipclaim.suite.suite import CATEGORIES_FILE, Suite
from hipclaim.suite.tier import Tier
from hipclaim.util.errors import HipclaimError, shown
from hipclaim.util.patterns import matches_any
from hipclaim.util.spelling import did_you_mean
from hipclaim_runner.lane.request import LaneRequest
from hipclaim_runner.lane.shards import split
from hipclaim_runner.worker import Worker

# The cases of a tier that match these filters.
_Held = Callable[[Tier, tuple[str, ...]], list[Entry]]


@dataclass(frozen=True)
class Selection:
    """The same on every target: it has the cases that the tier leaves out on some."""

    entries: tuple[Entry, ...]
    notes: tuple[str, ...]  # What the user may have meant to select, and did not.
    tier: Tier
    tiers: tuple[Categories, ...] = ()  # All by which another lane could select a case.
    of_other_shards: tuple[Entry, ...] = ()  # From the cheapest up.

    def require_cases(self) -> None:
        if not self.entries:
            raise HipclaimError("\n  ".join(["no case is selected:", *self.notes]))


def select_for(request: LaneRequest, *, to_load: bool = True) -> Selection:
    """Cases that are not `to_load` may come without their content, which is most of a suite."""
    categories = Categories.find(request.suite.root, request.categories)
    whole = select(
        request.suite,
        request.tier,
        request.filters,
        categories,
        to_load=to_load or bool(request.shard),
    )
    if not request.allow_empty:
        whole.require_cases()
    own = request.suite.root / CATEGORIES_FILE
    has_both = request.categories and own.exists() and not own.samefile(request.categories)
    whole = replace(whole, tiers=(categories, Categories.read(own)) if has_both else (categories,))
    if request.shard is None:
        return whole
    ours, others = split(whole.entries, request.shard)
    return replace(whole, entries=tuple(ours), of_other_shards=tuple(others))


def names_to_run(request: LaneRequest, selection: Selection) -> list[str]:
    """Opens the device only if an exclusion turns on an architecture that was not given."""
    spec, tier = request.spec, selection.tier
    names = [entry.test for entry in selection.entries]
    arch = (spec.arch or "").partition(":")[0]
    if spec.device == "host" and arch.startswith("gfx"):
        arch = emulated_arch(arch)
    platform = spec.platform or ("windows" if sys.platform == "win32" else "linux")
    by_gpu = tuple(pattern for e in tier.exclusions if e.archs for pattern in e.patterns)
    if not arch and any(matches_any(name, by_gpu) for name in names):
        with Worker(spec) as worker:
            arch = worker.open().arch
    return [name for name in names if not tier.excluding(name, arch, platform)]


def select(
    suite: Suite,
    tier: str,
    filters: tuple[str, ...] = (),
    categories: Categories | None = None,
    *,
    to_load: bool = True,
) -> Selection:
    categories = categories or Categories.find(suite.root)
    chosen, bundles = categories.tier(tier), suite.bundles()
    entries_of = suite.entries if to_load else partial(_bare_entries, suite)
    # Advice on a filter asks for the same bundles' cases once for each tier.
    held = partial(_held, lru_cache(maxsize=2)(entries_of), bundles)
    entries = held(chosen, filters)
    notes = [
        f"--filter {pattern!r} matches no case of tier {tier}"
        + _hint(held, categories, tier, pattern)
        for pattern in filters
        if not any(_matches(entry, (pattern,)) for entry in entries)
    ]
    if not entries and not filters:
        other = _first_tier_with(held, categories, ())
        advice = f"; try --tier {other}" if other else ""
        notes.append(f"{shown(suite.bundles_folder)} has no case in tier {tier}{advice}")
    return Selection(tuple(entries), (*notes, *_strays(suite, bundles, categories)), chosen)


def _bare_entries(suite: Suite, bundles: Sequence[Bundle]) -> list[Entry]:
    listed = (entry for bundle in bundles for entry in suite.entries([bundle]))
    return [Entry(entry.test, entry.bundle, entry.id, problem=entry.problem) for entry in listed]


def _held(
    entries_of: Callable[[tuple[Bundle, ...]], list[Entry]],
    bundles: Sequence[Bundle],
    tier: Tier,
    filters: tuple[str, ...],
) -> list[Entry]:
    wanted = (tier.patterns, filters) if filters else (tier.patterns,)
    everywhere = (e for e in tier.exclusions if e.archs is None and e.platform is None)
    unwanted = tuple(pattern for exclusion in everywhere for pattern in exclusion.patterns)
    listed = entries_of(tuple(b for b in bundles if all(_might_match(b, each) for each in wanted)))
    return [
        entry
        for entry in listed
        if all(_matches(entry, each) for each in wanted) and not matches_any(entry.test, unwanted)
    ]


def _matches(entry: Entry, patterns: tuple[str, ...]) -> bool:
    # Leaving out a sweep that cannot be listed could hide the very case that was asked for.
    if entry.problem and entry.id == UNLISTED:
        return _might_match(entry.bundle, patterns)
    return matches_any(entry.test, patterns)


def _might_match(bundle: Bundle, patterns: tuple[str, ...]) -> bool:
    """Whether the part of a name that all its cases share is matched by the start of a pattern."""
    return matches_any(f"{bundle.test_prefix}.", _starts(patterns))


@cache
def _starts(patterns: tuple[str, ...]) -> tuple[str, ...]:
    """Those that can match a text that ends in a dot."""
    starts = (pattern[: end + 1] for pattern in patterns for end in range(len(pattern)))
    return tuple({start for start in starts if start[-1] in ".*?"})


def _strays(suite: Suite, bundles: Sequence[Bundle], categories: Categories) -> Iterator[str]:
    patterns = tuple(pattern for tier in categories.tiers.values() for pattern in tier.patterns)
    reached = {bundle.tier for bundle in bundles if _might_match(bundle, patterns)}
    for stray in dict.fromkeys(bundle.tier for bundle in bundles if bundle.tier not in reached):
        meant = did_you_mean(stray, categories.tiers.keys() - {stray})
        yield f"{shown(suite.bundles_folder / stray)} is in no tier, so no lane runs it{meant}"


def _first_tier_with(held: _Held, categories: Categories, filters: tuple[str, ...]) -> str | None:
    tiers = categories.tiers.items()
    return next((name for name, tier in tiers if held(tier, filters)), None)


def _hint(held: _Held, categories: Categories, tier: str, pattern: str) -> str:
    if other := _first_tier_with(held, categories, (pattern,)):
        return f", but does with --tier {other}"
    names = [entry.test for entry in held(categories.tier(tier), ())]
    anywhere = f"*{pattern.strip('*')}*"
    if any(matches_any(name, (anywhere,)) for name in names):
        return f"; a filter must match the whole name, as {anywhere!r} does"
    if not names:
        return ""
    return did_you_mean(pattern, names) or f"; names look like {names[0]}"
