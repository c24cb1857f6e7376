"""Builds the runtime, and libraries of kernels, through the disk cache."""

import hashlib
import os
import re
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress
from pathlib import Path

import msgspec

from hipclaim_runner.devices.compile.cache import cache_folder, cached, cached_file, folder_digest
from hipclaim_runner.devices.compile.dependencies import (
    Dependencies,
    are_current,
    dependencies,
    listed_in,
    listing_flags,
)
from hipclaim_runner.devices.compile.includes import search_folders
from hipclaim_runner.devices.compile.own_names import allowing_own_names
from hipclaim_runner.devices.compile.source import COMMON_INCLUDE, Source
from hipclaim_runner.devices.errors import DeviceUnavailable
from hipclaim_runner.devices.host import objects, runtime_sources
from hipclaim_runner.devices.host.compiler import (
    Compiler,
    Failed,
    default_bound,
    host_options,
    scratch_folder,
)
from hipclaim_runner.devices.host.declarations import Declaration, kernels_in
from hipclaim_runner.devices.host.elf import Elf
from hipclaim_runner.devices.launch import Needs

_HERE = Path(__file__).parent
_INCLUDE = _HERE / "include"
_PRELUDE = _INCLUDE / "hipclaim" / "prelude.hpp"
_ENTRIES = "(the kernel asked for)"
_OWN_CODE = ("build.py", "compiler.py", "declarations.py", "objects.py")
_SOURCE_BEGINS = "hipclaim_source_begins"

# For the name of each kernel that is wanted: code that prepares, and how to name the kernel then.
_Wanted = Mapping[str, tuple[str, str]]


@dataclass(frozen=True)
class Built:
    """A shared library, and the needs of each kernel in it, in the order of its entries."""

    library: bytes
    kernels: dict[str, Needs]
    voters: list[str]
    layout: objects.Layout
    dependencies: Dependencies
    declared: tuple[str, ...] = ()  # Templates too. Only the first library knows them.


def entry_symbol(position: int) -> str:
    return f"hipclaim_entry_{position}"


def entry_error(log: str) -> str | None:
    """The compiler's first error, if that is about a kernel's name and not about the source."""
    first = re.search(r"^(.*?): (?:fatal )?error: (.*)$", log, re.MULTILINE)
    # g++ places some in the macro that makes an entry.
    places = (_ENTRIES, str(_PRELUDE.with_name("entry.hpp")))
    return first[2] if first and first[1].startswith(places) else None


def surveyed(compiler: Compiler) -> Compiler:
    """With all that `$CXX`, a wrapper or the system's headers bring to every compile."""
    decode = msgspec.msgpack.Decoder(Dependencies).decode

    def build() -> bytes:
        with scratch_folder() as folder:
            began, listing = time.time_ns(), folder / "prelude.d"
            only_read: list[str | Path] = ["-E", "-x", "c++", _PRELUDE, "-o", folder / "prelude.ii"]
            compiler.compile([*flags, *listing_flags(listing), *only_read])
            found = dependencies(listed_in(listing), folders, lambda _: False, began)
        return msgspec.msgpack.encode(found)

    try:
        added, folders = compiler.own_setup()
        flags = _kernel_flags(compiler, trusted=False)
        context = [repr((compiler, added, folders, flags)), _own_digest()]
        kept = cached(Source("// The prelude"), context, build, lambda c: are_current(decode(c)))
    except Failed as log:
        raise _unfit(compiler, log) from None
    headers = {path: content for path, content in decode(kept).items() if content is not None}
    setup = hashlib.sha256(b"\0".join([added.encode(), *headers.values()])).hexdigest()
    files = frozenset(Path(os.fsdecode(path)) for path in headers)
    return replace(compiler, setup=setup, folders=folders, prelude_files=files)


def _unfit(compiler: Compiler, log: Failed) -> DeviceUnavailable:
    return DeviceUnavailable(
        f"{compiler.version} cannot build the host device's runtime "
        f"(it needs g++ 11 or clang 14, or later):\n{log}"
    )


