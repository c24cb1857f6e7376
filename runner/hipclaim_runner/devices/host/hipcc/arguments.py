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
from hipclaim.util.limits import MAX_ARGUMENT_CHARACTERS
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
    "-###": Goal.CLANGS_OWN,
}
# Like hipcc, it takes C++ for HIP. `ir` is a GPU's, such as Triton writes.
_LANGUAGES = {
    **dict.fromkeys((".hip", ".cu", ".cpp", ".cxx", ".cc", ".c++", ".C"), "hip"),
    **{".c": "c", ".s": "assembler", ".S": "assembler-with-cpp", ".ll": "ir"},
}
_WITH_VALUE = re.compile(
    r"-[oxIDULlBzeuT]|-M[FTQJ]|-i(system|quote|dirafter|nclude|nclude-pch|macros|sysroot)|-mllvm"
    r"|-X(clang|linker|preprocessor|assembler|offload-linker|arch_\w+)|-rpath|--sysroot|--param"
    r"|-target|--std|--include|--serialize-diagnostics"
)
_ARCH = re.compile(r"--(?:offload-arch|amdgpu-target|cuda-gpu-arch)=(.*)")
# These tune a GPU's code, or choose tools that the emulator brings itself.
_NO_EFFECT = re.compile(
    r"-mllvm|-Xoffload-linker|--hip-link|--?(rtlib|unwindlib)=.*|-parallel-jobs=.*|-fuse-ld=lld"
    r"|--(rocm|hip)-(path|device-lib-path|device-lib)=.*|--(no-)?offload-(compress|new-driver).*"
    r"|--(no-)?gpu-bundle-output|-f(no-)?lto(=.*)?|--?save-temps(=.*)?"
    r"|-mcode-object-version=.*"
)
# The compiler defines these too, and to redefine one is an error under -Werror.
_PREDEFINED = re.compile(
    r"-D(__HIP_PLATFORM_AMD__|HIP_ENABLE_WARP_SYNC_BUILTINS|__AMDGCN_WAVEFRONT_SIZE_*)(=.*)?"
)
_BUILT = re.compile(r".*\.(o|a|so[.\d]*)", re.DOTALL)
_DEEPEST_RESPONSE_FILE = 16


@dataclass(frozen=True)
class Source:
    path: str
    language: str


@dataclass
class Arguments:
    goal: Goal = Goal.LINKED
    output: str | None = None
    side: str | None = None  # The only one, of "host" and "device", whose text is wanted.
    archs: list[str] = field(default_factory=list)  # With features: gfx942:xnack-.
    flags: list[str] = field(default_factory=list)  # For every compile.
    dependency_flags: list[str] = field(default_factory=list)
    # The flags again, with the sources and other inputs among them, as the linker needs them.
    in_order: list[str | Source] = field(default_factory=list)
    others: list[str] = field(default_factory=list)  # The inputs that are no sources.

    @property
    def sources(self) -> list[Source]:
        return [item for item in self.in_order if isinstance(item, Source)]

    def arch(self) -> str:
        """`HIPCLAIM_ARCH`; or else the first on the command line that the emulator knows."""
        named = [chosen] if (chosen := os.environ.get(ARCH_VARIABLE)) else self.archs
        if known := [arch for arch in named or [DEFAULT_ARCH] if processor_of(arch) in EMULATED]:
            return known[0]
        raise HipclaimError(
            f"the emulator does not know {named[0]}{likely_arch(named[0], EMULATED)}; "
            f"--offload-arch or {ARCH_VARIABLE} may name {', '.join(EMULATED)}"
        )

    def wave_size(self, arch: str) -> int:
        is_narrow = re.match(r"gfx1\d", arch)
        return 32 if is_narrow and not is_switched_on(self.flags, "-m", "wavefrontsize64") else 64

    def target(self, arch: str) -> CodeTarget:
        name = processor_of(arch)
        return CodeTarget(EMULATED[name], self.wave_size(name), arch.removeprefix(name))


def processor_of(arch: str) -> str:
    return arch.partition(":")[0]


