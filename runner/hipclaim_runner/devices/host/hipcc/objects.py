"""Compiles one source to one object file, which holds its host's side and its device's."""

import hashlib
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

from hipclaim.util.files import write_bytes
from hipclaim_runner.devices.host.hipcc.arguments import Arguments, Source, is_switched_on
from hipclaim_runner.devices.host.hipcc.device_code import DeviceCompiler, run
from hipclaim_runner.devices.host.rewrite.source_lines import SourceLine

# Before the user's flags: hipcc's own level, and lines for reports of the host's faults.
DEFAULTS = ("-O3", "-gline-tables-only", "-Qunused-arguments")


class ObjectBuilder:
    def __init__(self, compiler: DeviceCompiler, arguments: Arguments, source: Source, work: Path):
        """`work` is an empty folder of this source's own."""
        self._compiler, self._arguments = compiler, arguments
        self._source, self._work = source, work
        # Ties the two sides together, and tells them from those of every other object.
        identity = repr((Path(source.path).absolute(), arguments.flags, arguments.output))
        unit = hashlib.sha256(identity.encode(errors="surrogateescape")).hexdigest()[:16]
        self._flags = [*DEFAULTS, *arguments.flags, f"-cuid={unit}"]
        self.lacking: Mapping[
            str, SourceLine
        ] = {}  # What the emulator lacks, and where it is used.

    def both_sides(self, output: Path, target_name: str) -> str:
        """Returns the log. `target_name` is what a file of dependencies calls the result."""
        clang = self._compiler.toolchain.tools.clang
        if self._source.language == "ir":
            return self.device_side(output, target_name)
        if self._source.language != "hip":
            prefix = self._compiler.toolchain.prefix
            hip = [f"-isystem{prefix / 'include'}", "-D__HIP_PLATFORM_AMD__"]
            log = self._host_side([*clang, *hip], output, target_name)
        else:
            command = [*self._compiler.hip_command(), "--offload-host-only"]
            host, device = self._work / "host.o", self._work / "device.o"
            with ThreadPoolExecutor() as beside:
                host_log = beside.submit(self._host_side, command, host, target_name)
                log = self._compile_device(device, target_name) + host_log.result()
            run([*clang, "-r", "-nostdlib", "-no-pie", host, device, "-o", output])
        self._write_dependencies(target_name)
        return log

    def device_side(self, output: Path, target_name: str) -> str:
        log = self._compile_device(output, target_name)
        self._write_dependencies(target_name)
        return log

    def _host_side(self, command: list[str], output: Path, target_name: str) -> str:
        flags = [*self._flags, *self._dependency_flags("host", target_name)]
        source = ["-x", self._source.language, self._source.path]
        return run([*command, *flags, "-c", *source, "-o", output])

    def _compile_device(self, output: Path, target_name: str) -> str:
        if self._source.language == "hip":
            flags = [*self._flags, *self._dependency_flags("device", target_name)]
            log = self._compiler.to_ir(self._source.path, flags, ir := self._work / "device.ll")
            text = ir.read_text(encoding="utf-8")
        else:
            log, text = "", self._compiler.checked_ir(Path(self._source.path), self._work / "ir.ll")
        is_relocatable = is_switched_on(self._flags, "-f", "gpu-rdc")
        self.lacking = self._compiler.to_object(text, output, is_relocatable=is_relocatable)
        if "-w" in self._flags:
            return log
        return log + "".join(
            f"{where}: warning: the emulator does not support {what}; reaching it is an error\n"
            for what, where in self.lacking.items()
        )

    def _dependency_flags(self, side: str, target_name: str) -> list[str]:
        """For clang's front end, since its driver keeps -MD from a device's side."""
        given = self._arguments.dependency_flags
        if not {"-MD", "-MMD"}.intersection(given):
            return []
        targets = [
            name if option == "-MT" else _for_make(name)
            for option, name in pairwise(given)
            if option in ("-MT", "-MQ")
        ]
        words = ["-dependency-file", str(self._work / f"{side}.d")]
        words += ["-MT", " ".join(targets) or _for_make(target_name)]
        words += ["-sys-header-deps"] * ("-MD" in given) + ["-MP"] * ("-MP" in given)
        return [f"-Xclang={word}" for word in words]

    def _write_dependencies(self, target_name: str) -> None:
        """Both sides', since a header may be included for one target alone."""
        if rules := b"".join(path.read_bytes() for path in sorted(self._work.glob("*.d"))):
            named = dict(pairwise(self._arguments.dependency_flags)).get("-MF")
            write_bytes(Path(named or Path(target_name).with_suffix(".d")), rules)


def _for_make(name: str) -> str:
    return re.sub(r"([ \t#])", r"\\\1", name).replace("$", "$$")
