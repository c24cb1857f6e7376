"""Asking hiprtc about a target. That takes a child process: one that it lacks can crash it."""

import re
import resource
import signal
import subprocess
import sys
from pathlib import Path

import msgspec

from hipclaim.engine.architectures import ARCHITECTURES, gpu_target, likely_arch
from hipclaim.engine.device import Target
from hipclaim_runner.devices.compile.cache import cached
from hipclaim_runner.devices.compile.hiprtc import Hiprtc, kernel_notes
from hipclaim_runner.devices.compile.source import Source
from hipclaim_runner.devices.errors import CompileError, DeviceUnavailable

_SOURCE = Path(__file__).with_name("probe.hip")
_TARGET_ID = re.compile(r"gfx[0-9a-z-]+(:[a-z]+[+-])*")
# Every hiprtc that hipclaim can load has this target.
_SURE_TARGET = "gfx90a"
_TOO_MUCH_SHARED = 2**22


class _Facts(msgspec.Struct):
    wave_size: int
    shared_bytes: int


def probed_target(name: str, platform: str, compiler: Hiprtc) -> Target:
    """The target as the compiler knows it. `name` may have features: `gfx942:xnack-`."""

    def ask() -> bytes:
        child = _probe(name)
        if not child.returncode:
            return child.stdout.splitlines()[-1]
        # Only a probe that works for another target shows that this one is to blame.
        is_killed = -child.returncode in (signal.SIGKILL, signal.SIGTERM)
        if is_killed or name == _SURE_TARGET or _probe(_SURE_TARGET).returncode:
            raise _breakdown(compiler, child)
        raise _refusal(name, compiler, _last_words(child))

    if compiler.is_emulators:
        raise DeviceUnavailable(
            "it needs AMD's compiler, and has found hipclaim's emulator: unset ROCM_PATH and "
            "LD_LIBRARY_PATH, or set them to a real ROCm"
        )
    if not _TARGET_ID.fullmatch(name):
        raise _refusal(name, compiler, [])
    answered = cached(Source.of(_SOURCE), ("probe", compiler.version, name), ask)
    facts = msgspec.json.decode(answered, type=_Facts)
    return gpu_target(name.partition(":")[0], platform, facts.wave_size, facts.shared_bytes)


def _probe(name: str) -> subprocess.CompletedProcess[bytes]:
    command = [sys.executable, "-Pc", f"from {__name__} import answer; answer({name!r})"]
    return subprocess.run(command, capture_output=True, check=False)


def answer(name: str) -> None:
    """In the child: print the facts, or fail."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    compiler = Hiprtc(name)
    try:
        program = compiler.compile(Source.of(_SOURCE))
    except CompileError as error:
        sys.exit(error.log)
    wave_size = kernel_notes(program.code)["probe"][".wavefront_size"]
    print(msgspec.json.encode(_Facts(wave_size, _shared_limit(compiler))).decode())


def _shared_limit(compiler: Hiprtc) -> int:
    try:
        compiler.compile(Source.of(_SOURCE, {"SHARED_BYTES": _TOO_MUCH_SHARED}))
    except CompileError as error:
        if limit := re.search(r"local memory \(\d+\) exceeds limit \((\d+)\)", error.log):
            return int(limit[1])
    sys.exit("it does not tell how much shared memory a block may have")


def _ending(child: subprocess.CompletedProcess[bytes]) -> str:
    if child.returncode > 0:
        return f"ended with status {child.returncode}"
    return f"died of signal {-child.returncode} ({signal.strsignal(-child.returncode)})"


def _last_words(child: subprocess.CompletedProcess[bytes]) -> list[str]:
    return child.stderr.decode(errors="replace").strip().splitlines()[-3:]


def _breakdown(compiler: Hiprtc, child: subprocess.CompletedProcess[bytes]) -> DeviceUnavailable:
    cause = f"the process that tries out {compiler.version} {_ending(child)}"
    advice = "The target is not the cause. Check ROCm, and the machine's memory and limits."
    return DeviceUnavailable("\n  ".join([cause, advice, *_last_words(child)]))


def _refusal(name: str, compiler: Hiprtc, said: list[str]) -> DeviceUnavailable:
    arch, _, features = name.partition(":")
    known = [known for known in ARCHITECTURES if known.startswith("gfx")]
    if arch not in known:
        how = "cannot compile for" if said else "knows no target"
        cause = f"{how} {name!r}{likely_arch(arch, known)}"
        advice = f"Give an AMD target, such as {', '.join(known)}."
    elif features:
        cause = f"cannot compile for {name}"
        advice = f"Try {arch} alone. Features are written as in gfx942:sramecc+:xnack-."
    else:
        cause = f"cannot compile for {name} ({ARCHITECTURES[arch].products})"
        advice = "Set ROCM_PATH to a ROCm that is new enough for it."
    return DeviceUnavailable("\n  ".join([f"{compiler.version} {cause}", advice, *said]))
