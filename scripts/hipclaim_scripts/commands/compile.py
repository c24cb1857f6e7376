"""`hipclaim compile`: which files build for which GPUs, and run on the CPU as them."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hipclaim.engine.architectures import likely_arch
from hipclaim.engine.emulation import emulated_arch
from hipclaim.util.errors import HipclaimError, shown
from hipclaim.util.printing import counted, first_few, say

if TYPE_CHECKING:
    from hipclaim_runner.devices.host.hipcc.compile_commands import Unit
    from hipclaim_runner.devices.host.hipcc.survey import Verdict

# One of each wavefront width.
_USUAL_ARCHS = ("gfx942", "gfx1100")


@click.command("compile")
@click.argument("files", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "-p",
    "database",
    type=click.Path(exists=True, path_type=Path),
    help="A compile_commands.json, or its folder. Without FILES, all its HIP files are tried.",
)
@click.option(
    "--arch",
    "--offload-arch",
    "archs",
    multiple=True,
    metavar="TARGET",
    help="A target; repeat it for more. By default, those of the build, or gfx942 and gfx1100.",
)
@click.option("-I", "folders", multiple=True, metavar="FOLDER", help="Look for headers here too.")
@click.option("-D", "macros", multiple=True, metavar="NAME[=VALUE]", help="Define a macro.")
@click.option("--flags", default="", help="More of hipcc's options, as in `--flags=-std=c++20`.")
@click.pass_context
def command(
    ctx: click.Context,
    files: tuple[Path, ...],
    database: Path | None,
    archs: tuple[str, ...],
    folders: tuple[str, ...],
    macros: tuple[str, ...],
    flags: str,
) -> None:
    """Show which HIP files build for which GPUs, which run on the CPU, and what stops the rest.

    Nothing is run, and no file is written. Exit 1 if anything stops a file. Run `hipclaim setup`
    first.
    """
    from hipclaim_runner.devices.host.hipcc import survey
    from hipclaim_runner.devices.host.hipcc.arguments import archs_in, split_words
    from hipclaim_runner.devices.host.toolchain.prefix import find_toolchain

    units = _units(files, database)
    more = [*(f"-I{Path(folder).absolute()}" for folder in folders), *(f"-D{m}" for m in macros)]
    more += split_words(flags, "--flags")
    targets = _targets(archs_in(",".join(archs)), units, more)
    toolchain = find_toolchain()
    table = _Table([shown(unit.path) for unit in units], targets)
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        rows = [[pool.submit(survey.judge, toolchain, u, more, t) for t in targets] for u in units]
        say(table.heading())
        for name, row in zip(table.names, rows, strict=True):
            say(table.add(name, [verdict.result() for verdict in row]))
    finally:
        pool.shutdown(cancel_futures=True)
    say(table.ending())
    ctx.exit(1 if table.causes else 0)


def _units(files: Sequence[Path], database: Path | None) -> "list[Unit]":
    from hipclaim_runner.devices.host.hipcc.compile_commands import Unit, chosen, read_units

    if database is None:
        if not files or any(file.suffix == ".json" for file in files):
            raise click.UsageError("name HIP files, or give a compile_commands.json with -p")
        return [Unit(file) for file in dict.fromkeys(files)]
    if units := chosen(read_units(database), files):
        return units
    raise HipclaimError(
        f"{shown(database)} compiles no file as HIP; name files to try them as HIP all the same"
    )


def _targets(asked: list[str], units: "Sequence[Unit]", more: Sequence[str]) -> list[str]:
    from hipclaim_runner.devices.host.hipcc.arguments import is_target
    from hipclaim_runner.devices.host.hipcc.survey import arguments_of
    from hipclaim_runner.devices.host.targets import EMULATED

    for name in asked:
        if not is_target(name):
            raise HipclaimError(f"--arch {name} is no AMD target{likely_arch(name, EMULATED)}")
    own = []
    for unit in units:
        with suppress(HipclaimError):  # The file's row will say.
            own += arguments_of(unit, more).archs
    return list(dict.fromkeys(asked or own or _USUAL_ARCHS))


class _Table:
    """Its rows come one at a time, since each takes seconds."""

    def __init__(self, names: list[str], targets: list[str]) -> None:
        from hipclaim_runner.devices.host.hipcc.arguments import processor_of
        from hipclaim_runner.devices.host.targets import EMULATED

        self.names, self._targets = names, targets
        self._hosts = {t: emulated_arch(t) for t in targets if processor_of(t) in EMULATED}
        self._titles = ["kernels", *targets, *self._hosts.values()]
        self.causes: dict[tuple[str, str], list[str]] = {}  # The columns of each file and cause.
        self._building = self._running = 0

    def heading(self) -> str:
        return self._line("file", self._titles)

    def add(self, name: str, verdicts: "Sequence[Verdict]") -> str:
        gpus, hosts = [], []
        for target, verdict in zip(self._targets, verdicts, strict=True):
            builds, cause = verdict.kernels is not None, verdict.stop
            gpus.append("builds" if builds else "no")
            if verdict.lacks:
                cause = f"the emulator lacks {first_few(verdict.lacks)}"
            if target in self._hosts:
                hosts.append("partly" if verdict.lacks else "runs" if verdict.is_emulated else "no")
            if cause:
                column = self._hosts[target] if builds else target
                self.causes.setdefault((name, cause), []).append(column)
        self._building += set(gpus) == {"builds"}
        self._running += set(hosts) == {"runs"}
        counts = [verdict.kernels for verdict in verdicts if verdict.kernels is not None]
        return self._line(name, [str(max(counts, default="-")), *gpus, *hosts])

    def ending(self) -> Iterator[str]:
        yield ""
        for (name, cause), columns in self.causes.items():
            yield f"{name}, on {', '.join(columns)}: {cause.replace(f'{Path.cwd()}/', '')}"
        yield (
            f"{counted(len(self.names), 'file')}: {self._building} can be built for every target, "
            f"and {self._running} can be run on the host."
        )

    def _line(self, name: str, cells: Sequence[str]) -> str:
        first = name.ljust(max(map(len, ["file", *self.names])))
        rest = (cell.ljust(len(title)) for cell, title in zip(cells, self._titles, strict=True))
        return "  ".join([first, *rest]).rstrip()
