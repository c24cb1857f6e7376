"""`hipclaim solvers`: list an engine's solvers, explain a choice, or retire one."""

from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from hipclaim.suite.suite import Suite
from hipclaim.util.printing import say
from hipclaim_scripts import lane_options
from hipclaim_scripts.claims.survey import find_case
from hipclaim_scripts.options import path_option, suite_option

if TYPE_CHECKING:
    from hipclaim.engine.device import Target

_ARGUMENTS = {"explain": "TEST_NAME", "retire": "NAME"}
_ACTIONS_BY_FLAG = {
    "store": ("explain", "retire"),
    "write": ("retire",),
    "arch": (None, "explain"),
    "device": (None, "explain"),
}


# Not a group: so flags may stand anywhere, and the suite's defaults reach every action.
@click.command("solvers")
@click.argument(
    "action", required=False, type=click.Choice(list(_ARGUMENTS)), metavar="[explain|retire]"
)
@click.argument("name", required=False)
@suite_option
@lane_options.engine_option
@lane_options.device_option
@click.option("--arch", metavar="ARCH", help="The target, such as gfx942. It needs no device.")
@path_option("--store", help="A tuning store.")
@click.option("--write", is_flag=True, help="With retire: purge the solver from the store.")
@lane_options.stage_timeout_option
@click.pass_context
def command(
    ctx: click.Context,
    action: str | None,
    name: str,
    suite_folder: Path,
    engine: str,
    device: str,
    arch: str | None,
    store: Path | None,
    write: bool,
) -> None:
    """List an engine's solvers, explain the choice among them, or retire one.

    `explain TEST_NAME` says which apply to that case, why the others do not, and which is chosen.

    `retire NAME` says where that solver is the fastest, which would replace it, and which claims
    would be lost. If any would, it exits 1 and writes nothing.
    """
    from hipclaim.engine.solver import SolverEngine
    from hipclaim_runner.engines.loading import load_engine
    from hipclaim_scripts.commands.solvers import describe
    from hipclaim_scripts.commands.solvers.retire import retire

    if action and not name:
        raise click.UsageError(f"{action} needs a {_ARGUMENTS[action]}")
    for flag, actions in _ACTIONS_BY_FLAG.items():
        if action not in actions and ctx.get_parameter_source(flag) is not ParameterSource.DEFAULT:
            raise click.UsageError(f"--{flag} has no bearing on {action or 'the list of solvers'}")
    loaded, tuned = load_engine(engine), lane_options.read_store(store) if store else None
    describe.require_solvers(loaded)
    if action == "retire":
        ctx.exit(retire(loaded, name, Suite.find(suite_folder), tuned, write))
    if action == "explain":
        case = find_case(Suite.find(suite_folder), name)
        say(describe.explanation(loaded, case, _target(device, arch), tuned))
    elif isinstance(loaded, SolverEngine):
        say(describe.catalogue(loaded))
    else:
        say(describe.met_in(Suite.find(suite_folder), loaded, _target(device, arch)))


def _target(device: str, arch: str | None) -> "Target":
    from hipclaim.engine.architectures import ARCHITECTURES
    from hipclaim_runner.worker import Spec, Worker

    if device == "auto" and (known := ARCHITECTURES.get((arch or "").partition(":")[0])):
        return known.target("linux")
    with Worker(Spec(None, device, arch)) as worker:
        return worker.open().target