@cache
def build_runtime(compiler: Compiler) -> bytes:
    context = [repr(compiler), _own_digest()]

    def build() -> bytes:
        with scratch_folder() as folder, ThreadPoolExecutor() as beside:
            # The first case will need both. If one fails here, it is tried again then.
            for trusted in (False, True):
                beside.submit(_precompiled_prelude, compiler, _kernel_flags(compiler, trusted))
            # As one unit, so that the hooks inline what they call.
            unit = folder / "runtime.cpp"
            unit.write_text(runtime_sources.unit("scheduler", "checks", "header"))
            flags = [*compiler.runtime_flags(), *runtime_sources.INCLUDE_FLAGS]
            compiler.compile([*flags, "-c", unit, "-o", folder / "runtime.o"])
            # Libraries find the loaded runtime by this name, which no other build of it has.
            soname = f"libhipclaim-{_digest(context)}.so"
            compiler.link([folder / "runtime.o"], folder / "runtime.so", soname)
            return (folder / "runtime.so").read_bytes()

    try:
        return cached(Source("// The host's runtime"), context, build)
    except Failed as log:
        raise _unfit(compiler, log) from None


@dataclass(frozen=True)
class Recipe:
    """All that decides a module's code, but for which kernels are wanted."""

    source: Source
    compiler: Compiler
    wave_size: int
    trusted: bool

    def build(self, name: str | None = None) -> Built:
        """A library with this kernel, or else with all the plain ones that can be found."""

        def build() -> bytes:
            return msgspec.msgpack.encode(self._with({name: ("", name)}) if name else self._first())

        context = [repr((self.compiler, self._flags(), self.wave_size, name))]
        decode = msgspec.msgpack.Decoder(Built).decode

        def is_current(content: bytes) -> bool:
            return are_current(decode(content).dependencies)

        try:
            return decode(cached(self.source, [*context, _own_digest()], build, is_current))
        except Failed as log:
            raise self.source.failure("host", str(log)) from None

    def _flags(self) -> list[str]:
        return _kernel_flags(self.compiler, self.trusted)

    def _unit(self) -> str:
        asserts = "#define NDEBUG\n#include <assert.h>\n" * ("NDEBUG" in dict(self.source.defines))
        return (
            f"#define HIPCLAIM_WAVE_SIZE {self.wave_size}\n#include <hipclaim/unit.hpp>\n"
            f"{asserts}{self.source.unit()}"
        )

    def _first(self) -> Built:
        declared = self._declarations()
        plain = [each for each in declared if each.parameters is not None]
        namesakes = Counter(each.name for each in plain)
        wanted = {
            each.name: each.alias(f"hipclaim_kernel_{position}")
            for position, each in enumerate(plain)
            if namesakes[each.name] == 1
        }
        try:
            built = self._with(wanted)
        except Failed:
            if not wanted:
                raise
            built = self._with({})  # It may be that we have misread a declaration.
        return replace(built, declared=tuple(each.name for each in declared))

    def _declarations(self) -> list[Declaration]:
        """Empty if the source does not even preprocess, which a compile will then report."""
        with scratch_folder() as folder:
            unit, expanded = folder / "unit.cpp", folder / "unit.ii"
            text = f"#undef __global__\n#define __global__ __global__\n{_SOURCE_BEGINS};\n"
            unit.write_text(text + self._unit(), encoding="utf-8", errors="surrogateescape")
            try:
                self._compile([*self.compiler.flags_to_preprocess(), unit, "-o", expanded])
            except Failed:
                return []
            text = expanded.read_text("utf-8", errors="surrogateescape")
        return list(kernels_in(text.partition(_SOURCE_BEGINS)[2]))

    def _with(self, wanted: _Wanted) -> Built:
        return allowing_own_names(
            self.source, lambda source: replace(self, source=source)._build(wanted), Failed
        )

    def _build(self, wanted: _Wanted) -> Built:
        with scratch_folder() as folder:
            unit, object_file = folder / "unit.cpp", folder / "unit.o"
            runtime, library = folder / "runtime.so", folder / "kernels.so"
            entries = [*map(entry_symbol, range(len(wanted)))]
            text = f'{self._unit()}#line 1 "{_ENTRIES}"\n'
            for entry, (preparation, kernel) in zip(entries, wanted.values(), strict=True):
                text += f"{preparation} HIPCLAIM_ENTRY({entry}, {kernel})\n"
            unit.write_text(text, encoding="utf-8", errors="surrogateescape")
            began, listing = time.time_ns(), folder / "unit.d"
            arguments: list[str | Path] = [*listing_flags(listing), "-c", unit, "-o", object_file]
            self._compile(arguments)
            compiled = Elf(object_file.read_bytes())
            voters = (
                [] if self.trusted else [*compress(wanted, objects.which_vote(compiled, entries))]
            )
            if voters:
                self._compile([self.compiler.flag_to_follow_loops(), *arguments])
                compiled = Elf(object_file.read_bytes())
            read = self._dependencies(listing, began)

            needs = objects.kernel_needs(compiled, entries)
            capacity = objects.lay_out_shared_memory(compiled)
            object_file.write_bytes(compiled.content + bytes(capacity))

            runtime.write_bytes(build_runtime(self.compiler))
            self.compiler.link([object_file, runtime], library, library.name)
            linked = library.read_bytes()
        layout = objects.layout(compiled, Elf(linked), capacity)
        default = default_bound(self.source.options)
        needs = [replace(each, launch_bound=each.launch_bound or default) for each in needs]
        return Built(linked, dict(zip(wanted, needs, strict=True)), voters, layout, read)

    def _dependencies(self, listing: Path, began: int) -> Dependencies:
        prelude, keyed = self.compiler.prelude_files, self.source.covered_paths()
        ours = (cache_folder().absolute(), listing.parent, _INCLUDE, COMMON_INCLUDE)

        def is_covered(path: Path) -> bool:
            return path in keyed or path in prelude or any(map(path.is_relative_to, ours))

        read = [p for p in listed_in(listing) if p not in prelude and p.parent != ours[0]]
        folders = [*search_folders(self.source.flags()), *self.compiler.folders]
        return dependencies(read, folders, is_covered, began)

    def _compile(self, arguments: Sequence[str | Path]) -> None:
        flags = [*self._flags(), *host_options(self.source.flags())]
        if self.source.options:
            flags += self.compiler.flags_to_repeat(self.trusted)
        try:
            precompiled = _precompiled_prelude(self.compiler, self._flags())
            return self.compiler.compile([*flags, *precompiled, *arguments])
        except (Failed, OSError) as error:
            if entry_error(str(error)):
                raise
            if "error: duplicate 'inline'" in str(error):
                flags.append("-DHIPCLAIM_SOURCE_SAYS_INLINE")
        # The precompiled prelude may have nowhere to go, or not suit the options.
        self.compiler.compile([*flags, "-include", _PRELUDE, *arguments])


def _kernel_flags(compiler: Compiler, trusted: bool) -> list[str]:
    return [*compiler.kernel_flags(trusted), f"-I{_INCLUDE}", f"-I{COMMON_INCLUDE}"]


def _precompiled_prelude(compiler: Compiler, flags: list[str]) -> list[str | Path]:
    """The arguments that include the prelude, which would otherwise be most of each compile."""

    def build(output: Path) -> None:
        compiler.compile([*flags, "-x", "c++-header", _PRELUDE, "-o", output])

    stem = f"prelude-{_digest([repr(compiler), *flags, _own_digest()])}"
    if compiler.is_clang:
        return ["-include-pch", cached_file(f"{stem}.pch", build)]
    return ["-include", cached_file(f"{stem}.gch", build).with_suffix("")]


@cache
def _own_digest() -> str:
    code = [(_HERE / name).read_text() for name in _OWN_CODE]
    return _digest([*map(folder_digest, (COMMON_INCLUDE, _INCLUDE, runtime_sources.FOLDER)), *code])


def _digest(parts: Sequence[str]) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
