"""What to compile, what that depends on, and what to say when it does not compile."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hipclaim.errors import CompileError, shown
from hipclaim_runner.devices.includes import Inputs, read_inputs, without_comments

TEXT_NAME = "source.hip"

_MACRO_NAME = re.compile(r"[A-Za-z_]\w*(\([\w\s,.]*\))?")
_LOG_LINES = 60

# What the compiler's log shows, the devices that cannot take it, and what to do.
_ADVICE = (
    (
        r"<<<|hipLaunchKernelGGL|hipLaunchKernel\b|hipConfigureCall|hipPushCallConfiguration",
        ("amd", "nvidia", "host"),
        "compiles kernels only, not host code that launches them (<<<>>>, hipLaunchKernelGGL). "
        "Launch from Python with kernel.launch(), and move the launcher to another file "
        "or put it under #ifndef __HIPCC_RTC__.",
    ),
    (
        r"__builtin_amdgcn_(mfma|smfmac|wmma|swmmac)|\brocwmma\b",
        ("nvidia", "host"),
        "cannot take AMD's matrix instructions. Run this kernel with --device amd, "
        "or add a portable path under #ifndef __AMDGCN__.",
    ),
    (
        r"__builtin_amdgcn_(?!mfma|smfmac|wmma|swmmac)",
        ("nvidia", "host"),
        "cannot take this builtin of AMD's. Run this kernel with --device amd, "
        "or add a portable path under #ifndef __AMDGCN__.",
    ),
    (
        r"\bnvcuda\b|\bmma\.h\b|\b__[hdib]mma_",
        ("amd", "host"),
        "cannot take NVIDIA's matrix instructions. Run this kernel with --device nvidia, "
        "or add a portable path under #ifndef __CUDA_ARCH__.",
    ),
    (
        r'unknown attribute "_*(ext_vector_type|vector_size)',
        ("nvidia",),
        "cannot take Clang's vector attributes. Use HIP's vector types, such as float4, "
        "or put the typedef under #ifndef __CUDA_ARCH__.",
    ),
    (
        r"uses too much shared data",
        ("nvidia",),
        "has 48 KiB of static shared memory. For more, declare it extern __shared__ "
        "and pass shared_bytes to the launch.",
    ),
    (
        r"\b(asm|__asm|__asm__)\b|ptx input|no such instruction|Assembler messages",
        ("amd", "nvidia", "host"),
        "cannot take inline assembly written for another processor. Run this kernel on the GPU "
        "that it was written for, or put the assembly under #ifdef __AMDGCN__ (AMD) or "
        "#ifdef __CUDA_ARCH__ (NVIDIA) beside a portable path.",
    ),
)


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
        return [*(f"-I{folder}" for folder in self.include_dirs), *self.options]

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

    def own_headers(self) -> set[str]:
        """The names of the files of its own that this includes, such as a `math.h` beside it."""
        self.key()
        files = _KEYS[self][0].files
        return {path.rpartition("/")[2] for path in files if files[path] is not None}

    def failure(self, kind: str, log: str) -> CompileError:
        """The error for a failed compile on a device of this kind, given the compiler's log."""
        lines = log.strip().splitlines()
        if len(lines) > _LOG_LINES:
            lines[_LOG_LINES:] = [f"... and {len(lines) - _LOG_LINES} more lines"]
        heading = f"{self.name} does not compile for the {kind} device:"
        advice = _advice(kind, "\n".join([log, *self._lines_in_error(log)]))
        return CompileError("\n".join([heading, *advice, *lines]))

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
        return source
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


def _advice(kind: str, log: str) -> Iterator[str]:
    # A log quotes only code that was compiled, but with the comments on those lines.
    code = "\n".join(without_comments(line) for line in log.splitlines())
    code = re.sub(r"\S*/", "", code)  # Nor does a folder's name say anything.
    for pattern, kinds, advice in _ADVICE:
        if kind in kinds and re.search(pattern, code):
            yield f"The {kind} device {advice}"
