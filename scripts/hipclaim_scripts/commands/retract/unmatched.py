"""Selectors that match no claim. None passes in silence."""

from collections.abc import Collection, Iterator, Sequence

from hipclaim.engine.architectures import nearest_architecture
from hipclaim.engine.emulation import CLAIMABLE
from hipclaim.suite.config import config_name
from hipclaim.util.errors import HipclaimError
from hipclaim.util.patterns import matches_any
from hipclaim.util.printing import first_few
from hipclaim.util.spelling import did_you_mean


def idle_engines(given: Sequence[str], claimed: set[str], known: set[str]) -> Iterator[str]:
    for name in given:
        if name not in claimed:
            is_known = config_name(name, known)
            if not is_known and (meant := did_you_mean(name, claimed)):
                raise HipclaimError(f"no claim has --engine {name!r}{meant}")
            meant = "" if is_known else did_you_mean(name, known)
            yield f"note: no claim has --engine {name!r}{meant}{_there_are(claimed)}"


def idle_archs(given: Sequence[str], claimed: set[str]) -> Iterator[str]:
    for name in given:
        if name not in claimed:
            likely = nearest_architecture(name, claimed | CLAIMABLE.keys())
            meant = f" (did you mean {likely!r}?)" if likely not in (None, name) else ""
            if likely in claimed:
                raise HipclaimError(f"no claim has --arch {name!r}{meant}")
            yield f"note: no claim has --arch {name!r}{meant}{_there_are(claimed)}"


def idle_filters(filters: Sequence[str], tests: set[str]) -> Iterator[str]:
    for pattern in filters:
        if not any(matches_any(test, (pattern,)) for test in tests):
            anywhere = f"*{pattern.strip('*')}*"
            if any(matches_any(test, (anywhere,)) for test in tests):
                hint = f"; a filter must match the whole name, as {anywhere!r} does"
            else:
                hint = did_you_mean(pattern, tests)
            yield f"note: --filter {pattern!r} matches no claimed case{hint}"


def _there_are(claimed: Collection[str]) -> str:
    return f"; there are {first_few(sorted(claimed), 10)}" if claimed else ""
