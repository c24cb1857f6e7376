"""Launching the kernels that look for writes around and between a buffer's elements."""

import ctypes
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hipclaim_reference.gpu.structures import View
from hipclaim_runner.case.memory.arena import Region
from hipclaim_runner.case.prepared_device import PreparedDevice

SOURCE = Path(__file__).with_name("surroundings.hip")
_ISLANDS_A_LAUNCH = 8


class Island(NamedTuple):
    words: int
    count_of_words: int
    skip_begin: int
    skip_end: int
    tally: int


_Islands = ctypes.c_uint64 * (_ISLANDS_A_LAUNCH * len(Island._fields))


def islands_of(region: Region, tally: ctypes.c_void_p, skip_buffer: bool) -> Iterator[Island]:
    for address, length in region.islands:
        begin, skipped = (region.address, region.nbytes) if skip_buffer else (address, 0)
        yield Island(address, length // 8, begin, begin + skipped, tally.value or 0)


def erase(prepared: PreparedDevice, tensor: View, poison: int) -> None:
    prepared.launch(SOURCE, "erase", tensor.size, tensor, word_of(poison))


def find_stray_writes(prepared: PreparedDevice, islands: Sequence[Island], poison: int) -> None:
    for first in range(0, len(islands), _ISLANDS_A_LAUNCH):
        some = islands[first : first + _ISLANDS_A_LAUNCH]
        words = max(i.count_of_words - (i.skip_end - i.skip_begin) // 8 for i in some)
        packed = _Islands(*chain.from_iterable(some))
        prepared.launch(SOURCE, "find_stray_writes", words, packed, word_of(poison))


@cache
def word_of(byte: int) -> np.uint64:
    return np.uint64(byte * 0x0101010101010101)
