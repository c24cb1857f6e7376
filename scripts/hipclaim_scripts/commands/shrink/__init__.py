"""`hipclaim shrink`: the simplest case that fails as a given one does."""

from pathlib import Path
from typing import Any

import click

from hipclaim.suite.suite import Suite
from hipclaim_scripts import lane_options
from hipclaim_scripts.options import path_option, suite_option

_LONGEST_BUDGET = 1e8  # Within what every system's timer takes.


def _budget(ctx: click.Context, param: click.Parameter, value: float) -> float:
    if not value > 0:
        raise click.BadParameter(f"{value:g} is not a positive number of seconds")
    return min(value, _LONGEST_BUDGET)


@click.command("shrink")
@click.argument("test_name")
@suite_option
@lane_options.engine_option
@lane_options.knob_option
@lane_options.device_option
@lane_options.arch_option
@lane_options.checking_options
@lane_options.config_option
@lane_options.timeout_option
@path_option(
    "--output",
    default="shrunk",
    show_default=True,
    metavar="DIR",
    help="The suite that gets the case: a new one, or one that exists.",
)
@click.option(
    "--budget",
    type=float,
    default=300,
    callback=_budget,
    show_default=True,
    metavar="SECONDS",
    help="When to stop searching, and save the best so far.",
)
def command(test_name: str, suite_folder: Path, **options: Any) -> None:
    """Reduce a failing case while it fails the same way, and save it as a bundle.

    Exits 0 once that is saved, and 2 if the case does not fail.
    """
    from hipclaim_scripts.commands.shrink.session import ShrinkRequest, shrink

    suite = Suite.find(suite_folder)
    spec, settings = lane_options.take_spec(options, suite), lane_options.take_settings(options)
    shrink(ShrinkRequest(test_name, suite, spec, settings, **options))
