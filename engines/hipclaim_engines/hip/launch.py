"""Compiling the engine's kernels, and sharing work among threads. See also include/work.hpp."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from hipclaim import Device

INCLUDE = Path(__file__).with_name("include")

BLOCK_THREADS = 256
# Whole wavefronts at either width.
SMALL_BLOCK_THREADS = 64
# Kernels loop over their work, so any grid is enough. HIP refuses one of 2^32 threads.
MAX_BLOCKS = 2**20
# About as many threads as a large GPU runs at once.
BUSY_THREADS = 2**17
# A part is worth its own thread from this many terms.
MIN_PART_TERMS = 128
# One thread adds up an output's parts.
MAX_PARTS = 1024

Launch = Callable[[Sequence[object]], None]


def tiles_in(size: int, tile: int) -> int:
    """The last may be partial."""
    return -(-size // tile)


class Kernels:
    """The kernels of a .hip file, or of the one beside a module."""

    def __init__(self, device: Device, module_file: str | Path, **defines: object) -> None:
        self._target = device.target
        self._module = device.compile(_source_beside(module_file), defines, [INCLUDE])

    def over(self, name: str, items: int) -> Launch:
        """A launch of a kernel that loops over this many items, given its arguments."""
        threads = min(BLOCK_THREADS, self._target.max_block_threads, self._target.max_block[0])
        return self._looping(name, tiles_in(items, threads), threads)

    def over_rows(self, name: str, rows: int, columns: int) -> Launch:
        """A launch of a kernel in which each block loops over rows, and its threads share one."""
        threads = SMALL_BLOCK_THREADS if columns <= BLOCK_THREADS else BLOCK_THREADS
        return self._looping(name, rows, threads)

    def in_grid(
        self, name: str, grid: Sequence[int], threads: int, shared_bytes: int = 0
    ) -> Launch:
        """A launch of a kernel that needs just these blocks."""
        kernel = self._module.kernel(name)
        return lambda args: kernel.launch(grid, (threads,), args, shared_bytes)

    def _looping(self, name: str, blocks: int, threads: int) -> Launch:
        return self.in_grid(name, (min(blocks, MAX_BLOCKS, self._target.max_grid[0]),), threads)


@cache
def _source_beside(module_file: str | Path) -> Path:
    return Path(module_file).with_suffix(".hip")


def parts_for(outputs: int, terms: int) -> int:
    """How many threads share each output's terms: several, if they are long and outputs few.

    It depends on the sizes alone, so that every device adds in the same order.
    """
    return max(1, min(terms // MIN_PART_TERMS, BUSY_THREADS // outputs, MAX_PARTS))