def is_target(arch: str) -> bool:
    """Whether it has the form of one. Clang says if it exists."""
    return bool(re.fullmatch(r"gfx(([6-9]|1\d)\d[0-9a-f]|[\d-]+-generic)(:[a-z]+[+-])*", arch))


def archs_in(text: str) -> list[str]:
    return [name for name in re.split("[,;]", text) if name not in ("", "native")]


def is_switched_on(flags: Sequence[str], start: str, name: str) -> bool:
    said = [flag for flag in flags if flag in (f"{start}{name}", f"{start}no-{name}")]
    return said[-1:] == [f"{start}{name}"]


def after_own_hip(flags: Sequence[str]) -> list[str]:
    """Has a ROCm's include folder searched after the toolchain's.

    AMD's hiprtc has its built-in header in one piece. Ours is made of HIP's own files, which must
    all be of one version.
    """
    words = []
    for option, *value in _options(iter(flags)):
        folder = "".join([option, *value]).removeprefix("-I")
        has_hip = option.startswith("-I") and Path(folder, "hip", "hip_version.h").is_file()
        words += ["-isystem", folder] if has_hip else [option, *value]
    return words


def from_environment() -> list[str]:
    """What hipcc's own variables add to its command line."""
    words = []
    for name in ("HIPCC_COMPILE_FLAGS_APPEND", "HIPCC_LINK_FLAGS_APPEND"):
        words += split_words(os.environ.get(name, ""), name)
    return words


def split_words(text: str, origin: str) -> list[str]:
    if any(len(word) > MAX_ARGUMENT_CHARACTERS for word in text.split()):  # shlex is quadratic.
        raise HipclaimError(f"{origin}: an argument is over {MAX_ARGUMENT_CHARACTERS:,} characters")
    try:
        return shlex.split(text.replace("\\\r\n", "").replace("\\\n", ""))
    except ValueError as error:
        raise HipclaimError(f"{origin}: {error}") from None


def parse(words: Sequence[str], folder: Path = Path()) -> Arguments:
    """Response files are sought from `folder`."""
    found, language = Arguments(), None
    for option, *value in _options(expanded(words, folder)):
        if option in _GOALS:
            found.goal = max(found.goal, _GOALS[option], key=lambda goal: goal.value)
            if _GOALS[option] is Goal.CLANGS_OWN:
                found.flags.append(option)
            elif option.endswith("-device-only"):
                found.side = "device"
        elif option in ("--cuda-host-only", "--offload-host-only"):
            found.side = "host"
        elif option == "-o":
            (found.output,) = value
        elif option == "-x":
            language = None if value == ["none"] else value[0]
        elif arch := _ARCH.fullmatch(option):
            found.archs += archs_in(arch[1])
        elif option.startswith("--no-offload-arch="):
            dropped = archs_in(option.partition("=")[2])
            found.archs = [a for a in found.archs if a not in dropped and "all" not in dropped]
        elif "".join([option, *value]).startswith(("-targetamdgcn", "--target=amdgcn")):
            raise HipclaimError(
                f"{' '.join([option, *value])} makes precompiled GPU code, which the emulator "
                "cannot run; compile HIP source with --offload-arch"
            )
        elif option.startswith("-fsanitize="):
            raise HipclaimError(f"{option} is not supported: the emulator has checks of its own")
        elif option.startswith("-M"):
            found.dependency_flags += [option, *value]
        elif option == "-" or not option.startswith("-"):
            is_built = _BUILT.fullmatch(option)
            kind = None if is_built else language or _LANGUAGES.get(Path(option).suffix)
            found.in_order.append(Source(option, kind) if kind else option)
            found.others += [] if kind else [option]
        elif not _NO_EFFECT.fullmatch(option):
            if macro := _PREDEFINED.fullmatch("".join([option, *value])):
                found.flags.append(f"-U{macro[1]}")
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


def expanded(words: Sequence[str], folder: Path, depth: int = 0) -> Iterator[str]:
    for word in words:
        if not word.startswith("@"):
            yield word
        elif depth == _DEEPEST_RESPONSE_FILE:
            raise HipclaimError(f"{word[1:]}: response files name each other without end")
        else:
            listed = split_words(read_text(folder / word[1:]), word[1:])
            yield from expanded(listed, folder, depth + 1)
