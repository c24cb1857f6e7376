"""Made-up sidecars and lane reports for a temporary suite. They prove nothing."""

import shutil
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from random import Random

import msgspec

from hipclaim.claims.report import SCHEMA_VERSION, End, ReportHeader, Row
from hipclaim.claims.sidecar import Sidecar, Support
from hipclaim.claims.verdict import Outcome, judge
from hipclaim.suite.bundle import Entry
from hipclaim.suite.suite import Suite

# Each with the share of ops that it has kernels for.
ENGINES = {"ALPHA": 1.0, "BETA": 0.9, "GAMMA": 0.7, "DELTA": 0.5, "EPSILON": 0.3}
TARGETS = [
    *product(("gfx908", "gfx90a", "gfx942", "gfx950"), ("linux",)),
    *product(("gfx1100", "gfx1201"), ("linux", "windows")),
]
FIRST_SET = "Set0Part"  # Starts the name of each sweep, so that copies can be renamed.
UNCLAIMED = 0.02  # Of the cases: what `harvest` has to add.


@dataclass(frozen=True)
class Subject:
    entry: Entry
    support: dict[str, Support]  # By engine.
    is_claimed: bool
    declined_row: bytes
    verified_row: bytes


def write(root: Path, copies: int) -> None:
    """Give the suite sidecars, and reports/ with every case for each engine and target."""
    suite = Suite.find(root)
    subjects = [_subject(entry) for entry in suite.entries()]
    _write_sidecars(subjects)
    names = [FIRST_SET.replace("0", str(copy)) for copy in range(copies)]
    for folder, name in product(list(root.glob(f"*/quick/*/{FIRST_SET}*")), names[1:]):
        shutil.copytree(folder, folder.with_name(folder.name.replace(FIRST_SET, name)))
    (root / "reports").mkdir()
    for engine, target in product(ENGINES, TARGETS):
        lane = "-".join((engine, *target))
        run = ReportHeader(engine, *target, device="made up", id=lane, kind="amd")
        rows = b"".join(
            s.verified_row if target in s.support[engine] else s.declined_row for s in subjects
        )
        with (root / "reports" / f"{lane}.jsonl").open("wb") as file:
            file.write(_line({"schema_version": SCHEMA_VERSION, "run": run}))
            file.writelines(rows.replace(FIRST_SET.encode(), name.encode()) for name in names)
            file.write(_line({"end": End(len(subjects) * copies)}))


def _subject(entry: Entry) -> Subject:
    case, random = entry.load(), Random(entry.test).random
    op, dtype = case.graph.nodes[0].type, next(iter(case.graph.tensors.values())).dtype
    support = {}
    for engine in ENGINES:
        usual, luck = _usual_support(engine, op, dtype), random()
        if luck < 0.1:  # A shape that the engine lacks.
            support[engine] = frozenset[tuple[str, str]]()
        elif luck < 0.2:  # One that a single target lacks.
            support[engine] = usual - {TARGETS[int(random() * len(TARGETS))]}
        else:
            support[engine] = usual
    is_claimed, digest = random() > UNCLAIMED, case.digest()

    def row(outcome: Outcome, claimed: bool) -> Row:
        names = {"test": entry.test, "bundle": entry.bundle.name, "case": entry.id}
        verdict = judge(outcome, claimed).verdict
        fields = {"outcome": outcome, "digest": digest, "claimed": claimed, "verdict": verdict}
        return msgspec.convert(names | fields | {"seconds": round(random() / 10, 4)}, Row)

    declined = msgspec.structs.replace(row(Outcome.DECLINED, False), reason="no solver applies")
    verified = msgspec.structs.replace(
        row(Outcome.VERIFIED, is_claimed),
        references=("gpu", "cpu"),
        solver="naive",
        bound_used=round(random(), 4),
    )
    declined_row, verified_row = (
        _line({"test": entry.test} | msgspec.to_builtins(each)) for each in (declined, verified)
    )
    return Subject(entry, support, is_claimed, declined_row, verified_row)


@cache
def _usual_support(engine: str, op: str, dtype: str) -> Support:
    if Random(f"{engine} {op}").random() > ENGINES[engine]:
        return frozenset()
    random = Random(f"{engine} {op} {dtype}").random
    return frozenset(target for target in TARGETS if random() < 0.85)


def _write_sidecars(subjects: list[Subject]) -> None:
    by_path: dict[Path, dict[str, dict[str, Support]]] = defaultdict(lambda: defaultdict(dict))
    for subject, engine in product(subjects, ENGINES):
        if subject.is_claimed:
            entry = subject.entry
            by_path[entry.bundle.sidecar][engine][entry.id] = subject.support[engine]
    for path, claims in by_path.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(Sidecar(path, claims).canonical_text())


def _line(content: dict[str, object]) -> bytes:
    return msgspec.json.encode(content) + b"\n"
