"""What the compilers for GPUs share: our headers, the cache, and the shape of a result."""

import hashlib
import io
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from hipclaim_runner.devices.compile.cache import cached
from hipclaim_runner.devices.compile.dependencies import Dependencies, are_current
from hipclaim_runner.devices.compile.own_names import allowing_own_names, is_clash
from hipclaim_runner.devices.compile.source import COMMON_INCLUDE, Source
from hipclaim_runner.devices.errors import CompileError

if TYPE_CHECKING:
    from elftools.elf.elffile import ELFFile

_HEADERS = Path(__file__).with_name("headers")

# Neither compiler has these. Our own header, which precedes every source, stands in for them.
_HIP_INCLUDES = """
    hip/hip_runtime.h hip/hip_runtime_api.h hip/hip_common.h hip/hip_version.h hip/hip_fp16.h
    hip/hip_bf16.h hip/hip_bfloat16.h hip/hip_vector_types.h hip/hip_math_constants.h
    hip/math_functions.h hip/device_functions.h cuda_runtime.h cuda_fp16.h cuda_bf16.h
"""
_STANDARD_INCLUDES = """
    algorithm array cfloat climits cmath cstddef cstdint cstdio cstdlib cstring
    initializer_list limits type_traits utility float.h inttypes.h limits.h math.h
    stdbool.h stddef.h stdint.h stdio.h stdlib.h string.h
"""
_STUB = b"#include <hipclaim/limits.hpp>\n"
# These are read where a source includes them.
_LATE_HEADERS = {"assert.h": "assert.hpp", "cassert": "assert.hpp", "hip/hip_fp8.h": "fp8.hpp"}

# Options for headers/hiprtc.hpp: to add nothing, and to look for HIP's own hip_fp8.h.
_AS_IS, _WANTS_FP8 = "-DHIPCLAIM_AS_IS", "-DHIPCLAIM_WANTS_FP8"


class Program(msgspec.Struct, frozen=True):
    """A code object, and the symbols in it."""

    code: bytes
    kernels: list[str]
    # The `__device__` variables, which kernels may write.
    variables: list[str]
    # The symbol of each name that the compile was asked for.
    lowered: dict[str, str]
    dependencies: Dependencies = {}

    def symbol(self, name: str) -> str | None:
        """The kernel of this name, if that can be told without asking the compiler."""
        if (symbol := self.lowered.get(name, name)) in self.kernels:
            return symbol
        parts = name.split("::")
        mangled = "".join(f"{len(part)}{part}" for part in parts)
        prefix = f"_Z{mangled}" if len(parts) == 1 else f"_ZN{mangled}E"
        # An I would begin a template's arguments.
        found = [k for k in self.kernels if k.startswith(prefix) and not k.startswith(f"{prefix}I")]
        return found[0] if len(found) == 1 else None

    def plain_names(self) -> list[str]:
        """The names of the kernels outside any namespace, for a message."""
        matches = ((kernel, re.match(r"_Z(\d+)(.*)", kernel)) for kernel in self.kernels)
        return [match[2][: int(match[1])] if match else kernel for kernel, match in matches]


def cached_program(source: Source, context: Sequence[str], build: Callable[[], Program]) -> Program:
    decode, encode = msgspec.msgpack.Decoder(Program).decode, msgspec.msgpack.encode
    stored = cached(
        source, context, lambda: encode(build()), lambda old: are_current(decode(old).dependencies)
    )
    return decode(stored)


class Compiler(ABC):
    """Compiles HIP source for one architecture."""

    kind: str  # Of the device that it compiles for.
    version: str
    # The text that precedes every source.
    prelude: str
    speaks_hip = True  # Without that text.

    def compile(self, source: Source, names: Sequence[str] = ()) -> Program:
        """Compile `source`, and with it the named instances of its templates."""
        options, headers = self._options(source), headers_for(source)
        context = [self.version, self.prelude, _our_digest(), repr((options, names, [*headers]))]
        return cached_program(source, context, lambda: self._build_somehow(source, names))

    def _build_somehow(self, source: Source, names: Sequence[str]) -> Program:
        """What we add to a compiler must never cost a source that it takes by itself."""
        if any(path.name == "hip_fp8.h" for path in source.covered_paths()):
            source = replace(source, options=(*source.options, _WANTS_FP8))
        try:
            return allowing_own_names(source, lambda each: self._build(each, names), CompileError)
        except CompileError as error:
            if not self.speaks_hip:
                raise
            try:
                return self._build(replace(source, options=(*source.options, _AS_IS)), names)
            except CompileError as alone:
                raise (alone if is_clash(error.log) else error) from None

    @abstractmethod
    def _options(self, source: Source) -> list[str]: ...

    @abstractmethod
    def _build(self, source: Source, names: Sequence[str]) -> Program: ...


