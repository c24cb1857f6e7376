"""An engine's source to a module for the emulator, with the headers that `amd` gives it."""

import re
import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from hipclaim.engine.architectures import Architecture
from hipclaim_runner.devices.compile.cache import cached
from hipclaim_runner.devices.compile.dependencies import (
    dependencies,
    device_listing_flags,
    listed_in,
)
from hipclaim_runner.devices.compile.hiprtc import Hiprtc
from hipclaim_runner.devices.compile.includes import search_folders
from hipclaim_runner.devices.compile.rtc import Compiler, Program, headers_for
from hipclaim_runner.devices.compile.source import Source
from hipclaim_runner.devices.errors import CompileError, Unsupported
from hipclaim_runner.devices.host.hipcc.arguments import after_own_hip, is_switched_on
from hipclaim_runner.devices.host.hipcc.device_code import DeviceCompiler
from hipclaim_runner.devices.host.hipcc.symbols import (
    holders,
    kernels_in,
    take_holders,
    variables_in,
)
from hipclaim_runner.devices.host.hipcc.whole_files import has_host_code
from hipclaim_runner.devices.host.targets import CodeTarget
from hipclaim_runner.devices.host.toolchain.folders import digest_of
from hipclaim_runner.devices.host.toolchain.prefix import Toolchain

_HERE = Path(__file__).parent
_OPTIONS = ("-std=c++17", "-D__HIPCC_RTC__", "-nogpuinc")
_HOST_CODE_ADVICE = (
    "It seems to have host code, which hiprtc refuses too. "
    "To run its launchers, build it into a compiled library with hipclaim hipcc."
)
_TARGET = re.compile(r"--(?:offload-arch|gpu-architecture)=([^:]*)")


class EmulatorCompiler(Compiler):
    kind = "amd"  # What it refuses, so would hiprtc.
    prelude = f'#include "{_HERE / "builtins.hpp"}"\n{Hiprtc.prelude}'

    def __init__(
        self, toolchain: Toolchain, architecture: Architecture, note: Callable[[Unsupported], None]
    ) -> None:
        """`note` is told of each source that the emulator cannot translate."""
        self._toolchain, self._architecture, self._note = toolchain, architecture, note
        self.version = f"{toolchain.stamp:x} {_own_digest()}"

    def _options(self, source: Source) -> list[str]:
        return [f"--offload-arch={self._architecture.name}", *_OPTIONS, *source.flags()]

    def _build(self, source: Source, names: Sequence[str]) -> Program:
        is_wide = is_switched_on(source.options, "-m", "wavefrontsize64")
        target = CodeTarget(self._architecture, 64 if is_wide else self._architecture.wave_size)
        compiler = DeviceCompiler(self._toolchain, target)
        began, covered = time.time_ns(), source.covered_paths()
        with TemporaryDirectory(prefix="hipclaim-") as name:
            work = Path(name)
            try:
                ir, symbols = take_holders(self._to_ir(compiler, source, names, work))
                code = _code_object(compiler, ir, work)
            except CompileError as error:
                failure = source.failure(self.kind, str(error).replace(f"{work}/", ""))
                device = f"for {target.architecture.name}:"
                if has_host_code(source):
                    device += f"\n{_HOST_CODE_ADVICE}"
                failure.args = (str(failure).replace(f"for the {self.kind} device:", device, 1),)
                raise failure from None
            except Unsupported as error:
                self._note(error)
                raise
            listed = listed_in(work / "unit.d")
        ours = (work, _HERE, self._toolchain.prefix, self._toolchain.tools.folder)
        read = [path for path in listed if not any(map(path.is_relative_to, ours))]
        found = dependencies(read, search_folders(source.flags()), covered.__contains__, began)
        lowered = dict(zip(names, symbols, strict=True))
        variables = [name for name in variables_in(ir) if not name.startswith(("__", ".", "llvm."))]
        return Program(code, kernels_in(ir), variables, lowered, found)

    def translate(self, source: Source) -> Program:
        """A source whose text is the target's LLVM IR."""
        ir = str(source.origin)
        target = CodeTarget(self._architecture, self._architecture.wave_size)

        def build() -> bytes:
            with TemporaryDirectory(prefix="hipclaim-") as work:
                return _code_object(DeviceCompiler(self._toolchain, target), ir, Path(work))

        try:
            code = cached(source, [self.version, self._architecture.name, "IR"], build)
        except Unsupported as error:
            self._note(error)
            raise
        return Program(code, kernels_in(ir), [], {})

    def _to_ir(
        self, compiler: DeviceCompiler, source: Source, names: Sequence[str], work: Path
    ) -> str:
        unit, include, ir = work / "unit.hip", work / "include", work / "unit.ll"
        _write_headers(source, include)
        text = self.prelude + source.unit() + holders(names)
        unit.write_text(text, encoding="utf-8", errors="surrogateescape")
        # A fault in a function of ours is then laid at the line that calls it, as in one of HIP's.
        as_hips = f"-fdebug-prefix-map={include}=/include/hip/amd_detail"
        given = after_own_hip(self._without_target(source.flags()))
        flags = [f"-I{include}", as_hips, *_OPTIONS, *given]
        compiler.to_ir(unit, [*flags, *device_listing_flags(work / "unit.d")], ir)
        return ir.read_text(encoding="utf-8")

    def _without_target(self, flags: Sequence[str]) -> list[str]:
        """An engine may name the lane's own, in either of hiprtc's ways."""
        for found in filter(None, map(_TARGET.match, flags)):
            if found[1] != self._architecture.name:
                raise CompileError(f"the option {found.string} is for another target")
        return [flag for flag in flags if not _TARGET.match(flag)]


def _write_headers(source: Source, folder: Path) -> None:
    for name, content in headers_for(source).items():
        if not name.startswith(b"hipclaim/"):
            real = b"#ifdef __HIPCLAIM_BUILTINS\n#include_next <%s>\n" % name
            content = b"%s#else\n%s\n#endif\n" % (real, content)
        path = folder / name.decode()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def _code_object(compiler: DeviceCompiler, ir: str, work: Path) -> bytes:
    built, linked = work / "rewritten.o", work / "module.co"
    compiler.to_object(ir, built)
    try:
        compiler.to_code_object([built], linked)
    except CompileError as error:  # It needs a helper of the compiler's that this machine lacks.
        cause = str(error).replace(f"{work}/", "")
        raise Unsupported(f"the emulator cannot link this code\n{cause}") from None
    return linked.read_bytes()


@cache
def _own_digest() -> str:
    """Of all that shapes a module. The toolchain's stamp covers the runtime and the compiler."""
    folders = (_HERE, _HERE.with_name("hipcc"), _HERE.with_name("rewrite"))
    files = (path for folder in folders for path in sorted(folder.rglob("*")) if path.is_file())
    return digest_of([path.read_bytes() for path in files if path.suffix != ".pyc"])
