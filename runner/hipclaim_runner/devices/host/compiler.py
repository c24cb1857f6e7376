"""Finds the machine's C++ compiler, and knows what to tell it."""

import os
import platform
import re
import shlex
import shutil
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from hipclaim.util.installation import install_command
from hipclaim_runner.devices.compile.dependencies import whole_path
from hipclaim_runner.devices.errors import CompileError, DeviceUnavailable

# A GPU fuses a multiply and an add where it likes; never fusing keeps all machines alike.
_COMMON = (
    "-std=c++17 -fPIC -fvisibility=hidden -fno-exceptions -fno-strict-aliasing -fno-plt "
    "-fno-math-errno -ffp-contract=off -fno-stack-protector -fno-threadsafe-statics "
    "-fno-omit-frame-pointer -U_FORTIFY_SOURCE -g0"
)
_KERNEL = "-ffunction-sections -fdata-sections -fstack-clash-protection -fsigned-char"
# The optimiser would hide an overflowing offset, an unused read, and a read of what the thread has
# just written. The scheduler tells by return addresses where threads are, so calls must stay in
# source order and be neither merged nor copied.
_CHECKED = "-Og -fwrapv -fno-optimize-sibling-calls -fsanitize=thread -fsanitize=alignment"
_GCC_KERNEL = (
    "-fno-extern-tls-init -fno-gnu-unique -fno-ipa-reference-addressable "
    "-fno-reorder-blocks-and-partition -Wno-psabi -Wno-attributes"
)
_GCC_CHECKED = (
    "-fno-tree-dce -fno-tree-fre -fno-thread-jumps -fno-reorder-blocks "
    "--param=tsan-distinguish-volatile=1 --param=tsan-instrument-func-entry-exit=0"
)
_CLANG_KERNEL = "-Xclang -fconvergent-functions -Xclang -fno-pch-timestamp -Wno-unknown-attributes"
_CLANG_CHECKED = (
    "-fsanitize-recover=alignment -fno-sanitize-trap=alignment -mllvm -tsan-distinguish-volatile "
    "-mllvm -tsan-instrument-func-entry-exit=0 -mllvm -tsan-instrument-read-before-write "
    "-mllvm -disable-block-placement -mllvm -disable-tail-duplicate"
)

# hipcc's options that choose a GPU, tune for one, or permit less accuracy than the host gives.
# NDEBUG would not suit the precompiled prelude, so a unit defines it.
_NO_EFFECT = re.compile(
    r"-O\w*|-g\w*|--(offload-arch|amdgpu-target|gpu-architecture|gpu-max-threads-per-block)=.*"
    r"|-m(no-)?(unsafe-fp-atomics|cumode|wavefrontsize64)|-f(no-)?(gpu|hip|cuda|offload)-.*"
    r"|-f(no-)?(fast-math|finite-math-only|unsafe-math-optimizations)|-ffp-contract=.*"
    r"|-DNDEBUG=.*|--?use_fast_math|-Werror.*|-Wall|-Wextra|--?std=(c|gnu)\+\+1[147]"
)
# These are no fault of the source.
_CUT_SHORT = re.compile(
    r"No space left on device|Disk quota exceeded|File size limit exceeded|File too large"
    r"|(Killed|Terminated) signal|unable to execute command: (Killed|Terminated)"
    r"|out of memory|virtual memory exhausted"
)
# What a compiler's command has anew at each call or in each folder; and what its search list says.
_INCIDENTAL = re.compile(
    r' "-f\w+-compilation-dir=[^"]*"| (@|-f\w+-compilation-dir=)\S*'
    r'| -(dependency-file|isystem) ("[^"]*"|\S+)'
)
_DEFAULT_BOUND = "--gpu-max-threads-per-block="


class Failed(Exception):
    """The compiler's log."""


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]
    version: str
    is_clang: bool
    # zig's driver would spend minutes building C libraries, so its bare linker is used instead.
    bare_linker: tuple[str, ...] | None
    # These are known once `build.surveyed` has asked.
    setup: str = (
        ""  # A digest of the flags that it adds, and of the headers that the prelude takes.
    )
    folders: tuple[str, ...] = ()
    prelude_files: frozenset[Path] = field(default=frozenset(), repr=False, compare=False)

    def runtime_flags(self) -> list[str]:
        return [*_COMMON.split(), "-O2", "-fno-rtti", "-fcf-protection=none"]

    def kernel_flags(self, trusted: bool) -> list[str]:
        own, own_checked = (
            (_CLANG_KERNEL, _CLANG_CHECKED) if self.is_clang else (_GCC_KERNEL, _GCC_CHECKED)
        )
        level = "-O2" if trusted else f"{_CHECKED} {own_checked}"
        major = re.search(r"\) (\d+)\.", self.version)
        if not trusted and (self.is_clang or (major and int(major[1]) >= 12)):
            # A sum that was never cleared might otherwise start from a lucky zero.
            level += " -ftrivial-auto-var-init=pattern"
        if not self.is_clang and platform.machine() == "x86_64":
            # Each thread copies its parameters, and `rep movs` is slow to start.
            level += " -mstringop-strategy=libcall"
        return [*f"{_COMMON} {_KERNEL} {own} {level}".split(), *processor_flags()]

    def flags_to_repeat(self, trusted: bool) -> list[str]:
        """After a source's options, which must not undo what the checks rest on."""
        return [
            flag
            for before, flag in pairwise(self.kernel_flags(trusted))
            if flag.startswith(("-f", "--param"))
            and before != "-Xclang"
            and flag not in ("-fsigned-char", "-fno-exceptions")
        ]

    def flags_to_preprocess(self) -> list[str]:
        """With the macros of the precompiled prelude."""
        return ["-E"] if self.is_clang else ["-E", "-fpch-preprocess"]

    def flag_to_follow_loops(self) -> str:
        """It makes each basic block call the runtime. See runtime/header/waves.cpp."""
        return f"-fsanitize-coverage=trace-pc{',no-prune' if self.is_clang else ''}"

    def own_setup(self) -> tuple[str, tuple[str, ...]]:
        """The flags that it really runs with, whatever wraps it; and its search folders."""
        said = _run([*self.command, "-v", "-E", "-x", "c++", os.devnull])
        commands = re.findall(r'(?m)^(?:COLLECT_GCC_OPTIONS=| .*(?:cc1plus|-cc1)"? ).*', said)
        search = said.partition("search starts here:")[2].partition("End of search list")[0]
        folders = (str(whole_path(line)) for line in re.findall(r"(?m)^ (.+)", search))
        return _INCIDENTAL.sub("", "\n".join(commands)), tuple(folders)

    def compile(self, arguments: Sequence[str | Path]) -> None:
        _run([*self.command, *arguments])

    def link(self, inputs: Sequence[Path], library: Path, soname: str) -> None:
        arguments: list[str | Path] = ["-shared", *inputs, "-o", library]
        if self.bare_linker:
            _run([*self.bare_linker, *arguments, "-Bsymbolic", f"-soname={soname}"])
        else:
            arguments += [] if self.is_clang else ["-fno-use-linker-plugin"]
            _run([*self.command, *arguments, f"-Wl,-Bsymbolic,-soname={soname},-z,defs"])


