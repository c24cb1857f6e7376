"""The options of every command that reads a suite, and their defaults in `hipclaim.toml`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from hipclaim.ops.registry import forget_ops, use_ops
from hipclaim.suite.project import Project
from hipclaim.suite.suite import TIERS, Suite
from hipclaim.util.errors import HipclaimError

Command = TypeVar("Command", bound=Callable[..., Any])


def path_option(
    *names: str, metavar: str = "FILE", **settings: Any
) -> Callable[[Command], Command]:
    return click.option(*names, type=click.Path(path_type=Path), metavar=metavar, **settings)


def _load_ops(ctx: click.Context, param: click.Parameter, files: tuple[Path, ...]) -> None:
    if files and not ctx.resilient_parsing:  # Completing a word must run none of them.
        use_ops(files)
        ctx.call_on_close(forget_ops)


ops_option = path_option(
    "--ops",
    multiple=True,
    callback=_load_ops,
    expose_value=False,
    help="A .py file that defines ops of your own. May be repeated.",
)
_folder_option = path_option(
    "--suite",
    "suite_folder",
    default=".",
    metavar="DIR",
    help="The suite, or a folder inside it. Default: the current folder.",
)


def suite_option(command: Command) -> Command:
    """`--suite`, and with it `--ops`: whatever reads a suite must know its ops."""
    return _folder_option(ops_option(command))


def defaults_for(
    command: click.Command, arguments: list[str], parent: click.Context
) -> dict[str, Any]:
    """The command's `default_map`."""
    names = {flag: str(param.name) for param in command.params for flag in param.opts}
    # A first look at the flags, which converts none and runs no callback.
    trial = click.Context(command, parent, resilient_parsing=True)
    parsed, _, _ = command.make_parser(trial).parse_args(list(arguments))
    given = {flag: parsed[name] for flag, name in names.items() if name in parsed}
    if "--suite" not in names or "--starter" in given or _asks_for_help(trial, parsed):
        return {}
    try:
        suite = Suite.find(Path(given.get("--suite", ".")))
    except HipclaimError:
        return {}  # The command says so, after any complaint about its flags.
    project = Project(suite.root)
    if "--tier" in names and given.keys().isdisjoint(("--tier", "--categories")):
        project.refuse_misspelt_tier()
    values = {"--engine": project.engine, "--tier": project.tier, "--ops": project.ops}
    if command.name == "retract":
        del values["--engine"]  # There it chooses claims to remove, which is never implied.
    if command.name == "add" and project.tier() not in TIERS:
        del values["--tier"]  # There it is a folder, which a tier of the categories file is not.
    wanted = (flag for flag in values if flag in names and flag not in given)
    return {names[flag]: value for flag in wanted if (value := values[flag]())}


def _asks_for_help(ctx: click.Context, parsed: dict[str, Any]) -> bool:
    option = ctx.command.get_help_option(ctx)
    return option is not None and option.name in parsed
