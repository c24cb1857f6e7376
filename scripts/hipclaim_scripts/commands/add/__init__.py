"""`hipclaim add`: make cases from an op's sizes, a log, a trace or a graph."""

import sys
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import click
from click.core import ParameterSource

from hipclaim.suite.graph_json import parse_graph
from hipclaim.suite.suite import TIERS, Suite
from hipclaim.util.errors import FileError, HipclaimError, shown
from hipclaim.util.git import run_git
from hipclaim.util.printing import first_few, say
from hipclaim_scripts.claims.sidecars import locked
from hipclaim_scripts.commands.add.from_graph import from_graph
from hipclaim_scripts.commands.add.from_op import Storages, from_op
from hipclaim_scripts.commands.add.listing import (
    list_additions,
    list_large,
    list_support,
    sum_of_additions,
    sum_of_support,
)
from hipclaim_scripts.commands.add.tiers import Additions
from hipclaim_scripts.options import suite_option
from hipclaim_scripts.workloads.coverage import Coverage
from hipclaim_scripts.workloads.coverage_text import coverage_text
from hipclaim_scripts.workloads.options import all_option, leave_out_option
from hipclaim_scripts.workloads.placing import Placer, golden_files
from hipclaim_scripts.workloads.reading import read_workload
from hipclaim_scripts.workloads.tally import list_refusals, tally
from hipclaim_scripts.workloads.wanted import Conversion, Unconverted, Wanted
from hipclaim_scripts.workloads.workload import Workload
from hipclaim_scripts.workloads.writing import write_cases

_SOURCES = ("op", "log", "trace", "graph", "inputs")


