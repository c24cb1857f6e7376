"""Loading an engine in whichever form it comes, and calling the methods that it may have."""

import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager

from hipclaim.engine.device import Device, Target
from hipclaim.engine.plan import Engine
from hipclaim.engine.solver import switches
from hipclaim_runner.engines.c_library import CompiledEngine, load_library
from hipclaim_runner.engines.errors import EngineError, blamed, is_name
from hipclaim_runner.engines.python_class import load_class

_IN_LIBRARY = re.compile(r".+\.so(\.\d+)*", re.DOTALL)


def load_engine(given: str) -> Engine:
    """An instance of the engine with this registered name, `module:Class` or file."""
    return load_library(given) if _IN_LIBRARY.fullmatch(given) else load_class(given)


def open_engine(engine: Engine, device: Device) -> None:
    if opener := getattr(engine, "open", None):
        with blamed(engine.name, "open(device)"):
            opener(device)


def plan_releaser(engine: Engine) -> Callable[[], None] | None:
    """What frees the plans built so far, if Python's own collector cannot."""
    return engine.release_plans if isinstance(engine, CompiledEngine) else None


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
