"""Claims that no lane will ever check."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from hipclaim.claims.verdict import Gap
from hipclaim.util.errors import FileError
from hipclaim.util.printing import counted, first_few
from hipclaim_scripts.claims.rules import Rules
from hipclaim_scripts.claims.survey import Finding, LoadedBundle

_NAMED_OTHERWISE = (Gap.REJECTION, Gap.STORED_DATA)  # Each has a finding of its own.


def unchecked_claims(rules: Rules, loaded: LoadedBundle) -> Iterator[Finding]:
    """One warning for each engine, target and cause."""
    if (sidecar := loaded.sidecar) is None:
        return
    ids = defaultdict(list)
    for engine, claimed in sidecar.claims.items():
        for case_id in claimed.keys() & loaded.cases.keys():
            causes: dict[tuple[str, str], str] = {}
            with suppress(FileError):  # A damaged pointer is an error of its own.
                for target, found in rules.obstacles(
                    loaded.cases[case_id], engine, claimed[case_id]
                ):
                    if found.certain and found.gap not in _NAMED_OTHERWISE:
                        causes.setdefault(target, found.reason)
            for (arch, platform), cause in causes.items():
                ids[engine, arch, platform, cause].append(case_id)
    for (engine, arch, platform, cause), case_ids in sorted(ids.items()):
        yield Finding(
            sidecar.path,
            f"claims.{engine}: no lane on {arch} {platform} checks "
            f"{counted(len(case_ids), 'claim')} ({first_few(sorted(case_ids), 3)}): {cause}",
            "let the case run there, or remove the claim with `hipclaim retract`",
            is_error=False,
        )
