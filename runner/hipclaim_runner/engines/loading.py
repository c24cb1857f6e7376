"""Loading an engine, and checking its shape before any case depends on it."""

import inspect
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from hipclaim.engine.device import Target
from hipclaim.engine.plan import Engine
from hipclaim.engine.solver import switches
from hipclaim.util.errors import HipclaimError
from hipclaim.util.spelling import did_you_mean
from hipclaim.util.time_limits import limited_stage
from hipclaim_runner.devices import OFFLINE
from hipclaim_runner.devices.base import Backend
from hipclaim_runner.engines.c_abi import LibraryError
from hipclaim_runner.engines.c_library import CompiledEngine

ENTRY_POINT_GROUP = "hipclaim.engines"
_REQUIRED = {"check": ("graph", "target"), "build": ("graph", "device")}
_OPTIONAL = {"open": ("device",), "versions": (), "arch": ("target",)}
_IN_FILE = re.compile(r"(?P<path>.+\.py)(:(?P<name>\w+))?", re.DOTALL)
_IN_LIBRARY = re.compile(r".+\.so(\.\d+)*", re.DOTALL)
_IN_MODULE = re.compile(r"(?P<module>\w[\w.]*):(?P<name>\w+)")


class EngineError(HipclaimError):
    """An engine cannot be found, or cannot be used."""

    def __init__(self, engine: str, cause: str) -> None:
        super().__init__(engine, cause)

    def __str__(self) -> str:
        return "engine {}: {}".format(*self.args)


def load_engine(given: str) -> Engine:
    """An instance of the engine with this registered name, `module:Class` or file."""
    if _IN_LIBRARY.fullmatch(given):
        return _load_library(given)
    factory = _find(given)
    if not callable(factory):
        raise EngineError(given, f"it is of type {type(factory).__name__}, not a class")
    with _blamed(given, "creating it with no arguments"):
        engine = factory()
        _check_shape(engine, given)
    return cast(Engine, engine)


def open_engine(engine: Engine, device: Backend) -> None:
    if isinstance(engine, CompiledEngine) and device.kind == OFFLINE:
        raise EngineError(engine.name, "a shared library has no source for the device to compile")
    if isinstance(engine, CompiledEngine):
        try:
            engine.fit_to(device)
        except LibraryError as error:
            raise EngineError(engine.name, str(error)) from None
    if opener := getattr(engine, "open", None):
        with _blamed(engine.name, "open(device)"):
            opener(device)


def plan_releaser(engine: Engine) -> Callable[[], None] | None:
    """What frees the plans built so far, if Python's own collector cannot."""
    return engine.release_plans if isinstance(engine, CompiledEngine) else None


def versions_of(engine: Engine) -> dict[str, str]:
    with _blamed(engine.name, "versions()"):
        versions: object = getattr(engine, "versions", dict)()
        if not isinstance(versions, Mapping):
            raise EngineError(engine.name, f"versions() must return a dict, not {versions!r}")
        # With the switches, so that a remote worker whose own differ is refused.
        return {str(name): str(version) for name, version in versions.items()} | switches()


def arch_of(engine: Engine, target: Target) -> str:
    """The architecture under which this engine's claims on this target are kept."""
    if not (rename := getattr(engine, "arch", None)):
        return target.arch
    with _blamed(engine.name, "arch(target)"):
        arch = rename(target)
    if not _is_name(arch) or ":" in arch:
        cause = f"arch(target) must return a name with no colon, not {arch!r}"
        raise EngineError(engine.name, cause)
    return str(arch)


def _load_library(given: str) -> Engine:
    with _blamed(given, "loading it"):
        try:
            engine = CompiledEngine(Path(given))
        except LibraryError as error:
            raise EngineError(given, str(error)) from None
    if not _is_name(engine.name):
        cause = f"hipclaim_engine_name must return a name for its claims, not {engine.name!r}"
        raise EngineError(given, cause)
    return engine


