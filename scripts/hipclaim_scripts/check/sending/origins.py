"""Whose code a module is: a library's, which a worker imports, or the user's, which is sent."""

import sys
from collections.abc import Mapping
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from types import ModuleType
from typing import Any

from hipclaim.util.origins import OWN_PACKAGES, is_in_site, is_installed, package_of

# The worker itself runs on these, even where they are installed from a checkout.
FOUNDATIONS = OWN_PACKAGES | {
    *("cloudpickle", "ml_dtypes", "msgspec", "numpy", "sympy"),
    *("functorch", "torch", "torchgen", "triton"),
}


def is_users(namespace: Mapping[str, Any]) -> bool:
    """Whether these globals are of a module that no package manager keeps."""
    top = package_of(namespace.get("__name__"))
    if top in FOUNDATIONS:
        return False
    if top == "__main__":
        return True
    if place := _place(namespace):
        return not is_installed(place)
    package = sys.modules.get(top)
    if isinstance(package, ModuleType) and (place := _place(names_in(package))):
        return not is_installed(place)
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
        if package_of(name) not in FOUNDATIONS
        and (name == "__main__" or _place(names))
        and is_users(names)
        and not is_compiled(names)
    }


def checkouts() -> list[str]:
    """The folders of those foundations that a new process might not find."""
    places = (_place(vars(sys.modules[top])) for top in sorted(FOUNDATIONS) if top in sys.modules)
    files = (Path(p) for p in places if p and p.endswith(".py") and not is_in_site(p))
    folders = (str(file.parents[1]) for file in files)
    return list(dict.fromkeys(folders))


def names_in(module: ModuleType) -> dict[str, Any]:
    """As `vars`, which would make a lazy module load."""
    names: dict[str, Any] = object.__getattribute__(module, "__dict__")
    return names


def _place(namespace: Mapping[str, Any]) -> str | None:
    if isinstance(file := namespace.get("__file__"), str):
        return file
    return next(iter(getattr(namespace.get("__path__"), "_path", None) or ()), None)
