"""Whose code a module is: a library's, which a worker imports, or the user's, which is sent."""

import os
import site
import sys
import sysconfig
from collections.abc import Mapping
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

# The worker itself runs on these, even where they are installed from a checkout.
FOUNDATIONS = frozenset(
    {"functorch", "ml_dtypes", "numpy", "torch", "torchgen", "triton"}
    | {f"hipclaim{part}" for part in ("", "_engines", "_reference", "_runner", "_scripts")}
)
_INSTALLED = (
    sysconfig.get_path("stdlib"),
    str(Path(os.__file__).parent),
    str(Path(cloudpickle.__file__).parents[1]),
    *site.getsitepackages(),
)


def top_of(name: object) -> str:
    return str(name).partition(".")[0]


def is_users(namespace: Mapping[str, Any]) -> bool:
    """Whether these globals are of a module that no package manager keeps."""
    top = top_of(namespace.get("__name__"))
    if top in FOUNDATIONS:
        return False
    if top == "__main__":
        return True
    if place := _place(namespace):
        return not _is_installed(place)
    package = sys.modules.get(top)
    if isinstance(package, ModuleType) and (place := _place(names_in(package))):
        return not _is_installed(place)
    return top not in sys.builtin_module_names


def is_users_module(name: object) -> bool:
    module = sys.modules.get(str(name))
    return isinstance(module, ModuleType) and is_users(names_in(module))


def is_compiled(namespace: Mapping[str, Any]) -> bool:
    return str(namespace.get("__file__")).endswith(tuple(EXTENSION_SUFFIXES))


def loaded_modules() -> dict[str, dict[str, Any]]:
    """The globals of each."""
    modules = list(sys.modules.items())
    return {name: names_in(each) for name, each in modules if issubclass(type(each), ModuleType)}


def users_modules() -> dict[str, dict[str, Any]]:
    """Those that are Python, and come from somewhere. Libraries make up others as they load."""
    return {
        name: names
        for name, names in loaded_modules().items()
        if top_of(name) not in FOUNDATIONS
        and (name == "__main__" or _place(names))
        and is_users(names)
        and not is_compiled(names)
    }


def checkouts() -> list[str]:
    """The folders of those foundations that a new process might not find."""
    places = (_place(vars(sys.modules[top])) for top in sorted(FOUNDATIONS) if top in sys.modules)
    folders = (str(Path(p).parents[1]) for p in places if p and not _is_installed(p))
    return list(dict.fromkeys(folders))


def names_in(module: ModuleType) -> dict[str, Any]:
    """As `vars`, which would make a lazy module load."""
    names: dict[str, Any] = object.__getattribute__(module, "__dict__")
    return names


def _place(namespace: Mapping[str, Any]) -> str | None:
    if isinstance(file := namespace.get("__file__"), str):
        return file
    return next(iter(getattr(namespace.get("__path__"), "_path", None) or ()), None)


@cache
def _is_installed(place: str) -> bool:
    in_packages = not {"site-packages", "dist-packages"}.isdisjoint(Path(place).parts)
    return in_packages or place.startswith(tuple(folder + os.sep for folder in _INSTALLED))
