"""The kernels and variables in a GPU's IR, and the symbols that C++ names stand for."""

import re
from collections.abc import Iterable

HOLDER = "__hipclaim_name_"
_HELD = re.compile(rf"^@{HOLDER}(\d+) = [^@\n]*(?:@\"?([^\s,\")]+))?.*\n", re.MULTILINE)
_KERNEL = re.compile(r'^define [^@\n]*\bamdgpu_kernel\b[^@\n]*@"?([^"(]+)', re.MULTILINE)
_VARIABLE = re.compile(r'^@"?([^"\s]+)"? = [^@\n]*addrspace\(1\) ', re.MULTILINE)


def holders(addresses: Iterable[str]) -> str:
    """Source that makes clang instantiate each expression, and show its symbol in the IR."""
    return '\n#line 1 "(the kernel asked for)"\n' + "".join(
        f'extern "C" {{ __attribute__((device)) void* {HOLDER}{at} = (void*)({address}); }}\n'
        for at, address in enumerate(addresses)
    )


def take_holders(ir: str) -> tuple[str, list[str]]:
    """The IR without them, and the symbol that each held, in their order."""
    held = sorted((int(at), symbol) for at, symbol in _HELD.findall(ir))
    return _HELD.sub("", ir), [symbol for _, symbol in held]


def kernels_in(ir: str) -> list[str]:
    return _KERNEL.findall(ir)


def variables_in(ir: str) -> list[str]:
    return _VARIABLE.findall(ir)
