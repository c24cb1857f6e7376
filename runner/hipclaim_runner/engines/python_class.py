"""An engine that is a Python class: finding it, and checking its shape before any case runs."""

import inspect
import re
import sys
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from hipclaim.engine.naming import python_file_in
from hipclaim.engine.plan import Engine
from hipclaim.util.spelling import did_you_mean
from hipclaim_runner.engines.errors import EngineError, blamed, is_name

ENTRY_POINT_GROUP = "hipclaim.engines"
_REQUIRED = {"check": ("graph", "target"), "build": ("graph", "device")}
_OPTIONAL = {"open": ("device",), "versions": (), "arch": ("target",)}
_IN_MODULE = re.compile(r"(?P<module>\w[\w.]*):(?P<name>\w+)")


def load_class(given: str) -> Engine:
    factory = _find(given)
    if not callable(factory):
        raise EngineError(given, f"it is of type {type(factory).__name__}, not a class")
    with blamed(given, "creating it with no arguments"):
        engine = factory()
        _check_shape(engine, given)
    return cast(Engine, engine)


def folders_of(given: str) -> list[Path]:
    """Those of its file, its lone module or its whole package. Nothing is imported."""
    modules = [point.module for point in entry_points(group=ENTRY_POINT_GROUP, name=given)]
    if not modules and (file := python_file_in(given)):
        return [Path(file[0]).parent]
    package = re.split("[.:]", modules[0] if modules else given)[0]
    spec = find_spec(package) or PathFinder.find_spec(package, [str(Path.cwd())])
    found = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
    return [Path(place) for place in found if place]


def _find(given: str) -> Any:
    registered = entry_points(group=ENTRY_POINT_GROUP)
    if found := {point.value: point for point in registered.select(name=given)}:
        if len(found) > 1:
            cause = f"several packages register it; name one of {', '.join(sorted(found))}"
            raise EngineError(given, cause)
        with blamed(given, f"importing {min(found)}"):
            return found[min(found)].load()
    if file := python_file_in(given):
        path, name = file
        return _member(_run_file(Path(path), given), name or "Engine", given)
    if match := _IN_MODULE.fullmatch(given):
        _search_last(Path.cwd())
        with blamed(given, f"importing {match['module']}"):
            module = import_module(match["module"])
        return _member(module, match["name"], given)
    meant = _likely_engine(given, registered.names)
    raise EngineError(
        given,
        f"no such engine{meant}. Give a registered name ({', '.join(sorted(registered.names))}), "
        "module:Class, a .py file that defines Engine, or a .so library. "
        "An engine of a hipDNN plug-in is given as PLUGIN.so:NAME.",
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
    with blamed(given, "importing it"):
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
    if not is_name(name):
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
