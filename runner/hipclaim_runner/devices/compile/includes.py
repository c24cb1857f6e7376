"""Finds the files that a compile may read, without a compiler.

It errs towards too many: it follows includes under every `#if`, into every folder that it is told
of. What only the compiler knows of is left to `dependencies.py`.
"""

import os
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

_STRING_OR_COMMENT = re.compile(
    r"""(R"(\w*)\(.*?\)\2"|"(?:\\.|[^"\\\n])*"|(?<!\w)'(?:\\.|[^'\\\n])*')|//[^\n]*|/\*.*?\*/""",
    re.DOTALL,
)
_INCLUDE = re.compile(
    r"^[ \t\f\v]*(?:#|%:)[ \t]*(?:include_next|include|import|embed)\b(.*)", re.MULTILINE
)
_HAS_INCLUDE = re.compile(r"__has_include(?:_next)?\s*\(([^)\n]*)")
_DEFINE = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)(.*)", re.MULTILINE)
_FILE_NAME = re.compile(r'"([^"]+)"|<([^>]+)>')
_FOLDER_FLAG = re.compile(r"(?:-I|-isystem|-iquote|-idirafter|--include-(?:path|directory))=?(.*)")
_FILE_FLAG = re.compile(r"(?:--?include|-imacros|--pre-include)=?(.*)")
# These can bring in further flags, or move the folders.
_OPAQUE_FLAGS = ("@", "-Wp,", "-Xpreprocessor", "--options-file", "-iwithprefix", "--define-macro")
_OPAQUE_CONFIGURATIONS = ("-specs", "--specs", "--config")
_FOLDER_VARIABLES = ("CPATH", "CPLUS_INCLUDE_PATH")
_FLAG_VARIABLES = ("HIPRTC_COMPILE_OPTIONS_APPEND", "AMD_COMGR_DRIVER_OPTIONS_APPEND")
# An edit this soon after another may leave a file's times as they were: FAT counts in 2 s.
_SETTLING_NANOSECONDS = 3 * 10**9

# When a file was last written and last changed in any way, and its size and identity.
_Stamp = tuple[int, int, int, int, int]


@dataclass
class Inputs:
    # None where there is no file: one that appeared there could shadow another.
    files: dict[str, bytes | None]
    # False if a name is put together by the preprocessor, so that a file may be missing here.
    complete: bool
    # While these stay the same, so do the files. None until they are old enough to be trusted.
    _stamps: dict[str, _Stamp | None] | None = None

    def unchanged(self) -> bool:
        if self._stamps and all(_stamp(path) == old for path, old in self._stamps.items()):
            return True
        self._stamps = None
        settled = time.time_ns() - _SETTLING_NANOSECONDS
        # Taken first, so that an edit during the reading is noticed next time.
        stamps = {path: _stamp(path) for path in set(map(_witness, self.files))}
        if any(content_of(path) != content for path, content in self.files.items()):
            return False
        if all(stamp is None or max(stamp[:2]) < settled for stamp in stamps.values()):
            self._stamps = stamps
        return True


def read_inputs(text: str, flags: Sequence[str]) -> Inputs:
    """All that compiling `text` may read, apart from the compiler's own headers."""
    flags, folders = _with_appended(flags), search_folders(flags)
    files: dict[str, bytes | None] = {}
    macros: defaultdict[str, set[str]] = defaultdict(set)
    includes = {(".", f'"{name}"') for name in _values(_FILE_FLAG, flags)}
    scanned: set[str] = set()
    unread = [(".", text)]
    complete = True
    while unread:
        for folder, content in unread:
            operands, defines = _directives(content)
            includes.update((folder, operand.strip()) for operand in operands)
            for macro, body in defines:
                macros[macro].add(body.strip())
        # Every include again, as the files just read may have defined its macro.
        unread, complete = [], True
        for folder, operand in includes:
            for name in _file_names(operand, macros):
                if name is None:
                    complete = False
                    continue
                for path in {os.path.join(base, name) for base in (folder, *folders)} - set(files):  # noqa: PTH118
                    found = files[path] = content_of(path)
                    parent, leaf = os.path.split(path)
                    parent = os.path.realpath(parent)
                    if found is not None and f"{parent}/{leaf}" not in scanned:
                        scanned.add(f"{parent}/{leaf}")
                        unread.append((parent, found.decode("utf-8-sig", "replace")))
    is_opaque = any(flag.startswith(_OPAQUE_FLAGS + _OPAQUE_CONFIGURATIONS) for flag in flags)
    return Inputs(files, complete and not is_opaque)


@lru_cache(maxsize=128)  # A source is compiled with many sets of defines.
def _directives(content: str) -> tuple[list[str], list[tuple[str, str]]]:
    """The operands of a file's includes, and its macros with their bodies."""
    code = without_comments(re.sub(r"\\[ \t\r]*\n", "", content))
    return _INCLUDE.findall(code) + _HAS_INCLUDE.findall(code), _DEFINE.findall(code)


def search_folders(flags: Sequence[str]) -> list[str]:
    """Those that the flags and the environment add to the compiler's own."""
    folders = list(_values(_FOLDER_FLAG, _with_appended(flags)))
    for variable in _FOLDER_VARIABLES:
        folders += filter(None, os.environ.get(variable, "").split(os.pathsep))
    return folders


def names_included(content: bytes) -> set[str]:
    """Those that a file spells out."""
    code = os.fsdecode(content)
    operands = map(str.strip, _INCLUDE.findall(code) + _HAS_INCLUDE.findall(code))
    return {name[1] or name[2] for name in map(_FILE_NAME.match, operands) if name}


def _with_appended(flags: Sequence[str]) -> list[str]:
    return [*flags, *(word for name in _FLAG_VARIABLES for word in os.getenv(name, "").split())]


def without_comments(code: str) -> str:
    return _STRING_OR_COMMENT.sub(lambda match: match[1] or " ", code)


def _file_names(
    operand: str, macros: dict[str, set[str]], within: tuple[str, ...] = ()
) -> Iterator[str | None]:
    """Each file that the operand of an include can mean; None for one that we cannot tell."""
    if literal := _FILE_NAME.match(operand):
        yield literal[1] or literal[2]
    elif not operand.isidentifier():
        yield None
    elif operand not in within:
        # A macro that nothing defines is under an inactive #if, or else the compile fails.
        for body in macros.get(operand, ()):
            yield from _file_names(body, macros, (*within, operand))


def _values(flag: re.Pattern[str], flags: Sequence[str]) -> Iterator[str]:
    for word, following in zip(flags, [*flags[1:], ""], strict=False):
        if match := flag.fullmatch(word):
            yield match[1] or following


def _witness(path: str) -> str:
    """The file; or, where there is none, the folder that would change if one appeared."""
    while not os.path.lexists(path) and (parent := os.path.dirname(path) or ".") != path:  # noqa: PTH120
        path = parent
    return path


def _stamp(path: str) -> _Stamp | None:
    try:
        status = os.stat(path)  # noqa: PTH116 (this runs for every case)
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino, status.st_dev


def content_of(path: str) -> bytes | None:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return file.read()
    except (OSError, ValueError):
        return None
