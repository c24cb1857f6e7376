"""The options of the commands that load an engine."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click
from click.core import ParameterSource

from hipclaim.engine.architectures import PLATFORMS
from hipclaim.engine.naming import DEFAULT_ENGINE
from hipclaim.engine.tuning import Store
from hipclaim.suite.metadata import FILLS, Fill
from hipclaim.suite.suite import Suite
from hipclaim.util.errors import HipclaimError
from hipclaim.util.printing import say
from hipclaim.util.spelling import did_you_mean
from hipclaim.util.time_limits import stages_within
from hipclaim_runner.case.settings import ReferenceChoice, Settings, parse_knobs
from hipclaim_runner.devices import KINDS, OFFLINE
from hipclaim_scripts.options import Command, path_option, suite_option

if TYPE_CHECKING:
    from hipclaim_runner.worker import Spec

# What other tools call a device.
_DEVICES_ELSEWHERE = {"cpu": "host", "cuda": "nvidia", "hip": "amd", "rocm": "amd", "gpu": "auto"}


class _Choice(click.Choice[str]):
    """A choice that says what a wrong word is likely to mean."""

    def __init__(self, choices: Iterable[str], elsewhere: Mapping[str, str] = {}) -> None:
        super().__init__(choices)
        self._elsewhere = elsewhere

    def get_invalid_choice_message(self, value: Any, ctx: click.Context | None) -> str:
        meant = did_you_mean(self._elsewhere.get(value.lower(), value), self.choices)
        return f"{value!r} is none of {', '.join(self.choices)}{meant}"


def _words(values: tuple[str, ...]) -> list[str]:
    """Those of a flag that may be repeated, and may list several with commas."""
    return [word.strip() for value in values for word in value.split(",")]


def not_empty(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    if value is not None and not value.strip():
        raise click.BadParameter("it is empty, as if from a variable that is not set")
    return value


def _seconds(ctx: click.Context, param: click.Parameter, value: float | None) -> float | None:
    if value is not None and not value > 0:
        raise click.BadParameter(f"{value:g} is not a positive number of seconds")
    if not ctx.resilient_parsing:
        ctx.with_resource(stages_within(value))
    return value


def _fills(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> tuple[Fill, ...]:
    names = _words(values)
    for name in names:
        if name not in FILLS:
            raise click.BadParameter(
                f"{name!r} is none of {', '.join(FILLS)}{did_you_mean(name, FILLS)}"
            )
    return tuple(fill for fill in FILLS if fill in names) or FILLS


def _solver(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    if value is not None and not (value.strip() and value.isprintable()):
        raise click.BadParameter(f"{value!r} is neither the name of a solver nor all")
    return value


def _gpus(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> tuple[int, ...]:
    words = _words(values)
    for word in words:
        if not word.isdecimal():
            raise click.BadParameter(f"{word!r} is not the number of a GPU, from 0")
    return tuple(map(int, words))


def _knobs(
    ctx: click.Context, param: click.Parameter, values: tuple[str, ...]
) -> tuple[tuple[str, str], ...]:
    try:
        return parse_knobs(values)
    except HipclaimError as error:
        raise click.BadParameter(str(error)) from None


engine_option = click.option(
    "--engine",
    default=DEFAULT_ENGINE,
    callback=not_empty,
    metavar="ENGINE",
    show_default=True,
    help="A registered name, module:Class, a .py file that defines Engine, or a .so library. "
    "PLUGIN.so:NAME is one engine of a hipDNN plug-in.",
)
knob_option = click.option(
    "--knob",
    "knobs",
    multiple=True,
    callback=_knobs,
    metavar="NAME=VALUE",
    help="Set a knob of a hipDNN plug-in's engine. Repeatable.",
)
device_option = click.option(
    "--device",
    type=_Choice(["auto", *KINDS], _DEVICES_ELSEWHERE),
    default="auto",
    help="Default: auto, the first of the others that opens. A named one never falls back.",
)
device_or_offline_option = click.option(
    "--device",
    type=_Choice(["auto", *KINDS, OFFLINE], _DEVICES_ELSEWHERE),
    default="auto",
    help=f"Default: auto, the first of {', '.join(KINDS)} that opens. A named one never falls "
    "back. offline compiles for the AMD target in --arch, and runs nothing.",
)
platform_option = click.option(
    "--platform",
    type=_Choice(PLATFORMS),
    help="Whose claims an offline lane enforces (default: linux). Another device must be on it.",
)
arch_option = click.option(
    "--arch",
    callback=not_empty,
    metavar="ARCH",
    help="What the device must be, such as gfx942 or host-wave32. host-gfx942, or gfx942 with "
    "--device host, emulates that GPU on the CPU.",
)
gpu_option = click.option(
    "--gpu",
    "gpus",
    multiple=True,
    callback=_gpus,
    metavar="N,...",
    help="Only these of the visible GPUs, from 0. Default: all that are like the first discrete.",
)
_reference_option = click.option(
    "--reference",
    type=_Choice(get_args(ReferenceChoice)),
    default="auto",
    help="What judges the results. Default: auto, every reference that a case has.",
)
_seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**63 - 1), metavar="N", help="Vary the generated inputs."
)
_fills_option = click.option(
    "--fills",
    multiple=True,
    callback=_fills,
    metavar="FILL,...",
    help=f"Only these ways of filling the inputs. Default: {', '.join(FILLS)}.",
)
_solver_option = click.option(
    "--solver",
    callback=_solver,
    metavar="NAME|all",
    help="Force this solver, or take each one that applies. Default: the engine's choice.",
)
_store_option = path_option(
    "--store",
    help="Take solvers and their parameters from this tuning store. Default: none is used.",
)
_filter_option = click.option(
    "--filter",
    "filters",
    multiple=True,
    metavar="GLOB",
    help="Only the cases whose whole test name matches, with * and ?. Repeatable.",
)
timeout_option = click.option(
    "--timeout",
    type=float,
    callback=_seconds,
    is_eager=True,  # Before --ops runs any file.
    metavar="SECONDS",
    help="The limit for one case; and, if over 60, for each stage of starting the engine. "
    "Default: 120, and more for a large case.",
)
stage_timeout_option = click.option(
    "--timeout",
    type=float,
    callback=_seconds,
    is_eager=True,
    expose_value=False,
    metavar="SECONDS",
    help="The limit for loading the engine, and for each question to it. Default: 120; least: 60.",
)
config_option = path_option(
    "--config",
    "config_file",
    help="The engine's configuration. Default: the suite's config/ENGINE.toml, if there is one.",
)
_tier_option = click.option(
    "--tier",
    default="quick",
    metavar="TIER",
    help="One of the categories file's. With no file: quick (the default), standard, "
    "comprehensive or full, each of which holds those before it.",
)
_categories_option = path_option(
    "--categories",
    help="What defines the tiers. Default: the suite's test_categories.yaml, if there is one.",
)


def selection_options(command: Command) -> Command:
    """`--tier`, `--categories` and `--filter`."""
    return _tier_option(_categories_option(_filter_option(command)))


def checking_options(command: Command) -> Command:
    """How `run` and `shrink` check a case."""
    return _reference_option(_seed_option(_fills_option(_solver_option(_store_option(command)))))


def timing_options(command: Command) -> Command:
    """What `tune` and `bench` time, and where."""
    command = config_option(selection_options(command))
    command = knob_option(device_option(arch_option(gpu_option(command))))
    return suite_option(engine_option(command))


def starter_suite() -> Suite:
    """A wheel has it inside this package; an editable install, at the top of the checkout."""
    package = Path(__file__).parent
    checkout = [package.parents[1]] if package.parent.name == "scripts" else []
    for root in (package / "starter", *checkout):
        if suite := Suite.at(root):
            return suite
    raise HipclaimError(f"the starter suite is missing from {package}; install hipclaim again")


def suite_or_starter(ctx: click.Context, folder: Path, starter: bool) -> Suite:
    if starter and ctx.get_parameter_source("suite_folder") is not ParameterSource.DEFAULT:
        raise click.UsageError("--starter and --suite each name a suite; give one of them")
    return starter_suite() if starter else Suite.find(folder)


def read_store(path: Path, *, may_be_absent: bool = False) -> Store:
    store = Store.read_or_empty(path) if may_be_absent else Store.read(path)
    say((f"Warning: {warning}" for warning in store.warnings), err=True)
    return store


def take_spec(options: dict[str, Any], suite: Suite) -> "Spec":
    """From those of a command's options that say what a worker opens, which it removes."""
    from hipclaim_runner.worker import Spec

    names = ("engine", "knobs", "device", "arch", "platform", "gpus")
    return Spec(**{name: options.pop(name) for name in names if name in options}, suite=suite.root)


def take_settings(options: dict[str, Any]) -> Settings:
    """From those of a command's options that have the names of its fields, which it removes."""
    given = {name: options.pop(name) for name in list(options) if name in vars(Settings())}
    store, folder = given.pop("store"), given.pop("save_failures", None)
    return Settings(
        **given, store=store and read_store(store), save_failures=folder and folder.absolute()
    )
