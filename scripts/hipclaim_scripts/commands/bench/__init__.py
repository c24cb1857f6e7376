"""`hipclaim bench`: the times of verified cases, alone or against a baseline."""

import math
from typing import Any

import click

from hipclaim_runner.case.settings import ALL_SOLVERS
from hipclaim_scripts import lane_options
from hipclaim_scripts.options import path_option


def _share(ctx: click.Context, param: click.Parameter, percent: float) -> float:
    if not 0 <= percent < math.inf:
        raise click.BadParameter(f"{percent:g} is not a percentage of 0 or more")
    return percent / 100


def _one_solver(ctx: click.Context, param: click.Parameter, name: str | None) -> str | None:
    if name is not None and (name == ALL_SOLVERS or not name.strip()):
        raise click.BadParameter(f"{name!r} is not the name of one solver; tune times them all")
    return name


@click.command("bench")
@lane_options.timing_options
@click.option("--solver", callback=_one_solver, metavar="NAME", help="Force this solver.")
@path_option("--store", help="A tuning store, for both sides.")
@click.option("--baseline-engine", metavar="ENGINE", help="Compare with this engine.")
@click.option(
    "--baseline-solver",
    callback=_one_solver,
    metavar="NAME",
    help="Compare with this solver, of --baseline-engine or else of --engine.",
)
@path_option("--baseline-run", help="Compare with this saved run.")
@path_option("--save", help="Save the times, for --baseline-run.")
@click.option(
    "--threshold",
    type=float,
    default=5,
    callback=_share,
    show_default=True,
    metavar="PERCENT",
    help="How much longer than the baseline a case may take.",
)
@click.option(
    "--drift",
    type=float,
    default=2,
    callback=_share,
    show_default=True,
    metavar="PERCENT",
    help="With --baseline-run: the standard deviation of the machine's speed between two runs.",
)
@click.option(
    "--rounds",
    type=click.IntRange(5, 1000),
    default=16,
    show_default=True,
    metavar="N",
    help="How often each side takes its turn at each case.",
)
@click.option(
    "--samples",
    type=click.IntRange(1, 10_000),
    default=5,
    show_default=True,
    metavar="N",
    help="The timed runs in a turn. Their median counts.",
)
@lane_options.timeout_option
@click.pass_context
def command(ctx: click.Context, /, **options: Any) -> None:
    """Time verified cases, and compare them with another engine, solver or saved run.

    Exits 1 if a case fails, is slower than the baseline beyond doubt, or is no longer run, and 2
    if nothing could be timed or compared.
    """
    from hipclaim_scripts.commands.bench.session import BenchRequest, bench

    request = BenchRequest.of(**options)
    if request.baseline_run and request.has_live_baseline:
        ctx.fail("--baseline-run goes with neither --baseline-engine nor --baseline-solver.")
    ctx.exit(bench(request))
