"""The first line of a report: what ran, where, and how it was asked for."""

import platform
import secrets
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from hipclaim.claims.report import ReportHeader
from hipclaim.util.errors import HipclaimError, shown
from hipclaim.util.git import git
from hipclaim.util.printing import storable
from hipclaim_runner.lane.claims import weaknesses
from hipclaim_runner.lane.output.invocation import Origin, invocation_of
from hipclaim_runner.lane.request import LaneRequest
from hipclaim_runner.worker import Identity


class Header(ReportHeader, frozen=True):
    """With what tells a reader which cases were asked for, and has no bearing on any of them."""

    shard: str | None = None
    filters: tuple[str, ...] = ()


def header_of(
    request: LaneRequest, identity: Identity, config: Path | None, commit: str | None
) -> Header:
    store = request.settings.store
    ours = {name: version(name) for name in ("hipclaim", "numpy")}
    return Header(
        engine=identity.engine,
        arch=identity.arch,
        platform=identity.target.platform,
        device=identity.device,
        commit=commit,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        id=secrets.token_hex(8),
        kind=identity.kind,
        emulates=identity.emulates,
        seed=request.settings.seed,
        config=_path_text(config),
        versions=identity.versions | ours | {"python": platform.python_version()},
        weakened=weaknesses(identity, request.settings),
        solver=request.settings.solver,
        knobs={storable(name): storable(value) for name, value in request.spec.knobs},
        store=f"{_path_text(store.path)} ({store.digest})" if store else None,
        tier=request.tier,
        categories=_path_text(request.categories),
        shard=str(request.shard) if request.shard else None,
        filters=tuple(map(storable, request.filters)),
        reference=request.settings.reference,
        invocation=invocation_of(request, identity, Origin.in_checkout(request)),
    )


def _path_text(path: Path | None) -> str | None:
    return storable(shown(path)) if path else None


def commit_of(folder: Path) -> str | None:
    try:
        commit = git(folder, "rev-parse", "HEAD", timeout=30).decode().strip()
        changes = git(folder, "status", "--porcelain", "--untracked-files=no", timeout=30)
    except HipclaimError:
        return None
    return f"{commit}-dirty" if changes else commit
