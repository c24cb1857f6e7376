"""A convolution as the matrix cores see it, and how its work may be cut into blocks."""

from functools import cached_property
from math import prod

from hipclaim_engines.hip.block_tile import Tile
from hipclaim_engines.hip.elements import FLOAT_BYTES
from hipclaim_engines.hip.launch import tiles_in
from hipclaim_engines.hip.ops.convolution import Problem
from hipclaim_engines.hip.solvers.matrix_gemm.packing import Channels
from hipclaim_engines.memo import remembering_last


def shared_bytes(tile: Tile, steps: int | None = None) -> int:
    """The stages that so many steps use, which afterwards hold the block's results."""
    return 2 * max(tile.staged(steps), tile.rows * tile.columns)


class Layout:
    """Sizes are of one group, with channels padded to whole chunks, and of the largest phase."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.groups = problem, problem.groups
        x, w, y = self.tensors = (
            Channels(problem.x, self.groups),
            Channels(problem.w, 1),
            Channels(problem.y, self.groups),
        )
        self.phases, window = 1, problem.w.dims[2:]
        pixels = problem.y.size // problem.y.dims[1]
        if problem.direction == "forward":
            self.a, self.b, self.c = x, w, y
            self.rows, self.columns, self.terms = pixels, y.padded, prod(window) * x.padded
        elif problem.direction == "weight_gradient":
            self.a, self.b, self.c = y, x, w
            self.rows, self.columns, self.terms = y.padded, prod(window) * x.padded, pixels
        else:
            self.a, self.b, self.c = y, w, x
            image, stride = problem.x.dims[2:], problem.node.attrs["stride"]
            self.phases = prod(map(min, image, stride))
            self.rows = problem.x.dims[0] * prod(map(tiles_in, image, stride))
            self.columns = x.padded
            # An estimate, since dilation may give some phases more taps and others none.
            self.terms = prod(map(tiles_in, window, stride)) * y.padded

    @cached_property
    def copy_bytes(self) -> int:
        return self.a.copy_bytes + self.b.copy_bytes

    def tiles(self, tile: Tile) -> int:
        """Of one phase."""
        return self.groups * tiles_in(self.rows, tile.rows) * tiles_in(self.columns, tile.columns)

    def sums_bytes(self, splits: int) -> int:
        """The product itself writes only whole sums, and only in its operands' type."""
        if splits == 1 and self.c.tensor.dtype == self.a.tensor.dtype:
            return 0
        return FLOAT_BYTES * splits * self.phases * self.groups * self.rows * self.columns


layout_of = remembering_last(Layout)
