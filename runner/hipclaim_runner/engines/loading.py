"""Loading an engine in whichever form it comes, and calling the methods that it may have."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from hipclaim.engine.device import Device, Target
from hipclaim.engine.naming import library_in
from hipclaim.engine.plan import Engine, KnobValue
from hipclaim.engine.solver import switches
from hipclaim.graph.graph import Graph
from hipclaim_runner.engines.c_library import PREFIX, CompiledEngine
from hipclaim_runner.engines.errors import EngineError, LibraryError, blamed, is_name
from hipclaim_runner.engines.plugin import PluginEngine
from hipclaim_runner.engines.plugin.api import is_plugin
from hipclaim_runner.engines.plugin.knobs import BadKnob, Knobs
from hipclaim_runner.engines.plugin.names import likely_names
from hipclaim_runner.engines.python_class import load_class
from hipclaim_runner.engines.shared_library import open_library

_NO_KNOBS = "only the engines of a hipDNN plug-in have knobs"


def load_engine(
    given: str, knobs: Mapping[str, KnobValue] | None = None, suite: Path | None = None
) -> Engine:
    """An instance of the engine with this registered name, `module:Class` or file.

    The suite has names for the engines of a plug-in that gives only their ids.
    """
    if library := library_in(given):
        with blamed(given, "loading it"):
            try:
                engine = _in_library(Path(library[0]), library[1], suite)
            except LibraryError as error:
                raise EngineError(given, str(error)) from None
    else:
        engine = load_class(given)
    if isinstance(engine, PluginEngine):
        engine.knobs = knobs or {}
    elif knobs:
        raise EngineError(given, _NO_KNOBS)
    return engine


def _in_library(path: Path, name: str | None, suite: Path | None) -> Engine:
    library = open_library(path)
    # One that wraps a plug-in in hipclaim's interface has the symbols of both.
    is_ours = hasattr(library, f"{PREFIX}abi_version")
    if is_plugin(library) and not (is_ours and name is None):
        plugin = PluginEngine(library, name, likely_names(path, suite))
        if not is_name(plugin.name):
            raise LibraryError(f"{plugin.name!r} is no name under which to keep claims")
        return plugin
    if not is_ours and not hasattr(library, f"{PREFIX}check"):
        raise LibraryError(
            f"it does not export {PREFIX}abi_version, as an engine for hipclaim_engine.h does "
            "(`hipclaim include-dir` prints that header's folder), "
            "nor hipdnnPluginGetType, as a hipDNN plug-in does"
        )
    engine = CompiledEngine(library)
    if name not in (None, engine.name):
        raise LibraryError(f"it has no engine {name!r}. It has:\n  {engine.name}")
    return engine


def open_engine(engine: Engine, device: Device) -> None:
    if opener := getattr(engine, "open", None):
        with blamed(engine.name, "open(device)"):
            opener(device)


def knobs_of(engine: Engine, graph: Graph, configured: Mapping[str, KnobValue]) -> Knobs | None:
    """What its `build` is to be given, if it takes any. Raises `BadKnob`."""
    if isinstance(engine, PluginEngine):
        return engine.knobs_for(graph, configured)
    if configured:
        raise BadKnob(f"the configuration sets knobs, and {_NO_KNOBS}")
    return None


def close_engine(engine: Engine) -> bool:
    """Whether it had anything to close."""
    if isinstance(engine, PluginEngine):
        engine.close()
    return isinstance(engine, PluginEngine)


def plan_releaser(engine: Engine) -> Callable[[], None] | None:
    """What frees the plans built so far, if Python's own collector cannot."""
    return engine.release_plans if isinstance(engine, CompiledEngine | PluginEngine) else None


def versions_of(engine: Engine) -> dict[str, str]:
    with blamed(engine.name, "versions()"):
        versions: object = getattr(engine, "versions", dict)()
        if not isinstance(versions, Mapping):
            raise EngineError(engine.name, f"versions() must return a dict, not {versions!r}")
        # With the switches, so that a remote worker whose own differ is refused.
        return {str(name): str(version) for name, version in versions.items()} | switches()


def arch_of(engine: Engine, target: Target) -> str:
    """The architecture under which this engine's claims on this target are kept."""
    if not (rename := getattr(engine, "arch", None)):
        return target.arch
    with blamed(engine.name, "arch(target)"):
        arch = rename(target)
    if not is_name(arch) or ":" in arch:
        cause = f"arch(target) must return a name with no colon, not {arch!r}"
        raise EngineError(engine.name, cause)
    return str(arch)


def asking_without_device(engine: Engine) -> AbstractContextManager[None]:
    """For a command that has no worker: what the engine's code raises becomes a message."""
    return blamed(engine.name, "asking about its solvers, with no device open,")
