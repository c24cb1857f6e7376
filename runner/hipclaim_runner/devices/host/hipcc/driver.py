"""Carries out one hipcc command line."""

import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from hipclaim.util.errors import HipclaimError
from hipclaim.util.files import write_bytes
from hipclaim_runner.devices.errors import CompileError
from hipclaim_runner.devices.host.hipcc.arguments import Arguments, Goal, Source, parse
from hipclaim_runner.devices.host.hipcc.device_code import DeviceCompiler, run
from hipclaim_runner.devices.host.hipcc.objects import ObjectBuilder
from hipclaim_runner.devices.host.toolchain.prefix import find_toolchain

_MISSING_FUNCTION = re.compile(r"undefined reference to `((?:__)?hip(?!claim)\w+)")


def hipcc(words: Sequence[str]) -> int:
    """Returns a compiler's exit status. A `HipclaimError` means that it could not even try."""
    arguments = parse(words)
    driver = _Driver(DeviceCompiler(find_toolchain(), arguments.target()), arguments)
    if "--print-prefix" in words:
        print(driver.toolchain.prefix)
        return 0
    if arguments.goal is Goal.CLANGS_OWN or not arguments.has_inputs or "--version" in words:
        return driver.leave_to_clang()
    try:
        with TemporaryDirectory(prefix="hipclaim-") as work:
            driver.build(Path(work))
    except CompileError as error:
        print(str(error).rstrip(), file=sys.stderr)
        return 1
    return 0


class _Driver:
    def __init__(self, compiler: DeviceCompiler, arguments: Arguments) -> None:
        self.toolchain = compiler.toolchain
        self._compiler, self._arguments = compiler, arguments

    def leave_to_clang(self) -> int:
        arguments = self._arguments
        if "--version" in arguments.flags:
            version = ".".join(map(str, self.toolchain.tools.hip_version))
            print(f"HIP version: {version}, for hipclaim's emulator", flush=True)
        sources = (word for s in arguments.sources for word in ("-x", s.language, s.path))
        output = ["-o", arguments.output] if arguments.output else []
        flags = ["-Qunused-arguments", *arguments.flags, *arguments.dependency_flags]
        return subprocess.call([*self._compiler.hip_command(), *flags, *sources, *output])

    def build(self, work: Path) -> None:
        arguments, sources = self._arguments, self._arguments.sources
        if arguments.goal in (Goal.OBJECTS, Goal.CODE_OBJECT) and not sources:
            raise HipclaimError("there is no source to compile")
        if arguments.goal is Goal.OBJECTS and arguments.output and len(sources) > 1:
            raise HipclaimError("-o cannot name the objects of several sources")
        if sys.stderr.isatty():
            arguments.flags.insert(0, "-fcolor-diagnostics")
        objects = {s: self._compile(s, work / str(at)) for at, s in enumerate(sources)}
        inputs = [str(objects[i]) if isinstance(i, Source) else i for i in arguments.in_order]
        output = arguments.output or "a.out"
        match arguments.goal:
            case Goal.OBJECTS:
                for source, built in objects.items():
                    write_bytes(Path(self._name_of(source)), built.read_bytes())
            case Goal.CODE_OBJECT:
                output = arguments.output or f"{Path(sources[0].path).stem}.co"
                _show(self._compiler.to_code_object(list(objects.values()), output))
            case Goal.ARCHIVE:
                Path(output).unlink(missing_ok=True)
                _show(run(["ar", "rcs", output, *(i for i in inputs if i.endswith(".o"))]))
            case _:
                self._link(inputs, output)

    def _name_of(self, source: Source) -> str:
        return self._arguments.output or f"{Path(source.path).stem}.o"

    def _compile(self, source: Source, work: Path) -> Path:
        work.mkdir()
        built, name = work / f"{Path(source.path).stem}.both.o", self._name_of(source)
        if source.path == "-":  # Both sides must read it.
            source = replace(source, path=str(work / "stdin"))
            Path(source.path).write_bytes(sys.stdin.buffer.read())
        builder = ObjectBuilder(self._compiler, self._arguments, source, work)
        is_device_only = self._arguments.goal is Goal.CODE_OBJECT
        _show((builder.device_side if is_device_only else builder.both_sides)(built, name))
        return built

    def _link(self, inputs: list[str], output: str) -> None:
        folder = self.toolchain.library.parent
        # The old kind of path comes before LD_LIBRARY_PATH, which may lead to a real ROCm.
        runtime = ["-Xlinker", f"-rpath={folder}", "-Wl,--disable-new-dtags", "-lamdhip64"]
        start = [*self.toolchain.tools.clang, "-Qunused-arguments", f"-L{folder}"]
        try:
            _show(run([*start, *inputs, *([] if "-r" in inputs else runtime), "-o", output]))
        except CompileError as error:
            if missing := ", ".join(sorted(set(_MISSING_FUNCTION.findall(str(error))))):
                raise CompileError(f"{error}note: the emulator's runtime lacks {missing}") from None
            raise


def _show(log: str) -> None:
    print(log, end="", file=sys.stderr)
