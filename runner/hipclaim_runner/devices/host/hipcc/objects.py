"""Compiles one source to one object file, which holds its host's side and its device's."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hipclaim_runner.devices.host.hipcc.arguments import Arguments, Source, is_switched_on
from hipclaim_runner.devices.host.hipcc.device_code import DeviceCompiler, run

# Before the user's flags: hipcc's own level, and lines for reports of the host's faults.
_HOST_DEFAULTS = ("-O3", "-gline-tables-only", "-Qunused-arguments")


class ObjectBuilder:
    def __init__(self, compiler: DeviceCompiler, arguments: Arguments, source: Source, work: Path):
        """`work` is an empty folder of this source's own."""
        self._compiler, self._arguments, self._source, self._work = (
            compiler,
            arguments,
            source,
            work,
        )
        # Ties the two sides together, and tells them from those of every other object.
        identity = repr((Path(source.path).absolute(), arguments.flags, arguments.output))
        unit = hashlib.sha256(identity.encode(errors="surrogateescape")).hexdigest()[:16]
        self._flags = [*_HOST_DEFAULTS, *arguments.flags, f"-cuid={unit}"]
        self._device_object = work / "device.o"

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
            command, host = (
                [*self._compiler.hip_command(), "--offload-host-only"],
                self._work / "host.o",
            )
            with ThreadPoolExecutor() as beside:
                host_log = beside.submit(self._host_side, command, host, target_name)
                log = self._compile_device(self._device_object, target_name) + host_log.result()
            run([*clang, "-r", "-nostdlib", "-no-pie", host, self._device_object, "-o", output])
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
        ir, log = Path(self._source.path), ""
        if self._source.language == "hip":
            flags = [*self._flags, *self._dependency_flags("device", target_name)]
            log = self._compiler.to_ir(self._source.path, flags, ir := self._work / "device.ll")
        is_relocatable = is_switched_on(self._flags, "-f", "gpu-rdc")
        text = ir.read_text(encoding="utf-8")
        lacking = self._compiler.to_object(text, self._device_object, is_relocatable=is_relocatable)
        self._device_object.replace(output)
        if "-w" in self._flags:
            return log
        return log + "".join(
            f"{where}: warning: the emulator does not support {what}; reaching it is an error\n"
            for what, where in lacking.items()
        )

    def _dependency_flags(self, side: str, target_name: str) -> list[str]:
        given = self._arguments.dependency_flags
        if not {"-MD", "-MMD"}.intersection(given):
            return []
        named = [] if {"-MT", "-MQ"}.intersection(given) else ["-MQ", target_name]
        return [*given, *named, "-MF", str(self._work / f"{side}.d")]

    def _write_dependencies(self, target_name: str) -> None:
        """Both sides', since a header may be included for one target alone."""
        given = self._arguments.dependency_flags
        if rules := b"".join(path.read_bytes() for path in sorted(self._work.glob("*.d"))):
            named = given[given.index("-MF") + 1] if "-MF" in given else None
            Path(named or Path(target_name).with_suffix(".d")).write_bytes(rules)
