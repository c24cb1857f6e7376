"""Sorts hipcc's command line. What is not named here goes to clang as it is."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from hipclaim.engine.architectures import likely_arch
from hipclaim.util.errors import HipclaimError
from hipclaim.util.files import read_text
from hipclaim_runner.devices.host.targets import DEFAULT_ARCH, EMULATED, CodeTarget

ARCH_VARIABLE = "HIPCLAIM_ARCH"


class Goal(Enum):
    """Of several, the last in this list is the one meant."""

    LINKED = auto()  # A program or a shared library.
    ARCHIVE = auto()
    OBJECTS = auto()
    CODE_OBJECT = auto()
    CLANGS_OWN = auto()  # Text that nothing will run, such as preprocessed source.


_GOALS = {
    "--emit-static-lib": Goal.ARCHIVE,
    "-c": Goal.OBJECTS,
    **dict.fromkeys(("--genco", "--cuda-device-only", "--offload-device-only"), Goal.CODE_OBJECT),
    **dict.fromkeys(("-E", "-M", "-MM", "-S", "-fsyntax-only", "-emit-llvm"), Goal.CLANGS_OWN),
}
# Like hipcc, it takes C++ for HIP. `ir` is a GPU's, such as Triton writes.
_LANGUAGES = {
    **dict.fromkeys((".hip", ".cu", ".cpp", ".cxx", ".cc", ".C"), "hip"),
    **{".c": "c", ".s": "assembler", ".S": "assembler-with-cpp", ".ll": "ir"},
}
_WITH_VALUE = re.compile(
    r"-[oxIDULlBzeuT]|-M[FTQJ]|-i(system|quote|dirafter|nclude|nclude-pch|macros|sysroot)|-mllvm"
    r"|-X(clang|linker|preprocessor|assembler|offload-linker|arch_\w+)|-rpath|--sysroot|--param"
)
_ARCH = re.compile(r"--(?:offload-arch|amdgpu-target|cuda-gpu-arch)=(.*)")
# These tune a GPU's code, or choose tools that the emulator brings itself.
_NO_EFFECT = re.compile(
    r"-mllvm|-Xoffload-linker|--hip-link|--?(rtlib|unwindlib)=.*|-parallel-jobs=.*|-fuse-ld=lld"
    r"|--(rocm|hip)-(path|device-lib-path|device-lib)=.*|--(no-)?offload-(compress|new-driver).*"
    r"|--(no-)?gpu-bundle-output|-f(no-)?lto(=.*)?|--?save-temps(=.*)?"
)
_DEEPEST_RESPONSE_FILE = 16


@dataclass(frozen=True)
class Source:
    path: str
    language: str


@dataclass
class Arguments:
    goal: Goal = Goal.LINKED
    output: str | None = None
    archs: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)  # For every compile.
    dependency_flags: list[str] = field(default_factory=list)
    # The flags again, with the sources and other inputs among them, as the linker needs them.
    in_order: list[str | Source] = field(default_factory=list)
    has_inputs: bool = False

    @property
    def sources(self) -> list[Source]:
        return [item for item in self.in_order if isinstance(item, Source)]

    def target(self) -> CodeTarget:
        """`HIPCLAIM_ARCH`; or else the first on the command line that the emulator knows."""
        named = [chosen] if (chosen := os.environ.get(ARCH_VARIABLE)) else self.archs
        name = next((name for name in named or [DEFAULT_ARCH] if name in EMULATED), None)
        if name is None:
            raise HipclaimError(
                f"the emulator does not know {named[0]}{likely_arch(named[0], EMULATED)}; "
                f"--offload-arch or {ARCH_VARIABLE} may name {', '.join(EMULATED)}"
            )
        is_wide = is_switched_on(self.flags, "-m", "wavefrontsize64")
        return CodeTarget(EMULATED[name], 64 if is_wide else EMULATED[name].wave_size)


def is_switched_on(flags: Sequence[str], start: str, name: str) -> bool:
    said = [flag for flag in flags if flag in (f"{start}{name}", f"{start}no-{name}")]
    return said[-1:] == [f"{start}{name}"]


def parse(words: Sequence[str]) -> Arguments:
    found, language = Arguments(), None
    for option, *value in _options(_expanded(words, 0)):
        if option in _GOALS:
            found.goal = max(found.goal, _GOALS[option], key=lambda goal: goal.value)
            if _GOALS[option] is Goal.CLANGS_OWN or option.endswith("-only"):
                found.flags.append(option)
        elif option == "-o":
            (found.output,) = value
        elif option == "-x":
            language = None if value == ["none"] else value[0]
        elif arch := _ARCH.fullmatch(option):
            names = (name.partition(":")[0] for name in re.split("[,;]", arch[1]))
            found.archs += [name for name in names if name not in ("", "native")]
        elif option.startswith("-fsanitize="):
            raise HipclaimError(f"{option} is not supported: the emulator has checks of its own")
        elif option.startswith("-M"):
            found.dependency_flags += [option, *value]
        elif option == "-" or not option.startswith("-"):
            found.has_inputs = True
            is_built = Path(option).suffix in (".o", ".a", ".so")
            kind = None if is_built else language or _LANGUAGES.get(Path(option).suffix)
            found.in_order.append(Source(option, kind) if kind else option)
        elif not _NO_EFFECT.fullmatch(option):
            found.flags += [option, *value]
            found.in_order += [option, *value]
    return found


def _options(words: Iterator[str]) -> Iterator[list[str]]:
    """Each word, with its value if it takes one."""
    for word in words:
        if _WITH_VALUE.fullmatch(word):
            if (value := next(words, None)) is None:
                raise HipclaimError(f"{word} needs a value")
            if not (word.startswith("-Xarch") and _NO_EFFECT.match(value)):
                yield [word, value]
        elif joined := re.fullmatch(r"(-[ox]|-M[FTQ])(.+)", word):
            yield list(joined.groups())
        else:
            yield [word]


def _expanded(words: Sequence[str], depth: int) -> Iterator[str]:
    for word in words:
        if not word.startswith("@"):
            yield word
        elif depth == _DEEPEST_RESPONSE_FILE:
            raise HipclaimError(f"{word[1:]}: response files name each other without end")
        else:
            try:
                listed = shlex.split(read_text(Path(word[1:])))
            except ValueError as error:
                raise HipclaimError(f"{word[1:]}: {error}") from None
            yield from _expanded(listed, depth + 1)
