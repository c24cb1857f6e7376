"""The times of one side, and the file that keeps them."""

from pathlib import Path
from typing import Annotated

import msgspec

from hipclaim.util.errors import FieldError, FileError
from hipclaim.util.files import read_json, write_bytes
from hipclaim.util.outputs import OutputKind
from hipclaim.util.schema import convert
from hipclaim_scripts.timed_cases import SHORTEST_SECONDS

VERSION = 1
_VERSION_KEY = "bench_run_version"

_Seconds = Annotated[float, msgspec.Meta(ge=SHORTEST_SECONDS, le=1e9)]


class Timed(msgspec.Struct, frozen=True):
    test: str
    digest: str
    solver: str | None
    parameters: str
    seconds: Annotated[list[_Seconds], msgspec.Meta(min_length=5)]  # Each round's median.


class SavedTimes(msgspec.Struct, frozen=True):
    engine: str
    solver: str | None  # If it was forced.
    device: str
    arch: str
    platform: str
    versions: dict[str, str]
    cases: list[Timed]
    knobs: dict[str, str] = {}  # What `--knob` gave.

    @property
    def label(self) -> str:
        chosen = [*filter(None, [self.solver]), *map("=".join, self.knobs.items())]
        return f"{self.engine} with {', '.join(chosen)}" if chosen else self.engine

    @property
    def place(self) -> str:
        """Times from two places say nothing of a kernel."""
        return f"{self.arch} ({self.device}, {self.platform})"

    @classmethod
    def read(cls, path: Path) -> "SavedTimes":
        document = read_json(path)
        if not isinstance(document, dict) or _VERSION_KEY not in document:
            raise FileError(path, f"is no saved run: it lacks {_VERSION_KEY}")
        if (version := document[_VERSION_KEY]) != VERSION:
            raise FileError(path, f"is a saved run of version {version!r}, and {VERSION} is known")
        try:
            run = convert(document, cls)
        except FieldError as error:
            raise FileError(path, f"is a damaged saved run: {error}") from None
        if len({len(case.seconds) for case in run.cases}) > 1:
            raise FileError(path, "is a damaged saved run: its cases differ in their rounds")
        return run

    def write(self, path: Path) -> None:
        document = msgspec.json.encode({_VERSION_KEY: VERSION, **msgspec.structs.asdict(self)})
        write_bytes(path, msgspec.json.format(document) + b"\n")


SAVED_RUN = OutputKind("saved run", SavedTimes.read)
