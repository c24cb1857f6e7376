"""The table of faults, from the results of one device or of several."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import click
import msgspec

from benchmarks.zoo import options
from benchmarks.zoo.hunt import Catch
from hipclaim.claims.findings import FindingKind
from hipclaim.util.files import read_text, write_text

PAGE = Path(__file__).parents[2] / "docs/reference/faults.md"
# What did the catching. The first that is among the findings decides.
_CAUSES = {
    FindingKind.STRAY_WRITE: "stray write",
    FindingKind.INPUT_OVERWRITTEN: "input changed",
    FindingKind.NOT_REPEATABLE: "repeat differs",
    FindingKind.RIGHT_AT_FIRST: "repeat",
    FindingKind.MISALIGNED_ACCESS: "alignment check",
    FindingKind.RACE: "race check",
    FindingKind.DIVERGENT_BARRIER: "race check",
}
_BY_OUTCOME = {
    "crashed": "fault",
    "timed_out": "time limit",
    "declined": "broken claim",
    "error": "launch check",
}


class FaultRow(msgspec.Struct):
    fault: str
    kind: str
    on_host: bool  # Whether the plain host can show it. The others have a table of their own.
    can_show: bool  # False for a fault of another wave size or architecture.
    hipclaim: Catch | None
    upstream: Catch | None


class Results(msgspec.Struct):
    device: str
    rows: list[FaultRow]
    # By kernel: the cases in which upstream's method fails it unedited, of how many it takes.
    upstream_false_reds: dict[str, tuple[list[str], int]]
    version: Literal[3] = 3

    @property
    def methods(self) -> tuple[str, ...]:
        return ("hipclaim", "Upstream") if self.upstream_false_reds else ("hipclaim",)


def cause_of(catch: Catch) -> str:
    kinds, first = {finding.kind for finding in catch.findings}, catch.findings[0]
    for kind, cause in _CAUSES.items():
        if kind in kinds:
            return cause
    if first.kind is FindingKind.UNWRITTEN_SHARED:
        return "unwritten check"
    if first.kind in (FindingKind.ILLEGAL_ACCESS, FindingKind.SHARED_OVERRUN) and first.line:
        return "bounds check"
    if first.kind is FindingKind.ILLEGAL_ACCESS and first.buffer:
        return "unmapped page"
    return _BY_OUTCOME.get(catch.outcome) or f"{first.fill} fill"


def markdown(devices: Sequence[Results]) -> str:
    methods = [f"{method}, {d.device}" for d in devices for method in d.methods]
    lines = [["Fault", "Kind", *methods], ["---"] * (2 + len(methods))]
    by_fault = [{row.fault: row for row in results.rows} for results in devices]
    for row in devices[0].rows:
        pairs = zip(devices, by_fault, strict=True)
        cells = [
            cell for d, rows in pairs for cell in _cells(rows.get(row.fault))[: len(d.methods)]
        ]
        lines.append([f"`{row.fault}`", row.kind, *cells])
    lines.append(["**Caught**", "", *(cell for d in devices for cell in _totals(d))])
    notes = "".join(
        f"\n{_false_reds(results)}\n" for results in devices if results.upstream_false_reds
    )
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) + notes


def _cells(row: FaultRow | None) -> tuple[str, str]:
    if row is None or not row.can_show:
        return ("not run",) * 2 if row is None else ("no fault here",) * 2
    ours = cause_of(row.hipclaim) if row.hipclaim else "**missed**"
    return ours, "caught" if row.upstream else "**missed**"


def _totals(results: Results) -> list[str]:
    rows = [row for row in results.rows if row.can_show]
    counts = sum(bool(row.hipclaim) for row in rows), sum(bool(row.upstream) for row in rows)
    return [f"**{count} of {len(rows)}**" for count in counts[: len(results.methods)]]


def _false_reds(results: Results) -> str:
    kernels = results.upstream_false_reds.values()
    failed, taken = sum(len(tests) for tests, _ in kernels), sum(count for _, count in kernels)
    return (
        f"On {results.device}, upstream's method also fails the unedited kernels "
        f"in {failed} of their {taken} cases."
    )


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@options.gpu_code
def main(files: tuple[Path, ...], gpu_code: bool) -> None:
    """Rewrite a table in docs/reference/faults.md from FILES, which the zoo's --json wrote."""
    devices = []
    for path in files:
        try:
            devices.append(msgspec.json.decode(read_text(path), type=Results))
        except msgspec.DecodeError as error:
            raise click.ClickException(f"{path}: {error}") from None
        devices[-1].rows = [row for row in devices[-1].rows if row.on_host != gpu_code]
    mark = "table of GPU code" if gpu_code else "table"
    between_marks = re.compile(f"(?<=<!-- {mark} -->\n).*(?=<!-- end of {mark} -->)", re.DOTALL)
    write_text(PAGE, between_marks.sub(lambda _: markdown(devices), read_text(PAGE)))


if __name__ == "__main__":
    main()
