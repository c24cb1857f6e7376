"""`hipclaim tune`: the best verified parameters of each solver, for each selected problem."""

from typing import Any

import click

from hipclaim_scripts import lane_options
from hipclaim_scripts.options import path_option


def _budget(ctx: click.Context, param: click.Parameter, value: float) -> float:
    if not value >= 0:
        raise click.BadParameter(f"{value:g} is not a number of seconds")
    return value


@click.command("tune")
@lane_options.timing_options
@click.option("--solver", default="all", metavar="NAME", help="Only this one. Default: all.")
@path_option("--store", required=True, help="The tuning store to start, or to add to.")
@click.option(
    "--budget",
    type=float,
    default=60,
    callback=_budget,
    show_default=True,
    metavar="SECONDS",
    help="How long to search on each problem. Defaults and stored parameters are always timed.",
)
@click.option(
    "--samples",
    type=click.IntRange(1, 10_000),
    default=7,
    show_default=True,
    metavar="N",
    help="The timed runs of a candidate. Their median counts.",
)
@lane_options.timeout_option
@click.pass_context
def command(ctx: click.Context, /, **options: Any) -> None:
    """Search solvers and their parameters, and store the fastest that are verified.

    Exits 1 if a candidate is wrong, and 2 if there is nothing to tune.
    """
    from hipclaim_scripts.commands.tune.session import TuneRequest, tune

    ctx.exit(tune(TuneRequest.of(**options)))