def _find(given: str) -> Any:
    registered = entry_points(group=ENTRY_POINT_GROUP)
    if found := {point.value: point for point in registered.select(name=given)}:
        if len(found) > 1:
            cause = f"several packages register it; name one of {', '.join(sorted(found))}"
            raise EngineError(given, cause)
        with _blamed(given, f"importing {min(found)}"):
            return found[min(found)].load()
    if match := _IN_FILE.fullmatch(given):
        return _member(_run_file(Path(match["path"]), given), match["name"] or "Engine", given)
    if match := _IN_MODULE.fullmatch(given):
        _search_last(Path.cwd())
        with _blamed(given, f"importing {match['module']}"):
            module = import_module(match["module"])
        return _member(module, match["name"], given)
    meant = _likely_engine(given, registered.names)
    raise EngineError(
        given,
        f"no such engine{meant}. Give a registered name ({', '.join(sorted(registered.names))}), "
        "module:Class, a .py file that defines Engine, or a .so library.",
    )


def _likely_engine(given: str, names: set[str]) -> str:
    for path in (Path(f"{given}.py"), Path(given, "engine.py")):
        if path.is_file():
            return f" (did you mean {str(path)!r}?)"
    longer = (name for name in sorted(names) if name.startswith(f"{given.upper()}_"))
    return did_you_mean(next(longer, given), names)


def _run_file(path: Path, given: str) -> ModuleType:
    try:
        source = path.read_bytes()
    except OSError as error:
        meant = did_you_mean(path.name, (other.name for other in path.parent.glob("*.py")))
        raise EngineError(given, f"the file cannot be read: {error.strerror}{meant}") from None
    # Under a name of its own, since the file may be called torch.py or hip.py.
    module = sys.modules["hipclaim_engine_file"] = ModuleType("hipclaim_engine_file")
    module.__file__ = str(path.absolute())
    _search_last(path.absolute().parent)
    # Not through the bytecode cache, which misses an edit of equal length within one second.
    with _blamed(given, "importing it"):
        exec(compile(source, module.__file__, "exec"), vars(module))
    return module


def _search_last(folder: Path) -> None:
    """Let an engine import its neighbours, though never in place of an installed package."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def _member(module: ModuleType, name: str, given: str) -> Any:
    if hasattr(module, name):
        return getattr(module, name)
    classes = [key for key, value in vars(module).items() if inspect.isclass(value)]
    raise EngineError(given, f"it defines no {name}{did_you_mean(name, classes)}")


def _check_shape(engine: object, given: str) -> None:
    name = getattr(engine, "name", None)
    if not _is_name(name):
        cause = f'it needs a name for its claims, such as name = "MY_ENGINE", not {name!r}'
        raise EngineError(given, cause)
    for method, parameters in (_REQUIRED | _OPTIONAL).items():
        wanted = f"{method}({', '.join(('self', *parameters))})"
        if hasattr(engine, method):
            if not _takes(getattr(engine, method), parameters):
                raise EngineError(given, f"its {method} must be a plain method, {wanted}")
        elif method in _REQUIRED:
            raise EngineError(given, f"it has no method {wanted}")
    if hasattr(engine, "solvers") and not callable(engine.solvers):
        raise EngineError(given, "its solvers must be a method, solvers(self, graph, target)")


def _takes(method: Any, parameters: tuple[str, ...]) -> bool:
    # Calling a coroutine or a generator runs none of it, so such a `check` would accept anything.
    if inspect.iscoroutinefunction(method) or inspect.isgeneratorfunction(method):
        return False
    try:
        inspect.signature(method).bind(*parameters)
    except TypeError:
        return False
    except ValueError:  # A compiled function need not have a signature.
        pass
    return True


def _is_name(name: object) -> bool:
    return isinstance(name, str) and name.isprintable() and name == name.strip() != ""


@contextmanager
def _blamed(engine: str, doing: str) -> Iterator[None]:
    """Turn what the engine's code raises into a message, with the line of its own that did."""
    try:
        with limited_stage():
            yield
    except EngineError:
        raise
    except (Exception, SystemExit) as error:
        if type(error) is HipclaimError:  # A slip that hipclaim found, not a fault in that code.
            raise EngineError(engine, str(error)) from None
        cause = f"{doing} raised {type(error).__name__}: {error}"
        places = [
            f"\n  at {frame.filename}:{frame.lineno}, in {frame.name}"
            for frame in traceback.extract_tb(error.__traceback__)
            if not re.search(r"hipclaim_runner|time_limits|importlib|contextlib", frame.filename)
        ]
        raise EngineError(engine, cause + "".join(places[-3:])) from None


def asking_without_device(engine: Engine) -> AbstractContextManager[None]:
    """For a command that has no worker: what the engine's code raises becomes a message."""
    return _blamed(engine.name, "asking about its solvers, with no device open,")
