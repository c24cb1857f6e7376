"""Triton's kernels, which hold locks and compiled code, and so are made anew from their source."""

import inspect
import re
import sys
from collections.abc import Collection, Iterator, Mapping
from contextvars import ContextVar
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import FunctionType
from typing import Any
from weakref import WeakKeyDictionary

from hipclaim.util.origins import package_of
from hipclaim_scripts.check.sending import arrival
from hipclaim_scripts.check.sending.origins import FOUNDATIONS, is_users, names_in

_IMPORT = re.compile(rb"(?:import|from) (?:.*, *)?triton\b")
# What an autotuner has learnt in the user's process.
_LEARNT = ("best_config", "bench_time", "configs_timings", "do_bench", "nargs", "restore_copies")
# Triton reads a function's source, whose annotations name globals that its code does not.
_in_source: WeakKeyDictionary[FunctionType, frozenset[str]] = WeakKeyDictionary()


def is_tritons(kind: type) -> bool:
    return bool(_ancestors(kind))


def is_kernel(kind: type) -> bool:
    return "KernelInterface" in _ancestors(kind)


def may_be_behind(libraries: Collection[str], imported_later: Collection[str]) -> bool:
    """Whether code that is not sent could launch a kernel."""
    if "triton" not in sys.modules and not find_spec("triton"):
        return False
    later, tops = set(map(package_of, imported_later)), set(map(package_of, libraries))
    known = FOUNDATIONS | sys.stdlib_module_names
    if "triton" in later or any(is_users(_names_of(top)) for top in later - known):
        return True  # The user's module may import any of its neighbours.
    return any(map(_imports_triton, (tops | later) - known))


def _names_of(top: str) -> dict[str, Any]:
    """Those that say where a module lies. It need not have been imported."""
    if module := sys.modules.get(top):
        return names_in(module)
    if not (spec := top and find_spec(top)):
        return {"__name__": top}
    folders = spec.submodule_search_locations or ()
    return {"__name__": top, "__file__": spec.origin, "__path__": folders}


@cache
def _imports_triton(library: str) -> bool:
    """By its source, since many import their kernels only once they meet a GPU's tensor."""
    names = _names_of(library)
    files = [file for folder in names.get("__path__", ()) for file in Path(folder).rglob("*.py")]
    files = files or [Path(names.get("__file__") or "")]
    return any(_IMPORT.search(file.read_bytes()) for file in files if _is_source(file))


def _is_source(file: Path) -> bool:
    return file.suffix == ".py" and file.is_file()


def settings() -> Iterator[tuple[object, tuple[Any, ...]]]:
    """The calls, each under a key, that set Triton up as the user has."""
    if (allocator := _allocator()) and type(allocator).__name__ != "NullAllocator":
        yield "allocator", (_set_allocator, allocator)


def _allocator() -> Any:
    held = getattr(sys.modules.get("triton.runtime._allocation"), "_allocator", None)
    return held.get() if isinstance(held, ContextVar) else held


def _set_allocator(allocator: Any) -> None:
    import triton

    arrival.undo_later().callback(triton.set_allocator, _allocator())
    triton.set_allocator(allocator)


def names_in_source(function: FunctionType) -> frozenset[str]:
    return _in_source.get(function, frozenset())


def reduced(obj: Any, mentioned: set[str]) -> Any:
    kind = type(obj)
    if "Autotuner" in _ancestors(kind):
        state = {name: value for name, value in vars(obj).items() if name not in _LEARNT}
        return object.__new__, (kind,), state | {"cache": {}}
    if not hasattr(obj, "raw_src"):
        return None
    function = obj.fn
    _in_source[function] = frozenset(re.findall(r"\w+", obj.src))
    mentioned |= _in_source[function]
    names = list(inspect.signature(kind.__init__).parameters)[2:]
    held = vars(obj) | {"repr": vars(obj).get("_repr")}
    options = {name: held[name] for name in names if name in held}
    # A kernel that calls itself is made before its function has been given these.
    signature = {n: getattr(function, n) for n in ("__annotations__", "__defaults__", "__name__")}
    source = ["\n"] * (obj.starting_line_number - 1) + obj.raw_src
    hooks = {"pre_run_hooks": obj.pre_run_hooks} if hasattr(obj, "pre_run_hooks") else None
    return _jitted, (kind, function, signature, options, source, obj.src), hooks


def _jitted(
    kind: Any,
    function: FunctionType,
    signature: Mapping[str, Any],
    options: Mapping[str, Any],
    source: list[str],
    text: str,
) -> object:
    """From the source as it was when the user's process read it. The file may have changed."""
    for name, value in signature.items():
        setattr(function, name, value)
    file = function.__code__.co_filename
    arrival.remember_source(file, source)
    try:
        kernel = kind(function, **options)
    finally:
        arrival.forget_source(file)
    if kernel.src != text:
        kernel._unsafe_update_src(text)
    return kernel


def _ancestors(kind: type) -> set[str]:
    return {each.__name__ for each in kind.__mro__ if str(each.__module__).startswith("triton.")}