@contextmanager
def scratch_folder() -> Iterator[Path]:
    try:
        with TemporaryDirectory(prefix="hipclaim-") as name:
            yield Path(name)
    except OSError as error:
        raise DeviceUnavailable(
            f"the host's compiler needs memory, and room in the temporary folder (TMPDIR): {error}"
        ) from None


def host_options(options: Sequence[str]) -> list[str]:
    """What a hipcc command line means to the host's compiler."""
    kept = []
    words = iter(options)
    for word in words:
        if word == "-mllvm":
            next(words, None)
        elif word.startswith(("-fsanitize", "-fno-sanitize", "-flto")):
            raise CompileError(f"option {word}: the host device builds kernels with its own checks")
        elif not _NO_EFFECT.fullmatch(word):
            kept.append(word.replace("--std=", "-std="))
    return kept


def default_bound(options: Sequence[str]) -> int | None:
    """The launch bound that hipcc's options give to kernels with none of their own."""
    given = [word.removeprefix(_DEFAULT_BOUND) for word in options if _DEFAULT_BOUND in word]
    return int(given[-1]) if given and given[-1].isdecimal() else None


def find_compiler() -> Compiler:
    """`$CXX`, else g++, clang++, or the clang inside the ziglang package."""
    if named := os.environ.get("CXX", "").strip():
        try:
            return _identify(tuple(shlex.split(named)))
        except (Failed, ValueError) as error:
            raise DeviceUnavailable(f"CXX={named} does not run: {error}") from None
    if compiler := _first_that_runs([(shutil.which("g++"),)]) or find_clang():
        return compiler
    raise DeviceUnavailable(
        "no C++ compiler was found; install g++ (apt install g++), or run: "
        + install_command("compiler")
    )


def find_clang() -> Compiler | None:
    package = find_spec("ziglang")
    zig = str(Path(package.origin).with_name("zig")) if package and package.origin else None
    return _first_that_runs([(shutil.which("clang++"),), (zig, "c++")])


def _first_that_runs(commands: Sequence[tuple[str | None, ...]]) -> Compiler | None:
    for program, *words in commands:
        if program is not None:
            try:
                return _identify((program, *words))
            except Failed:
                continue
    return None


@cache
def _identify(command: tuple[str, ...]) -> Compiler:
    banner = _run([*command, "--version"])
    is_zig = command[-1] == "c++" and len(command) > 1 and "zig" in command[-2]
    return Compiler(
        # zig's own defaults are NDEBUG when optimising, and sanitizers when not.
        (*command, "-UNDEBUG", "-fno-sanitize=undefined") if is_zig else command,
        banner.partition("\n")[0],
        "clang" in banner,
        (*command[:-1], "ld.lld") if is_zig else None,
    )


@cache
def processor_flags() -> tuple[str, ...]:
    """Instructions that spare a library call for each fma and each conversion of a half."""
    try:
        with Path("/proc/cpuinfo").open() as lines:
            features = next((line for line in lines if line.startswith("flags")), "").split()
    except OSError:
        return ()
    if platform.machine() != "x86_64":
        return ()
    return tuple(f"-m{name}" for name in ("f16c", "fma") if name in features)


def _run(command: Sequence[str | Path]) -> str:
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={**os.environ, "LC_ALL": "C"},
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise Failed(f"{command[0]}: {error.strerror}") from None
    if done.returncode in (-signal.SIGKILL, -signal.SIGTERM):
        raise OSError(f"{command[0]} was killed")
    if done.returncode and (cause := _CUT_SHORT.search(_without_quotations(done.stdout))):
        raise OSError(f"{command[0]}: {cause[0]}")
    if done.returncode:
        raise Failed(done.stdout.strip() or f"{command[0]} ended with status {done.returncode}")
    return done.stdout


def _without_quotations(log: str) -> str:
    """A log indents the source that it shows, and a diagnostic may repeat the source's words."""
    return re.sub(r"(?m)^( |.*:\d+:\d+: (error|warning|note): ).*", "", log)
