"""Whose code a file is: the user's, a library's, or hipclaim's own."""

import os
import re
import site
import sysconfig
import traceback
from contextlib import suppress
from functools import cache
from pathlib import Path

OWN_PACKAGES = frozenset(
    f"hipclaim{part}" for part in ("", "_engines", "_reference", "_runner", "_scripts")
)
_SITES = (sysconfig.get_path("stdlib"), str(Path(os.__file__).parent), *site.getsitepackages())
_TELL_NOTHING = OWN_PACKAGES | {"numpy", "torch", "importlib", "contextlib"}
# Python's frozen modules, and the code that PyTorch generates.
_MADE_UP = re.compile(r"^<(frozen|eval_with_key)|/torchinductor_")


def package_of(module: object) -> str:
    return str(module).partition(".")[0]


def is_in_site(place: str) -> bool:
    """Whether a new process of this Python would find it with no help."""
    return place.startswith(tuple(folder + os.sep for folder in _SITES))


@cache
def is_installed(place: str) -> bool:
    """Whether it is Python's own, or a package manager keeps it."""
    path = Path(place)
    if is_in_site(place) or not {"site-packages", "dist-packages"}.isdisjoint(path.parts):
        return True
    # `pip install --target`, Nix and the like put libraries in any folder, beside other code.
    folders = (each for each in path.parents if each.parent != each)
    return any(path.relative_to(each).parts[0] in _recorded_in(each) for each in folders)


@cache
def _recorded_in(folder: Path) -> frozenset[str]:
    """The files and folders that an installer has put there."""
    with suppress(OSError):
        records = (each.read_text(errors="replace") for each in folder.glob("*.dist-info/RECORD"))
        return frozenset(re.findall(r"^[^/,\n]+", "\n".join(records), re.MULTILINE))
    return frozenset()


def users_line(error: BaseException) -> tuple[str, int] | None:
    """The last file and line of the user's own that it passed, or else of their installed code."""
    lines = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if package_of(frame.f_globals.get("__name__")) not in _TELL_NOTHING
        and not _MADE_UP.search(frame.f_code.co_filename)
    ]
    own = [each for each in lines if not is_installed(each[0])]
    return (own or lines)[-1] if lines else None
