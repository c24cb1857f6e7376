"""`hipclaim shrink`: the simplest case that fails as a given one does."""

from pathlib import Path

import click

from hipclaim.suite.metadata import Fill
from hipclaim.suite.suite import Suite
from hipclaim_runner.case.settings import ReferenceChoice, Settings
from hipclaim_scripts import lane_options
from hipclaim_scripts.lane_options import read_store
from hipclaim_scripts.options import suite_option

_LONGEST_BUDGET = 1e8  # Within what every system's timer takes.


def _budget(ctx: click.Context, param: click.Parameter, value: float) -> float:
    if not value > 0:
        raise click.BadParameter(f"{value:g} is not a positive number of seconds")
    return min(value, _LONGEST_BUDGET)


@click.command("shrink")
@click.argument("test_name")
@suite_option
@lane_options.engine_option
@lane_options.device_option
@lane_options.arch_option
@lane_options.reference_option
@lane_options.seed_option
@lane_options.fills_option
@lane_options.solver_option
@lane_options.store_option
@lane_options.config_option
@lane_options.timeout_option
@click.option(
    "--output",
    type=click.Path(path_type=Path),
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
def command(
    test_name: str,
    suite_folder: Path,
    engine: str,
    device: str,
    arch: str | None,
    reference: ReferenceChoice,
    seed: int | None,
    fills: tuple[Fill, ...],
    solver: str | None,
    store: Path | None,
    config_file: Path | None,
    timeout: float | None,
    output: Path,
    budget: float,
) -> None:
    """Reduce a failing case while it fails the same way, and save it as a bundle.

    Exits 0 once that is saved, and 2 if the case does not fail.
    """
    from hipclaim_runner.worker import Spec
    from hipclaim_scripts.commands.shrink.session import ShrinkRequest, shrink

    request = ShrinkRequest(
        test=test_name,
        suite=Suite.find(suite_folder),
        spec=Spec(engine, device, arch),
        settings=Settings(
            reference=reference,
            seed=seed,
            fills=fills,
            solver=solver,
            store=read_store(store) if store else None,
        ),
        config_file=config_file,
        timeout=timeout,
        output=output,
        budget=budget,
    )
    shrink(request)