class LibraryCompiler(Compiler):
    """NVRTC or hiprtc."""

    # The bindings, and how the names of their functions begin: they differ in little else.
    _api: Any
    _prefix: str

    def _build(self, source: Source, names: Sequence[str]) -> Program:
        with self._program(self.prelude + source.unit(), headers_for(source), names) as program:
            flags = list(map(os.fsencode, self._options(source)))
            (status,) = self._function("CompileProgram")(program, len(flags), flags)
            log = self._fetch("GetProgramLog", program).rstrip(b"\0").decode(errors="replace")
            if status or self._is_fatal(log):
                raise source.failure(self.kind, log or status.name)
            lowered = {
                name: text_of(self._call("GetLoweredName", program, name.encode())[0])
                for name in names
            }
            return self._result(program, lowered)

    @abstractmethod
    def _result(self, program: Any, lowered: dict[str, str]) -> Program: ...

    @abstractmethod
    def _destroy(self, program: Any) -> None: ...

    def _is_fatal(self, warnings: str) -> bool:
        return False

    @contextmanager
    def _program(
        self, text: str, headers: dict[bytes, bytes], names: Sequence[str]
    ) -> Iterator[Any]:
        unit = text.encode(errors="surrogateescape")
        (program,) = self._call(
            "CreateProgram", unit, b"unit.hip", len(headers), list(headers.values()), list(headers)
        )
        try:
            for name in names:
                self._call("AddNameExpression", program, name.encode())
            yield program
        finally:
            self._destroy(program)

    def _fetch(self, getter: str, program: Any) -> bytes:
        content = bytearray(self._call(f"{getter}Size", program)[0])
        if content:
            self._call(getter, program, content)
        return bytes(content)

    def _call(self, name: str, *args: object) -> list[Any]:
        status, *results = self._function(name)(*args)
        if status:
            raise CompileError(f"{self._prefix}{name} failed with {status.name}")
        return list(results)

    def _function(self, name: str) -> Any:
        return getattr(self._api, self._prefix + name)


def text_of(value: object) -> str:
    """A C string, which bindings give as bytes, str or their own CStr, by version and call."""
    return value.partition(b"\0")[0].decode() if isinstance(value, bytes) else str(value)


def elf_file(code: bytes) -> "ELFFile":
    from elftools.elf.elffile import ELFFile  # Slow to import, and the host device needs none.

    return ELFFile(io.BytesIO(code))


def variables_in(code: bytes, sections: Iterable[str]) -> list[str]:
    """The source's own variables in these sections: other names are the compiler's."""
    elf = elf_file(code)
    tables: Any = elf.iter_sections("SHT_SYMTAB")
    indices = {elf.get_section_index(name) for name in sections}
    return [
        symbol.name
        for table in tables
        for symbol in table.iter_symbols()
        if symbol["st_shndx"] in indices
        and symbol["st_size"]
        and not symbol.name.startswith(("__", "$", "."))
    ]


def headers_for(source: Source) -> dict[bytes, bytes]:
    own = source.own_headers()
    if _AS_IS in source.options:
        absent = (name for name in _HIP_INCLUDES.split() if name.rpartition("/")[2] not in own)
        return _our_headers() | {name.encode(): b"\n" for name in absent}
    stubs = dict.fromkeys(_HIP_INCLUDES.split() + _STANDARD_INCLUDES.split(), _STUB)
    for name, ours in _LATE_HEADERS.items():
        stubs[name] = _STUB + f"#include <hipclaim/{ours}>\n".encode()
    own -= set(_HIP_INCLUDES.split())
    return _our_headers() | {name.encode(): stub for name, stub in stubs.items() if name not in own}


@cache
def _our_headers() -> dict[bytes, bytes]:
    paths = sorted([*_HEADERS.glob("*.hpp"), *COMMON_INCLUDE.glob("hipclaim/*.hpp")])
    return {f"hipclaim/{path.name}".encode(): path.read_bytes() for path in paths}


@cache
def _our_digest() -> str:
    return hashlib.sha256(
        repr((_our_headers(), _STUB, Program.__struct_fields__)).encode()
    ).hexdigest()
