"""A block's share of a product on matrix cores. The other side is include/block_product.hpp."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from hipclaim import Target


class Tile(NamedTuple):
    """The arguments of `BlockProduct`."""

    rows: int
    columns: int
    depth: int
    waves_down: int
    waves_across: int
    stages: int

    def threads(self, target: Target) -> int:
        return self.waves_down * self.waves_across * target.wave_size

    def staged(self, steps: int | None = None) -> int:
        """The size of the stages that so many steps use, in the unit of `depth`."""
        stages = self.stages if steps is None else min(self.stages, steps)
        return stages * (self.rows + self.columns) * self.depth


def tiles_that_fit(
    target: Target, nvidia: Iterable[Tile], amd: Iterable[Tile], shared_bytes: Callable[[Tile], int]
) -> list[Tile]:
    return [
        tile
        for tile in (nvidia if target.arch.startswith("sm_") else amd)
        if shared_bytes(tile) <= target.max_shared_bytes
        and tile.threads(target) <= target.max_block_threads
    ]
