"""`hipclaim run`: one engine on one target, over a selection of cases."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from hipclaim.util.printing import say
from hipclaim_runner.lane.shards import Shard
from hipclaim_scripts import lane_options
from hipclaim_scripts.options import path_option, suite_option

if TYPE_CHECKING:
    from hipclaim_runner.lane.request import LaneRequest


def _workers(ctx: click.Context, param: click.Parameter, value: str) -> int | None:
    if value == "auto":
        return None
    if not value.isdecimal():
        raise click.BadParameter(f"{value!r} is neither a count nor auto")
    return int(value)


def _shard(ctx: click.Context, param: click.Parameter, value: str | None) -> Shard | None:
    if value is None:
        return None
    parts = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", value)
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise click.BadParameter(f"{value!r} is not I/N with I from 1 to N, such as 1/4")
    return Shard(int(parts[1]), int(parts[2]))


@click.command("run")
@suite_option
@click.option("--starter", is_flag=True, help="Run the suite that comes with hipclaim.")
@lane_options.engine_option
@lane_options.knob_option
@lane_options.device_or_offline_option
@lane_options.arch_option
@lane_options.platform_option
@lane_options.gpu_option
@lane_options.config_option
@lane_options.selection_options
@click.option(
    "--shard",
    callback=_shard,
    metavar="I/N",
    help="Only part I, from 1, of N parts of like cost. The parts are the same on every machine.",
)
@click.option("--list", "only_list", is_flag=True, help="Print the selected names, and run none.")
@lane_options.checking_options
@lane_options.timeout_option
@click.option(
    "-n",
    "workers",
    default="auto",
    callback=_workers,
    metavar="WORKERS",
    help="Default: auto, to suit the cores, the device and the number of cases.",
)
@click.option(
    "--tx",
    "remotes",
    multiple=True,
    metavar="SPEC",
    help="A worker elsewhere, such as ssh=HOST//chdir=DIR. Repeatable. Add -n to work here too.",
)
@click.option(
    "--require-claims",
    is_flag=True,
    help="Exit 2 if no claim applies to the lane, and 1 if one is not enforced.",
)
@click.option("--allow-empty", is_flag=True, help="Let a lane that verifies nothing exit 0.")
@path_option(
    "--report", help="Where to write the lane's report. Default: a new file in hipclaim's cache."
)
@path_option("--junit", help="Also write the results as JUnit XML.")
@path_option(
    "--save-failures",
    metavar="DIR",
    help="Write the inputs, results and bounds of each case with wrong numbers there, as .npz.",
)
@click.pass_context
def command(
    ctx: click.Context, /, suite_folder: Path, starter: bool, only_list: bool, **options: Any
) -> None:
    """Run an engine's kernels, check their results, and enforce its claims."""
    from hipclaim_runner.lane.request import LaneRequest

    suite = lane_options.suite_or_starter(ctx, suite_folder, starter)
    spec, settings = lane_options.take_spec(options, suite), lane_options.take_settings(options)
    is_named = ctx.get_parameter_source("engine") is not ParameterSource.DEFAULT
    # Any other option goes to the field of its name.
    request = LaneRequest(suite, spec, is_named, starter, settings=settings, **options)
    ctx.exit(_list(request) if only_list else _run(request))


def _run(request: "LaneRequest") -> int:
    from hipclaim_runner.worker import Worker

    worker = Worker(request.spec)  # It starts beside the rest of the imports.
    from hipclaim_runner.lane.run import run_lane

    return run_lane(request, worker)


def _list(request: "LaneRequest") -> int:
    from hipclaim.engine.architectures import likely_arch
    from hipclaim.engine.emulation import CLAIMABLE
    from hipclaim_runner.lane.selection import names_to_run, select_for

    selection = select_for(request, to_load=False)
    say(names_to_run(request, selection))
    notes, arch = list(selection.notes), request.spec.arch
    if arch and (meant := likely_arch(arch, CLAIMABLE)):  # No device will refuse it.
        notes.append(f"hipclaim does not know {arch} by name{meant}")
    say((f"Note: {note}" for note in notes), err=True)
    return 0
