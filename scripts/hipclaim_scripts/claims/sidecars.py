"""A suite's sidecars as a whole: finding strays, and changing them, one command at a time."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from hipclaim.claims.sidecar import Claim, Sidecar
from hipclaim.suite.bundle import Bundle
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import being
from hipclaim.util.files import write_text

LOCK_FILE = ".hipclaim/sidecars.lock"

ClaimsByFile = Mapping[Path, Iterable[Claim]]


def orphaned_sidecars(suite: Suite, bundles: Iterable[Bundle]) -> list[Path]:
    """Those in the sidecars' folder that no bundle reads, even through a link."""
    owned = {bundle.sidecar.resolve() for bundle in bundles}
    files = (path for path in suite.sidecar_files() if path.is_relative_to(suite.sidecars_folder))
    return [path for path in files if path.resolve() not in owned]


def rewrite_sidecars(suite: Suite, additions: ClaimsByFile) -> None:
    """Write these sidecars in canonical form, each with the claims it has and those given."""
    if additions:
        with locked(suite):
            _change(additions, {})


def remove_claims(suite: Suite, removals: ClaimsByFile, delete_if_empty: Collection[Path]) -> None:
    if not removals and not delete_if_empty:
        return
    with locked(suite):
        _change({}, removals)
        for path in [path for path in delete_if_empty if not any(Sidecar.read(path))]:
            with being("deleted", path):
                path.unlink(missing_ok=True)


def _change(additions: ClaimsByFile, removals: ClaimsByFile) -> None:
    # Through a link, two bundles can share one file.
    names_by_file = defaultdict(list)
    for path in (*additions, *removals):
        names_by_file[path.resolve()].append(path)
    # Read under the lock, and all before the first write: a bad file then changes nothing.
    for before, names in [(Sidecar.read(names[0]), names) for names in names_by_file.values()]:
        changed = before.changed(
            add=(claim for name in names for claim in additions.get(name, ())),
            remove=(claim for name in names for claim in removals.get(name, ())),
        )
        write_text(changed.path, changed.canonical_text(before))


@contextmanager
def locked(suite: Suite) -> Iterator[None]:
    from filelock import FileLock  # It loads asyncio, and most commands write nothing.

    # In the suite, not in a cache, so that it also holds between users and between containers.
    path = suite.root / LOCK_FILE
    if not (ignore_file := path.with_name(".gitignore")).exists():
        write_text(ignore_file, "*\n")
    with ExitStack() as stack:
        with being("locked", path):
            stack.enter_context(FileLock(path))
        yield
