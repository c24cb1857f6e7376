"""What NVRTC and hiprtc have in common: our headers, the cache, and the shape of a result."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import msgspec

from hipclaim_runner.devices.cache import cached
from hipclaim_runner.devices.rtc import elf
from hipclaim_runner.devices.source import Source

_HEADERS = Path(__file__).with_name("headers")

# Neither compiler has these. Our own header, which precedes every source, stands in for them.
_HIP_INCLUDES = """
    hip/hip_runtime.h hip/hip_runtime_api.h hip/hip_common.h hip/hip_version.h hip/hip_fp16.h
    hip/hip_bf16.h hip/hip_bfloat16.h hip/hip_vector_types.h hip/hip_math_constants.h
    hip/math_functions.h hip/device_functions.h cuda_runtime.h cuda_fp16.h cuda_bf16.h
"""
_STANDARD_INCLUDES = """
    algorithm array cassert cfloat climits cmath cstddef cstdint cstdio cstdlib cstring
    initializer_list limits type_traits utility assert.h float.h inttypes.h limits.h math.h
    stdbool.h stddef.h stdint.h stdio.h stdlib.h string.h
"""
_STUB = b"#include <hipclaim/limits.hpp>\n"


class Program(msgspec.Struct, frozen=True):
    """A code object, and the symbols in it."""

    code: bytes
    kernels: list[str]
    # The `__device__` variables, which kernels may write.
    variables: list[str]
    # The symbol of each name that the compile was asked for.
    lowered: dict[str, str]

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


class Compiler(ABC):
    """Compiles HIP source for one architecture."""

    version: str
    # The text that precedes every source.
    prelude: str

    def compile(self, source: Source, names: Sequence[str] = ()) -> Program:
        """Compile `source`, and with it the named instances of its templates."""
        options = self._options(source)
        headers = _headers(source)
        context = [self.version, self.prelude, _our_digest(), repr((options, names, [*headers]))]

        def build() -> bytes:
            text = self.prelude + source.unit()
            return msgspec.msgpack.encode(self._build(source, text, headers, options, names))

        return msgspec.msgpack.decode(cached(source, context, build), type=Program)

    @abstractmethod
    def _options(self, source: Source) -> list[str]: ...

    @abstractmethod
    def _build(
        self,
        source: Source,
        text: str,
        headers: dict[bytes, bytes],
        options: Sequence[str],
        names: Sequence[str],
    ) -> Program: ...


def variables_in(code: bytes, sections: Iterable[str]) -> list[str]:
    """The source's own variables in these sections: other names are the compiler's."""
    return [
        symbol.name
        for symbol in elf.symbols(code)
        if symbol.section in sections
        and symbol.size
        and not symbol.name.startswith(("__", "$", "."))
    ]


def _headers(source: Source) -> dict[bytes, bytes]:
    own = source.own_headers()
    standard = [name for name in _STANDARD_INCLUDES.split() if name not in own]
    return _our_headers() | {name.encode(): _STUB for name in _HIP_INCLUDES.split() + standard}


@cache
def _our_headers() -> dict[bytes, bytes]:
    paths = sorted(_HEADERS.glob("*.hpp"))
    return {f"hipclaim/{path.name}".encode(): path.read_bytes() for path in paths}


@cache
def _our_digest() -> str:
    return hashlib.sha256(repr((_our_headers(), _STUB)).encode()).hexdigest()
