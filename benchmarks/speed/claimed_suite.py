"""The commands that read a whole suite, each run as a process and checked for its work."""

import os
import shutil
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed.process import HIPCLAIM, Finished, timed
from benchmarks.speed.suites import write_claims

COMMANDS = {
    "verify": ("verify",),
    "render": ("render", "--output", "-"),
    "harvest": ("harvest", "reports", "--write"),
    "run --list": ("run", "--list", "--device", "host"),
}
ADD = ("add", "--op", "abs", "x=1009x3")
FEW_ROWS = 100


@dataclass(frozen=True)
class ClaimedSuite:
    root: Path
    cases: int

    @classmethod
    def write(cls, root: Path, scale: float, copies: int = 1) -> "ClaimedSuite":
        cases = write_claims(root, scale, copies)
        shutil.copytree(root / "sidecars", root / "unharvested")
        return cls(root, cases)

    def run(self, name: str, watch_memory: bool = False) -> Finished:
        run = timed((*HIPCLAIM, *COMMANDS[name]), self.root, watch_memory=watch_memory).succeeded()
        if name == "harvest":
            if not self._restore_sidecars():
                raise run.failure("added no claim")
        elif name == "run --list":
            if sum(line.startswith("quick_") for line in run.output.splitlines()) != self.cases:
                raise run.failure(f"did not list {self.cases:,} cases")
        elif f"{self.cases:,} cases" not in run.output:
            raise run.failure(f"did not count {self.cases:,} cases")
        return run

    def add_one(self) -> Finished:
        """To a copy, so that the case is new each time. Adding it again must find it."""
        with TemporaryDirectory(dir=self.root.parent) as folder:
            for name in ("bundles", "sidecars"):  # Files are replaced, so links are safe.
                shutil.copytree(self.root / name, Path(folder, name), copy_function=os.link)
            run, again = (timed((*HIPCLAIM, *ADD), Path(folder)).succeeded() for _ in range(2))
        if "Added 1 case" not in run.output or "1 there already" not in again.output:
            raise run.failure("did not add its case once")
        return run

    def harvest_few(self) -> Finished:
        """From the start of one report."""
        with min((self.root / "reports").iterdir()).open("rb") as report:
            (self.root / "few.jsonl").write_bytes(b"".join(islice(report, 1 + FEW_ROWS)))
        run = timed((*HIPCLAIM, "harvest", "few.jsonl"), self.root).succeeded()
        if f"{FEW_ROWS} results" not in run.output:
            raise run.failure(f"did not read {FEW_ROWS} results")
        return run

    def _restore_sidecars(self) -> bool:
        """Whether any had changed."""
        sidecars, kept = self.root / "sidecars", self.root / "unharvested"
        changed = _contents(sidecars) != _contents(kept)
        shutil.rmtree(sidecars)
        shutil.copytree(kept, sidecars)
        return changed


def _contents(folder: Path) -> dict[Path, bytes]:
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.json")}
