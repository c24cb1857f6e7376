"""A lane's request as flags, with paths that hold here or in another checkout."""

import math
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hipclaim.claims.invocation import VARIABLES, Invocation
from hipclaim.engine.naming import file_in
from hipclaim.ops.registry import named_files
from hipclaim.suite.metadata import FILLS
from hipclaim.suite.suite import PROJECT_FILE, Suite
from hipclaim.util.errors import HipclaimError
from hipclaim.util.printing import storable
from hipclaim_runner.devices import OFFLINE
from hipclaim_runner.lane.request import LaneRequest
from hipclaim_runner.worker import Identity


@dataclass(frozen=True)
class Origin:
    """The folder in which a command is to be run. Paths below `top` are given from there."""

    folder: Path
    top: Path

    @classmethod
    def here(cls) -> "Origin":
        return cls(Path.cwd(), Path.cwd())

    @classmethod
    def in_checkout(cls, request: LaneRequest) -> "Origin":
        """The current folder if it is in the suite's checkout, since `module:Class` looks there."""
        here = Path.cwd()
        root = here if request.starter else request.suite.root.resolve()
        tops = (folder for folder in (root, *root.parents) if os.path.lexists(folder / ".git"))
        top = next(tops, here if root.is_relative_to(here) else root)
        return cls(here if here.is_relative_to(top) else top, top)

    def word(self, path: Path) -> str:
        """One that a command cannot take for a flag."""
        if path.is_absolute() or self.folder != Path.cwd():
            path = path.absolute()
            for each in (path, path.resolve()):
                if each.is_relative_to(self.top) and ".." not in each.parts:
                    path = Path(os.path.relpath(each, self.folder))
                    break
        text = storable(str(path))
        return f"./{text}" if text.startswith("-") else text

    def suite_word(self, suite: Suite) -> str | None:
        """None if a command finds the suite unaided."""
        with suppress(HipclaimError):
            if Suite.find(self.folder) == suite:
                return None
        return self.word(suite.root)

    def engine_word(self, given: str) -> str:
        if (file := file_in(given)) is None:
            return storable(given)
        path, member = file
        return self.word(Path(path)) + (storable(f":{member}") if member else "")


def invocation_of(request: LaneRequest, identity: Identity, origin: Origin) -> Invocation:
    spec, settings, timeout = request.spec, request.settings, request.timeout
    is_implied = request.tier == "quick" and not (request.suite.root / PROJECT_FILE).exists()
    return Invocation(
        engine=origin.engine_word(spec.engine or identity.engine),
        device=identity.kind,
        arch=spec.arch or identity.target.arch,
        platform=spec.platform if identity.kind == OFFLINE else None,
        config=origin.word(request.config_file) if request.config_file else None,
        reference=None if settings.reference == "auto" else settings.reference,
        seed=settings.seed,
        solver=settings.solver,
        store=origin.word(settings.store.path) if settings.store else None,
        fills=() if settings.fills == FILLS else settings.fills,
        timeout=1e9 if timeout == math.inf else timeout,  # JSON has no infinity.
        knobs={storable(name): storable(value) for name, value in spec.knobs},
        ops=tuple(map(origin.word, named_files())),
        suite=origin.suite_word(request.suite),
        starter=request.starter,
        tier=None if is_implied else request.tier or None,
        categories=origin.word(request.categories) if request.categories else None,
        environment={name: storable(os.environ[name]) for name in VARIABLES if os.getenv(name)},
        folder=storable(origin.folder.relative_to(origin.top).as_posix()),
    )
