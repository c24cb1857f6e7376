"""Carries out one hipcc command line."""

import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from hipclaim.util.errors import HipclaimError
from hipclaim.util.files import write_bytes
from hipclaim_runner.devices.errors import CompileError
from hipclaim_runner.devices.host.hipcc.arguments import (
    Arguments,
    Goal,
    Source,
    from_environment,
    parse,
)
from hipclaim_runner.devices.host.hipcc.device_code import DeviceCompiler, run
from hipclaim_runner.devices.host.hipcc.objects import ObjectBuilder
from hipclaim_runner.devices.host.hipcc.precompiled import libraries_wanted, refuse_gpu_code
from hipclaim_runner.devices.host.toolchain.prefix import find_toolchain

_MISSING_FUNCTION = re.compile(r"undefined reference to `((?:__)?hip(?:rtc)?[A-Z]\w+)")


def hipcc(words: Sequence[str]) -> int:
    """Returns a compiler's exit status. A `HipclaimError` means that it could not even try."""
    arguments = parse([*words, *from_environment()])
    target = arguments.target(arguments.arch())
    driver = _Driver(DeviceCompiler(find_toolchain(), target), arguments)
    if "--print-prefix" in words:
        print(driver.toolchain.prefix)
        return 0
    has_inputs = arguments.sources or arguments.others
    if arguments.goal is Goal.CLANGS_OWN or not has_inputs or "--version" in words:
        return driver.leave_to_clang()
    try:
        with TemporaryDirectory(prefix="hipclaim-") as work:
            driver.build(Path(work))
    except CompileError as error:
        print(str(error).rstrip(), *_notes_on(str(error)), sep="\n", file=sys.stderr)
        return 1
    return 0


def _notes_on(log: str) -> Iterator[str]:
    for library in libraries_wanted(log):
        yield f"note: {library} is a library of precompiled GPU code, which the emulator cannot run"
    if missing := ", ".join(sorted(set(_MISSING_FUNCTION.findall(log)))):
        yield f"note: the emulator's runtime lacks {missing}"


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
        # It would take a header for one to precompile.
        inputs = [*sources, *(word for path in arguments.others for word in ("-x", "hip", path))]
        flags = ["-Qunused-arguments", *arguments.flags, *arguments.dependency_flags]
        command = [*self._compiler.hip_command(), "--no-gpu-bundle-output", *flags, *inputs]
        if "-E" in flags and "hip" in inputs and not arguments.side:
            return self._preprocess(command)
        # The toolchain has no program to bundle two sides' assembly, and only the host's can run.
        side = arguments.side or ("host" if {"-S", "-emit-llvm"}.intersection(flags) else None)
        command += [f"--offload-{side}-only"] if side else []
        return subprocess.call([*command, *(["-o", arguments.output] if arguments.output else [])])

    def _preprocess(self, command: list[str]) -> int:
        """The text of the device's side, and then of the host's."""
        given = sys.stdin.buffer.read() if Source("-", "hip") in self._arguments.sources else b""
        text = b""
        for side in ("--offload-device-only", "--offload-host-only"):
            done = subprocess.run([*command, side, "-o", "-"], input=given, stdout=subprocess.PIPE)
            if done.returncode:
                return 1
            text += done.stdout
        if (output := self._arguments.output) in (None, "-"):
            sys.stdout.buffer.write(text)
        else:
            write_bytes(Path(output or ""), text)
        return 0

    def build(self, work: Path) -> None:
        arguments, sources = self._arguments, self._arguments.sources
        if arguments.goal in (Goal.OBJECTS, Goal.CODE_OBJECT) and not sources:
            raise HipclaimError("there is no source to compile")
        if arguments.goal is Goal.OBJECTS and arguments.output and len(sources) > 1:
            raise HipclaimError("-o cannot name the objects of several sources")
        for path in _ready_made(arguments):
            refuse_gpu_code(Path(path))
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
        folders = [self.toolchain.library.parent]
        if any(word.startswith("-fopenmp") or word == "-lomp" for word in inputs):
            folders.append(self.toolchain.tools.openmp.parent)
        # The old kind of path comes before LD_LIBRARY_PATH, which may lead to a real ROCm.
        paths = (word for folder in folders for word in ("-Xlinker", f"-rpath={folder}"))
        runtime = [*paths, "-Wl,--disable-new-dtags", "-lamdhip64"]
        start = [*self.toolchain.tools.clang, "-Qunused-arguments", *(f"-L{f}" for f in folders)]
        if "-fgpu-rdc" in inputs and not any("-group" in word for word in inputs):
            # hipcc finds device code in an archive even if that comes before its users.
            inputs = ["-Wl,--start-group", *inputs, "-Wl,--end-group"]
        _show(run([*start, *inputs, *([] if "-r" in inputs else runtime), "-o", output]))


def _ready_made(arguments: Arguments) -> Iterator[str]:
    """A shared library may have kernels that are never launched, so it is judged as it runs."""
    yield from (s.path for s in arguments.sources if s.language.startswith("assembler"))
    yield from (path for path in arguments.others if ".so" not in Path(path).suffixes)


def _show(log: str) -> None:
    print(log, end="", file=sys.stderr)
