"""The files that a compiler says it has read, beyond those that `includes.py` foresaw."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from hipclaim_runner.devices.compile.includes import Inputs, content_of, names_included

# Content by path, to be kept with the compiled code. None where a new file could shadow another.
Dependencies = dict[bytes, bytes | None]

_WORD = re.compile(rb"(?:\\[ #]|\S)+")
_NEVER_CURRENT = b"\0changed during the compile"


def listing_flags(listing: Path) -> list[str]:
    return ["-MD", "-MF", str(listing)]


def device_listing_flags(listing: Path) -> list[str]:
    """The same straight to clang's front end, since its driver keeps -MD from a device's side."""
    words = ("-dependency-file", listing, "-MT", "unit", "-sys-header-deps")
    return [f"-Xclang={word}" for word in words]


def listed_in(listing: Path) -> list[Path]:
    """The prerequisites of the rule for make that `listing_flags` asked for."""
    rule = listing.read_bytes().replace(b"\\\n", b" ").partition(b"\n")[0].partition(b": ")[2]
    names = (re.sub(rb"\\([ #])|\$(\$)", rb"\1\2", word) for word in _WORD.findall(rule))
    return [whole_path(os.fsdecode(name)) for name in names]


def whole_path(name: str) -> Path:
    """The same from any folder, though zig names its own headers by a way from the current one."""
    return Path(os.path.normpath(Path.cwd() / name) if name.startswith("..") else name).absolute()


def dependencies(
    read: Sequence[Path], folders: Sequence[str], is_covered: Callable[[Path], bool], began: int
) -> Dependencies:
    """Of a compile that began at this `time_ns` and searched these folders.

    A file that `is_covered` is part of the cache's key already, or was only temporary.
    """
    looked_for = {
        Path(folder, name).absolute()
        for path in read
        for name in names_included(content_of(str(path)) or b"")
        for folder in (str(path.parent), *folders)
    }
    found = {p: content_of(str(p)) for p in sorted({*read, *looked_for}) if not is_covered(p)}
    for path in found.keys() & read:
        if found[path] is None or path.stat().st_ctime_ns > began:
            found[path] = _NEVER_CURRENT
    return {os.fsencode(path): content for path, content in found.items()}


def are_current(recorded: Dependencies) -> bool:
    return all(content_of(os.fsdecode(path)) == content for path, content in recorded.items())


def to_watch(recorded: Dependencies) -> Inputs:
    """For a module that stays loaded, and is asked for again in every case."""
    return Inputs({os.fsdecode(p): held for p, held in recorded.items() if held is not None}, True)
