"""`hipclaim covers`: whether a workload's problems are claimed, or pass here and now."""

import json
from pathlib import Path
from typing import Any, BinaryIO

import click
from click.core import ParameterSource

from hipclaim.engine.architectures import PLATFORMS
from hipclaim.engine.naming import DEFAULT_ENGINE
from hipclaim.util.printing import say
from hipclaim_scripts import lane_options
from hipclaim_scripts.commands.covers.by_claims import by_claims
from hipclaim_scripts.commands.covers.verdict import document
from hipclaim_scripts.options import suite_option
from hipclaim_scripts.workloads.options import all_option, leave_out_option
from hipclaim_scripts.workloads.reading import read_workload
from hipclaim_scripts.workloads.tally import tally

_FOR_RUNS = ("knobs", "device", "gpus", "config_file", "timeout", "workers")


@click.command("covers")
@click.argument("file", type=click.File("rb"))
@suite_option
@click.option("--starter", is_flag=True, help="Ask the suite that comes with hipclaim.")
@click.option(
    "--engine",
    metavar="ENGINE",
    callback=lane_options.not_empty,
    help="Only this engine, by the name in its claims. With --run, any that `run` takes.",
)
@click.option(
    "--arch",
    metavar="ARCH",
    callback=lane_options.not_empty,
    help="Only this architecture, such as gfx942. With --run, what the device must be.",
)
@click.option(
    "--platform", type=click.Choice(PLATFORMS), help="Only this one. With --arch, default: linux."
)
@leave_out_option
@all_option
@click.option("--json", "as_json", is_flag=True, help="Print the answer as JSON.")
@click.option("--run", is_flag=True, help="Ask no claims: verify each problem here, at full size.")
@lane_options.knob_option
@lane_options.device_option
@lane_options.gpu_option
@lane_options.config_option
@lane_options.timeout_option
@click.option(
    "-n", "workers", type=click.IntRange(min=1), metavar="WORKERS", help="Default: as for `run`."
)
@click.pass_context
def command(
    ctx: click.Context,
    /,
    file: BinaryIO,
    suite_folder: Path,
    starter: bool,
    leave_out: tuple[str, ...],
    in_full: bool,
    as_json: bool,
    run: bool,
    **lane: Any,
) -> None:
    """Say whether a workload is claimed on each engine and target, or verify it here.

    FILE is a log or a PyTorch profiler trace, plain or gzipped; - is standard input. The suite is
    not changed. Exits 0 only if every problem is claimed exactly for each engine and target that
    the flags select, which without --arch are those of GPUs; or, with --run, is verified.
    """
    typed = {n for n in ctx.params if ctx.get_parameter_source(n) is ParameterSource.COMMANDLINE}
    for param in ctx.command.params:
        if not run and param.name in typed.intersection(_FOR_RUNS):
            raise click.UsageError(f"{param.opts[0]} needs --run; --arch names a claim's target.")
    suite = lane_options.suite_or_starter(ctx, suite_folder, starter)
    workload = read_workload(file, leave_out=leave_out)
    if run:
        from hipclaim_runner.lane.request import LaneRequest
        from hipclaim_scripts.commands.covers.by_running import by_running  # It loads pytest.

        is_named, lane["engine"] = bool(lane["engine"]), lane["engine"] or DEFAULT_ENGINE
        spec = lane_options.take_spec(lane, suite)
        verdict = by_running(LaneRequest(suite, spec, is_named, **lane), workload, in_full)
    else:
        # The suite's default engine is one to load, and claims know only its name.
        engine = lane["engine"] if "engine" in typed else None
        verdict = by_claims(suite, workload, engine, lane["arch"], lane["platform"], in_full)
    if as_json:
        click.echo(json.dumps(document(workload, verdict), indent=2))
    else:
        say([*tally(workload, in_full=in_full), "", *verdict.details, ""])
        say(verdict.sentence(workload), "green" if verdict.is_covered else "red")
    ctx.exit(0 if verdict.is_covered else 1)
