"""`hipclaim add`: make cases from an op's sizes, from MIOpenDriver lines or from a graph."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import BinaryIO

import click

from hipclaim.suite.graph_json import parse_graph
from hipclaim.suite.suite import TIERS, Suite
from hipclaim.util.errors import FileError, HipclaimError, shown
from hipclaim.util.git import run_git
from hipclaim.util.printing import counted, first_few, say
from hipclaim_scripts.claims.sidecars import locked
from hipclaim_scripts.commands.add.from_graph import from_graph
from hipclaim_scripts.commands.add.from_op import Storages, from_op
from hipclaim_scripts.commands.add.placing import Existing, Placed, Placer, golden_files
from hipclaim_scripts.commands.add.writing import write_cases
from hipclaim_scripts.options import suite_option
from hipclaim_scripts.workloads.logs import from_log
from hipclaim_scripts.workloads.wanted import Conversion, Unconverted, Wanted


class _EachSourceOnce(click.Command):
    """Of a repeated flag click keeps the last, which would lose the others' problems."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        flags = [parameter.opts[0] for parameter in given]
        for flag in ("--op", "--from-miopen", "--from-graph", "--inputs"):
            if flags.count(flag) > 1 and not ctx.resilient_parsing:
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
    "--random",
    "count",
    type=click.IntRange(min=1),
    metavar="N",
    help="Draw N awkward problems. Settings that are given stay fixed.",
)
@click.option("--seed", type=int, metavar="S", help="Seeds --random. Default: 0.")
@click.option(
    "--from-miopen",
    "log",
    type=click.File("rb"),
    metavar="FILE",
    help="Make cases of the MIOpenDriver lines in any text; - is standard input.",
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
@click.option("--tier", type=click.Choice(TIERS), default="quick", help="Default: quick.")
@click.option("--dry-run", is_flag=True, help="Write nothing; say where each problem is claimed.")
@suite_option
def command(
    settings: tuple[str, ...],
    op: str | None,
    dtypes: tuple[str, ...],
    layouts: tuple[str, ...],
    strides: tuple[str, ...],
    count: int | None,
    seed: int | None,
    log: BinaryIO | None,
    graph: Path | None,
    inputs: Path | None,
    tier: str,
    dry_run: bool,
    suite_folder: Path,
) -> None:
    """Add cases to the suite, or ask whether it covers them.

    Each case goes into a sweep of its topology, unless the suite has that problem already. Exits
    1 if something could not be converted.
    """
    if sum(source is not None for source in (op, log, graph)) != 1:
        raise click.UsageError("Give one of --op, --from-miopen and --from-graph.")
    if op is None and (settings or dtypes or layouts or strides or count):
        raise click.UsageError("NAME=VALUE, --dtype, --layout, --strides and --random need --op.")
    if seed is not None and not count:
        raise click.UsageError("--seed needs --random.")
    conversions: list[Conversion] = []
    if op is not None:
        conversions += from_op(
            op, settings, Storages.read(dtypes, layouts, strides), count, seed or 0
        )
    if log:
        conversions += from_log(log)
    if graph:
        source = sys.stdin.buffer if graph == Path("-") else graph
        conversions.append(from_graph(source, with_data=not inputs))
        _warn_of_unknown_keys(conversions[-1])
    if inputs:
        conversions = _with_inputs(conversions, inputs)
    wanted = [conversion for conversion in conversions if isinstance(conversion, Wanted)]
    _add(Suite.find(suite_folder), tier, wanted, dry_run)
    if refusals := [
        conversion for conversion in conversions if isinstance(conversion, Unconverted)
    ]:
        say(list_refusals(refusals))
        raise SystemExit(1)


def _warn_of_unknown_keys(conversion: Conversion) -> None:
    if isinstance(conversion, Wanted) and (
        keys := parse_graph(conversion.draft.graph).unknown_keys
    ):
        say(f"warning: hipclaim gives no meaning to {first_few(list(keys), 5)}", err=True)


def _with_inputs(conversions: list[Conversion], path: Path) -> list[Conversion]:
    from hipclaim_scripts.commands.add.inputs import with_inputs  # It loads NumPy.

    if len(conversions) != 1:
        raise click.UsageError(f"--inputs is for one case, and this makes {len(conversions):,}.")
    if not isinstance(conversion := conversions[0], Wanted):
        return conversions
    try:
        return [conversion._replace(draft=with_inputs(conversion.draft, path))]
    except FileError as error:
        return [Unconverted(shown(error.path), error.cause)]


def _add(suite: Suite, tier: str, wanted: list[Wanted], dry_run: bool) -> None:
    if not wanted:
        return
    with nullcontext() if dry_run else locked(suite):
        placer = Placer(suite, tier, wanted)
        changed = [] if dry_run else [one for one in placer.destinations if one.drafts]
        for destination in changed:
            write_cases(destination)
    say((list_support if dry_run else list_additions)(placer.placed))
    if placer.faulty:
        names = first_few([bundle.name for bundle in placer.faulty], 3)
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


def list_additions(placed: Sequence[Placed]) -> Iterator[str]:
    for one in placed:
        if one.test:
            yield f"+ {one.test}"
        else:
            yield f"= {one.subject} is there already, as {_name(one.existing[0])}"
    added = sum(bool(one.test) for one in placed)
    yield f"Added {counted(added, 'case')}; {len(placed) - added:,} there already."


def list_support(placed: Sequence[Placed]) -> Iterator[str]:
    for one in placed:
        yield f"{one.subject}  ({one.wanted.origin})" if one.wanted.origin else one.subject
        if one.test:
            yield f"    no case covers it; add would write {one.test}"
        for existing in one.existing:
            if not existing.claims:
                yield f"    covered, with no claim: {_name(existing)}"
            for engine, support in sorted(existing.claims.items()):
                targets = ", ".join(f"{arch} ({platform})" for arch, platform in sorted(support))
                yield f"    claimed by {engine} on {targets}: {_name(existing)}"
    claimed = sum(any(existing.claims for existing in one.existing) for one in placed)
    uncovered = sum(bool(one.test) for one in placed)
    yield (
        f"{counted(len(placed), 'problem')}: {claimed:,} claimed, "
        f"{len(placed) - claimed - uncovered:,} covered with no claim, {uncovered:,} not covered. "
        "Nothing was written."
    )


def list_refusals(refusals: Sequence[Unconverted]) -> Iterator[str]:
    if refusals:
        yield f"Could not convert {len(refusals):,}:"
    for refusal in refusals:
        yield f"  {refusal.origin}"
        yield f"      {refusal.reason}"


def _name(existing: Existing) -> str:
    case = existing.case
    level = case.metadata.enforcement_level
    return case.test if level == "full" else f"{case.test} (enforcement_level: {level})"