class _EachSourceOnce(click.Command):
    """Of a repeated flag click keeps the last, which would lose the others' problems."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        typed = {word.partition("=")[0] for word in args}
        for source in (one for one in given if one.name in _SOURCES):
            if given.count(source) > 1 and not ctx.resilient_parsing:
                flag = " or ".join(flag for flag in source.opts if flag in typed)
                ctx.fail(f"{flag} is given twice; run `add` once for each.")
        return super().parse_args(ctx, args)


@click.command("add", cls=_EachSourceOnce)
@click.argument("settings", metavar="[NAME=VALUE]...", nargs=-1)
@click.option("--op", metavar="NAME", help="Make cases of this op. Alone, it lists its settings.")
@click.option(
    "--dtype", "dtypes", metavar="LIST", multiple=True, help="fp32 (default), fp16, bf16, int8, ..."
)
@click.option(
    "--layout",
    "layouts",
    metavar="LIST",
    multiple=True,
    help="channels_first (default) or nchw, channels_last or nhwc, mixed, transposed, bshd.",
)
@click.option(
    "--strides",
    metavar="LIST",
    multiple=True,
    help="packed (default), padded, mixed, spread, oddunit, unaligned, far23, far24, far31, far32.",
)
@click.option(
    "--variants",
    is_flag=True,
    help="Also add each problem with each size 1, each size past 65,535, and other layouts.",
)
@click.option(
    "--random",
    "count",
    type=click.IntRange(min=1),
    metavar="N",
    help="Draw N awkward problems. Settings that are given stay fixed.",
)
@click.option("--seed", type=int, metavar="S", help="Seeds --random. Default: 0.")
@click.option(
    "--from-log",
    "--from-miopen",
    "log",
    type=click.File("rb"),
    metavar="FILE",
    help="Make cases of the MIOpenDriver, hipBLASLt and rocBLAS lines in any text; - is standard "
    "input.",
)
@click.option(
    "--from-trace",
    "trace",
    type=click.File("rb"),
    metavar="FILE",
    help="Make cases of a PyTorch profiler trace, recorded with record_shapes=True.",
)
@click.option(
    "--from-graph",
    "graph",
    type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path),
    help="Make a case of a hipDNN graph's JSON; - is standard input.",
)
@click.option(
    "--inputs",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A .npz file with the inputs of the one case.",
)
@click.option(
    "--tier",
    type=click.Choice(TIERS),
    default="quick",
    help="Default: quick; but a log's or a trace's problem that is too large for the host goes to "
    "standard, and a small relative to quick.",
)
@leave_out_option
@all_option
@click.option("--dry-run", is_flag=True, help="Write nothing; say where each problem is claimed.")
@suite_option
@click.pass_context
def command(
    ctx: click.Context,
    settings: tuple[str, ...],
    op: str | None,
    dtypes: tuple[str, ...],
    layouts: tuple[str, ...],
    strides: tuple[str, ...],
    variants: bool,
    count: int | None,
    seed: int | None,
    log: BinaryIO | None,
    trace: BinaryIO | None,
    graph: Path | None,
    inputs: Path | None,
    tier: str,
    leave_out: tuple[str, ...],
    in_full: bool,
    dry_run: bool,
    suite_folder: Path,
) -> None:
    """Add cases to the suite, or ask whether it covers them.

    Each case goes into a sweep of its topology, unless the suite has that problem already. Exits
    1 if something could not be converted.
    """
    if sum(source is not None for source in (op, log, trace, graph)) != 1:
        raise click.UsageError("Give one of --op, --from-log, --from-trace and --from-graph.")
    if op is None and (settings or dtypes or layouts or strides or count):
        raise click.UsageError("NAME=VALUE, --dtype, --layout, --strides and --random need --op.")
    if variants and (op is None or count):
        raise click.UsageError("--variants needs --op with sizes, and does not go with --random.")
    if seed is not None and not count:
        raise click.UsageError("--seed needs --random.")
    if file := log or trace:
        workload = read_workload(file, "log" if log else "trace", leave_out)
    elif leave_out:
        raise click.UsageError("--leave-out needs --from-log or --from-trace.")
    elif graph:
        conversion = from_graph(
            sys.stdin.buffer if graph == Path("-") else graph, with_data=not inputs
        )
        _warn_of_unknown_keys(conversion)
        workload = Workload.of([conversion])
    else:
        storages = Storages.read(dtypes, layouts, strides)
        made = from_op(str(op), settings, storages, count, seed or 0, with_variants=variants)
        workload = Workload.of(made)
    if inputs:
        workload = _with_inputs(workload, inputs)
    suite = Suite.find(suite_folder)
    has_tier = ctx.get_parameter_source("tier") is ParameterSource.COMMANDLINE
    by_size = bool(file) and not (has_tier or inputs)
    with locked(suite) if workload.problems and not dry_run else nullcontext():
        additions = Additions.of(suite, workload, tier, by_size=by_size)
        _write(additions.placers, dry_run)
    placed = additions.placed
    say(list_support(placed) if dry_run else list_additions(placed))
    if file:
        say(["", *tally(workload, in_full=in_full), ""])
        if dry_run:
            coverage = Coverage(suite, workload)
            lanes = [coverage.on(lane) for lane in coverage.lanes]
            say([*coverage_text(lanes, in_full=in_full), ""] if lanes else [])
        say([*list_large(additions), sum_of_additions(placed, dry_run)])
    else:
        if placed:
            say(sum_of_support(placed) if dry_run else sum_of_additions(placed, dry_run))
        say(list_refusals(workload.unconverted) if workload.unconverted else [])
    ctx.exit(1 if workload.unconverted else 0)


def _warn_of_unknown_keys(conversion: Conversion) -> None:
    if isinstance(conversion, Wanted) and (
        keys := parse_graph(conversion.draft.graph).unknown_keys
    ):
        say(f"warning: hipclaim gives no meaning to {first_few(list(keys), 5)}", err=True)


def _with_inputs(workload: Workload, path: Path) -> Workload:
    from hipclaim_scripts.commands.add.inputs import with_inputs  # It loads NumPy.

    if workload.size != 1:
        raise click.UsageError(f"--inputs is for one case, and this makes {workload.size:,}.")
    try:
        problems = [replace(one, draft=with_inputs(one.draft, path)) for one in workload.problems]
    except FileError as error:
        return Workload.of([Unconverted(shown(error.path), error.cause)])
    return replace(workload, problems=problems)


def _write(placers: list[Placer], dry_run: bool) -> None:
    destinations = (one for placer in placers for one in placer.destinations)
    changed = [] if dry_run else [one for one in destinations if one.drafts]
    for destination in changed:
        write_cases(destination)
    if faulty := list(dict.fromkeys(b.name for placer in placers for b in placer.faulty)):
        names = first_few(faulty, 3)
        say(f"warning: `hipclaim verify` finds faults in {names}, which get no cases", err=True)
    files = [path for one in changed for draft in one.drafts for path in golden_files(one, draft)]
    if files and _is_ignored(files[0]):
        warning = (
            f"warning: git ignores the data in {shown(files[0].parent)}, and without it the case "
            "runs on generated inputs; use `git add --force`, or DVC"
        )
        say(warning, err=True)


def _is_ignored(path: Path) -> bool:
    with suppress(HipclaimError):  # There may be no git.
        return run_git(path.parent, "check-ignore", "--quiet", path.name).returncode == 0
    return False
