"""Whether a file builds for a GPU and for the emulator, and what stops it. Nothing is run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from hipclaim.util.errors import HipclaimError
from hipclaim.util.printing import first_line
from hipclaim_runner.devices.compile.hiprtc import kernel_notes
from hipclaim_runner.devices.host.hipcc import gpu_code, precompiled
from hipclaim_runner.devices.host.hipcc.arguments import Arguments, Source, parse, processor_of
from hipclaim_runner.devices.host.hipcc.compile_commands import Unit
from hipclaim_runner.devices.host.hipcc.device_code import DeviceCompiler
from hipclaim_runner.devices.host.hipcc.objects import ObjectBuilder
from hipclaim_runner.devices.host.targets import EMULATED
from hipclaim_runner.devices.host.toolchain.prefix import Toolchain

_ERROR = re.compile(r"^.*\berror: .*$", re.MULTILINE)
_HIP_FUNCTION = re.compile(r"hip(rtc)?[A-Z]\w+")


@dataclass
class Verdict:
    """On one file, for one target."""

    kernels: int | None = None  # None if it does not build for the GPU.
    is_emulated: bool = False  # It builds for the emulator.
    stop: str = ""  # Why it does not build.
    lacks: list[str] = field(default_factory=list)  # What would stop a run that reached it.


def arguments_of(unit: Unit, more: Sequence[str]) -> Arguments:
    arguments = parse([*unit.words, *more], unit.folder)
    arguments.flags += [f"-working-directory={unit.folder.absolute()}", "-fno-color-diagnostics"]
    arguments.dependency_flags.clear()  # The build's own files are left alone.
    return arguments


def judge(toolchain: Toolchain, unit: Unit, more: Sequence[str], arch: str) -> Verdict:
    verdict = Verdict()
    try:
        arguments, source = arguments_of(unit, more), str(unit.path.absolute())
        with TemporaryDirectory(prefix="hipclaim-") as name:
            work = Path(name)
            code = gpu_code.device_side(toolchain, arguments, arch, source, work)
            host = gpu_code.host_side(toolchain, arguments, arch, source, work)
            verdict.kernels = len(kernel_notes(code))
            if processor_of(arch) in EMULATED:
                compiler = DeviceCompiler(toolchain, arguments.target(arch))
                builder = ObjectBuilder(compiler, arguments, Source(source, "hip"), work)
                builder.device_side(work / "emulated.o", "")
                verdict.is_emulated = True
                verdict.lacks = [f"{what} ({where})" for what, where in builder.lacking.items()]
                verdict.lacks += _lacking_calls(toolchain, host)
    except HipclaimError as error:
        verdict.stop = _cause(str(error))
    return verdict


def _lacking_calls(toolchain: Toolchain, host_object: bytes) -> list[str]:
    called = sorted(gpu_code.undefined_in(host_object))
    functions = (n for n in called if _HIP_FUNCTION.fullmatch(n) and n not in toolchain.functions)
    libraries = filter(None, dict.fromkeys(map(precompiled.library_of, called)))
    return [*functions, *(f"{name}, which is precompiled GPU code" for name in libraries)]


def _cause(log: str) -> str:
    error = _ERROR.search(log)
    cause = re.sub(r"(clang\S*: )?(fatal )?error: ", "", error[0] if error else first_line(log))
    libraries = precompiled.libraries_wanted(cause)
    return cause + "".join(f" ({name} is no part of the toolchain)" for name in libraries)
