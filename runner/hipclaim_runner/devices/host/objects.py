"""Turns a compiled object's thread-local variables into shared memory, and describes the result.

`__shared__` is compiled as `thread_local`, with each function and variable in its own section.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hipclaim_runner.devices.host.elf import FUNCTION, THREAD_LOCAL, VARIABLE, Elf
from hipclaim_runner.devices.launch import Needs

_DYNAMIC_ARRAY = "hipclaim_dynamic_array"
# Well past the most that a launch may ask for, so that an overrun lands where the checks see it.
_DYNAMIC_CAPACITY = 256 * 1024
# A page, so that no two arrays share a slot in the runtime's cache of regions.
GAP_BYTES = 4096
# Kernels cast shared arrays to vectors without declaring that, and GPUs' compilers oblige.
_ALIGNMENT = 16
_HIDDEN = 2


@dataclass(frozen=True)
class Layout:
    """Where a library keeps shared memory and `__device__` variables."""

    dynamic_capacity: int
    # Offsets from the dynamic array, and sizes.
    static_arrays: list[tuple[int, int]]
    # Offsets from `hipclaim_dynamic_shared`, and sizes, by name.
    variables: dict[str, tuple[int, int]]


def kernel_needs(compiled: Elf, entries: list[str]) -> list[Needs]:
    """The needs of each entry's kernel, from all that it can reach."""
    arrays = _static_arrays(compiled)
    functions = compiled.named(FUNCTION).values()
    needs = []
    for reached in _reached_sections(compiled, entries):
        shared = sum(size for section, _, size in arrays if section in reached)
        own = (function for function in functions if int(function["section"]) in reached - {0})
        needs.append(Needs(shared, max((_bound(compiled, f) for f in own), default=0) or None))
    return needs


def which_vote(compiled: Elf, entries: list[str]) -> list[bool]:
    if not (voting := compiled.users_of("hipclaim_vote")):
        return [False] * len(entries)
    return [bool(reached & voting) for reached in _reached_sections(compiled, entries)]


def lay_out_shared_memory(compiled: Elf) -> int:
    """Put a gap after each static array and define the `extern` ones. Returns their capacity."""
    for section in {section for section, _, _ in _static_arrays(compiled)}:
        header = compiled.sections[section]
        header["size"] += GAP_BYTES
        header["alignment"] = max(int(header["alignment"]), _ALIGNMENT)
    symbols = compiled.named(THREAD_LOCAL)
    dynamic = symbols[_DYNAMIC_ARRAY]["section"]
    externs = [symbol for symbol in symbols.values() if symbol["section"] == 0]
    for symbol in externs:
        symbol["section"], symbol["visibility"] = dynamic, _HIDDEN
    if not externs:
        return 0
    # It grows into zeros appended to the file, since a section in .tdata has contents.
    header = compiled.sections[dynamic]
    header["offset"], header["size"] = len(compiled.content), _DYNAMIC_CAPACITY
    header["alignment"] = 256
    return _DYNAMIC_CAPACITY


def layout(compiled: Elf, linked: Elf, dynamic_capacity: int) -> Layout:
    dynamic = int(linked.named(THREAD_LOCAL)[_DYNAMIC_ARRAY]["value"])
    arrays = sorted((offset - dynamic, size) for _, offset, size in _static_arrays(linked))
    origin = int(linked.named(FUNCTION)["hipclaim_dynamic_shared"]["value"])
    placed = linked.named(VARIABLE)
    variables = {
        name: (int(placed[name]["value"]) - origin, int(symbol["size"]))
        for name, symbol in compiled.named(VARIABLE).items()
        if name in placed and _holds_state(compiled, int(symbol["section"]), name)
    }
    return Layout(dynamic_capacity, arrays, variables)


def _reached_sections(compiled: Elf, entries: list[str]) -> Iterator[set[int]]:
    references = dict(compiled.references())
    variables = compiled.named(VARIABLE)
    for entry in entries:
        reached: set[int] = set()
        frontier = {int(variables[entry]["section"])}
        while frontier:
            reached |= frontier
            frontier = {to for at in frontier for to in references.get(at, ())} - reached
        yield reached


def _bound(compiled: Elf, function: np.void) -> int:
    """A function's launch bound, as language.hpp recorded it; or 0."""
    alignment = int(compiled.sections[function["section"]]["alignment"])
    return alignment // 4 if alignment >= 128 else int(function["value"])


def _holds_state(compiled: Elf, section: int, name: str) -> bool:
    # Those that start out as pointers (.data.rel) point into their own library.
    return section < len(compiled.sections) and compiled.section_name(section) in (
        f".data.{name}",
        f".bss.{name}",
    )


def _static_arrays(elf: Elf) -> list[tuple[int, int, int]]:
    """The section, offset and size of each."""
    return [
        (int(symbol["section"]), int(symbol["value"]), int(symbol["size"]))
        for name, symbol in elf.named(THREAD_LOCAL).items()
        if symbol["size"]
        and name != _DYNAMIC_ARRAY
        and elf.section_name(int(symbol["section"])).startswith(".tbss")
    ]
