"""What to compile, what that depends on, and what to say when it does not compile."""

import codecs
import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hipclaim.util.errors import shown
from hipclaim_runner.devices.compile.advice import advice_on
from hipclaim_runner.devices.compile.includes import Inputs, read_inputs
from hipclaim_runner.devices.errors import CompileError

TEXT_NAME = "source.hip"
# The headers that every device puts before a source.
COMMON_INCLUDE = Path(__file__).with_name("include")

_MACRO_NAME = re.compile(r"[A-Za-z_]\w*(\([\w\s,.]*\))?")
_LOG_LINES = 60
# Without this option, clang takes it that all of a launch's blocks have one size.
PARTIAL_BLOCKS = "-fno-offload-uniform-block"


@dataclass(frozen=True)
class Source:
    """The arguments of `Device.compile`, checked and made hashable."""

    origin: Path | str
    defines: tuple[tuple[str, str], ...] = ()
    include_dirs: tuple[Path, ...] = ()
    options: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        source: Path | str,
        defines: Mapping[str, object] | None = None,
        include_dirs: Sequence[Path | str] = (),
        options: Sequence[str] = (),
    ) -> "Source":
        for name, value in (("include_dirs", include_dirs), ("options", options)):
            if isinstance(value, str | Path):
                raise CompileError(f"{name} must be a list, not the single {str(value)!r}")
        macros = dict(_define(name, value) for name, value in (defines or {}).items())
        # On the command line a define would precede the device's header, and could break it.
        others = []
        words = iter(options)
        for word in words:
            if word.startswith("-D"):
                name, equals, text = (word[2:] or next(words, "")).partition("=")
                macros.update([_define(name, text if equals else 1)])
            elif word.startswith("-U"):
                name = word[2:] or next(words, "")
                macros.pop(name, None)
                others.append(f"-U{name}")
            else:
                others.append(word)
        folders = tuple(map(_absolute, include_dirs))
        return cls(_origin(source), tuple(sorted(macros.items())), folders, tuple(others))

    @property
    def name(self) -> str:
        return shown(self.origin) if isinstance(self.origin, Path) else TEXT_NAME

    def unit(self) -> str:
        """The text to compile, which a device puts after its own header."""
        defines = "".join(
            f"#undef {n.partition('(')[0]}\n#define {n} {v}\n" for n, v in self.defines
        )
        if isinstance(self.origin, Path):
            return f'{defines}#include "{self.origin}"\n'
        return f'{defines}#line 1 "{TEXT_NAME}"\n{self.origin}\n'

    def flags(self) -> list[str]:
        """The include folders and options, for the compiler's command line."""
        # The one define that is meant for the headers before the source.
        early = [f"-DNDEBUG={value}" for name, value in self.defines if name == "NDEBUG"]
        return [*(f"-I{folder}" for folder in self.include_dirs), *self.options, *early]

    def key(self) -> str | None:
        """A digest of all this and of every file that it may include, as they are now.

        None if those files cannot be known without compiling: then nothing may be cached.
        """
        known = _KEYS.get(self)
        if known is None or not known[0].unchanged():
            inputs = read_inputs(self.unit(), self.flags())
            if isinstance(self.origin, Path) and inputs.files.get(os.fspath(self.origin)) is None:
                raise CompileError(f"{self.name}: no such file, or it cannot be read")
            digest = hashlib.sha256(repr((self.unit(), self.flags())).encode())
            for path, content in sorted(inputs.files.items()):
                if content is not None:
                    digest.update(repr((path, len(content))).encode() + content)
            known = _KEYS[self] = inputs, digest.hexdigest()
        return known[1] if known[0].complete else None

    def covered_paths(self) -> set[Path]:
        """All that the key looks at, present or not."""
        self.key()
        return {Path(path).absolute() for path in _KEYS[self][0].files}

    def own_headers(self) -> set[str]:
        """The names of the files of its own that this includes, such as a `math.h` beside it."""
        return {path.rpartition("/")[2] for path in self.files()}

    def failure(self, kind: str, log: str) -> CompileError:
        """The error for a failed compile on a device of this kind, given the compiler's log."""
        lines = log.strip().splitlines()
        if len(lines) > _LOG_LINES:
            lines[_LOG_LINES:] = [f"... and {len(lines) - _LOG_LINES} more lines"]
        heading = f"{self.name} does not compile for the {kind} device:"
        advice = advice_on(kind, "\n".join([log, *self._lines_in_error(log)]))
        error = CompileError("\n".join([heading, *self._files_in_utf16(), *advice, *lines]))
        error.log = "\n".join(lines)
        return error

    def _files_in_utf16(self) -> list[str]:
        return [
            f"{shown(Path(path))} is UTF-16, which no compiler reads: save it as UTF-8."
            for path, content in self.files().items()
            if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        ]

    def files(self) -> dict[str, bytes]:
        """The content of each file that this may include, by path."""
        self.key()
        return {path: held for path, held in _KEYS[self][0].files.items() if held is not None}

    def _lines_in_error(self, log: str) -> list[str]:
        """The lines of source text that a log blames: g++ quotes only what it finds in a file."""
        if isinstance(self.origin, Path):
            return []
        blamed = re.findall(rf"^{re.escape(TEXT_NAME)}:(\d+):(?:\d+:)? error", log, re.MULTILINE)
        numbered = enumerate(self.origin.split("\n"), 1)
        return [line for number, line in numbered if str(number) in blamed]


_KEYS: dict[Source, tuple[Inputs, str]] = {}


def _absolute(path: Path | str) -> Path:
    """The same object where it can be, since a Path keeps its hash and its text."""
    return path if isinstance(path, Path) and path.is_absolute() else Path(path).absolute()


def _origin(source: Path | str) -> Path | str:
    if isinstance(source, str):
        if re.fullmatch(r"[^\n;{}#]+\.(hip|cu|cpp|cc|hpp|h)", source):
            raise CompileError(f"a str is source text: to compile a file, pass Path({source!r})")
        return source.removeprefix("\ufeff")
    path = _absolute(source)
    if re.search(r'["\n]', str(path)):
        raise CompileError(f"{shown(path)}: #include cannot name a path with a quote or line break")
    return path


def _define(name: str, value: object) -> tuple[str, str]:
    if not _MACRO_NAME.fullmatch(name):
        raise CompileError(f"define {name!r}: not a name that a macro can have")
    if isinstance(value, bool | np.bool_):
        return name, str(int(value))
    text = "" if value is None else str(value)
    if "\n" in text or text.endswith("\\"):
        raise CompileError(f"define {name}: its value must be one line, not {text!r}")
    return name, text
