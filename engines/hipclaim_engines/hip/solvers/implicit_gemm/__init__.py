"""Convolution in any direction as a tiled product of matrices, gathered as it is read."""

from collections.abc import Iterator
from itertools import chain, product
from math import prod

from hipclaim import Declined, Device, Parameters, Run, Target
from hipclaim_engines.hip.calls import run_of
from hipclaim_engines.hip.elements import FLOATS, SUM_BYTES
from hipclaim_engines.hip.launch import tiles_in
from hipclaim_engines.hip.ops.convolution import Problem
from hipclaim_engines.hip.solvers import BYTES_PER_SECOND, LAUNCH_SECONDS, ConvolutionSolver
from hipclaim_engines.hip.solvers.implicit_gemm.launch import (
    THIN_COLUMNS,
    THIN_ROWS,
    THREADS,
    TILE_TERMS,
    Tile,
    product_calls,
    table_bytes,
)
from hipclaim_engines.hip.solvers.implicit_gemm.spaces import check_spaces, gemms_of
from hipclaim_engines.hip.solvers.resources import check_launch

_TILES = (64, 128)
# Two padded buffers for each operand, at the largest tile: any valid parameters must launch.
_SHARED_BYTES = 2 * 2 * TILE_TERMS * (max(_TILES) + 4) * SUM_BYTES
_MOST_PARTIAL_BYTES = 2**28
_FEWEST_TERMS_IN_A_SPLIT = 128
_LONG_SUM, _FEWEST_OUTPUTS = 1024, 256
# Blocks that keep a large GPU busy, and its speed at the largest tile.
_BUSY_BLOCKS = 264
_MULTIPLY_ADDS_PER_SECOND = 16e12


class ImplicitGemm(ConvolutionSolver):
    """Split sums go through the workspace, and are added in a fixed order."""

    name, id = "implicit_gemm", 9

    def check_problem(self, problem: Problem, target: Target) -> None:
        left, right = problem.inputs
        if left.dtype != right.dtype or left.dtype not in FLOATS:
            raise Declined("inputs that are not of one floating-point type")
        check_spaces(problem)
        first = gemms_of(problem)[0]
        rows, columns, terms = first.sizes
        if terms > _LONG_SUM and rows * columns < _FEWEST_OUTPUTS:
            raise Declined("long sums for so few outputs that a tile would be all but empty")
        tiles = Tile(_TILES[0], _TILES[0]).blocks(first, problem.groups)
        if tiles >= 2**22:
            raise Declined("more tiles than a grid holds")
        check_launch(target, tiles, THREADS, _SHARED_BYTES)

    def seconds(self, problem: Problem) -> float:
        return min(_modelled_seconds(problem, each) for each in self._tiles(problem))

    def default(self, problem: Problem, target: Target) -> Parameters:
        return min(self._tiles(problem), key=lambda each: _modelled_seconds(problem, each))

    def candidates(self, problem: Problem, target: Target) -> Iterator[Parameters]:
        return self._tiles(problem)

    def _tiles(self, problem: Problem) -> Iterator[Parameters]:
        largest = max(gemms_of(problem), key=lambda gemm: gemm.sizes[2])
        rows, columns, terms = largest.sizes
        for tile_rows, tile_columns in product(_TILES, _TILES):
            if tile_rows > max(2 * rows - 1, 64) or tile_columns > max(2 * columns - 1, 64):
                continue
            blocks = Tile(tile_rows, tile_columns).blocks(largest, problem.groups)
            most = min(
                terms // _FEWEST_TERMS_IN_A_SPLIT,
                _MOST_PARTIAL_BYTES // (SUM_BYTES * problem.groups * rows * columns),
            )
            filling = (min(most, waves * _BUSY_BLOCKS // blocks) for waves in (1, 2, 4))
            for splits in sorted({1, *filling} - {0}):
                yield {"rows": tile_rows, "columns": tile_columns, "splits": splits}
        if rows <= THIN_ROWS and columns >= THIN_COLUMNS:
            yield {"rows": THIN_ROWS, "columns": THIN_COLUMNS, "splits": 1}

    def workspace(self, problem: Problem, parameters: Parameters) -> int:
        splits = parameters["splits"]
        stored_splits = splits if splits > 1 and self.deterministic else 0
        return max(
            table_bytes(gemm) + SUM_BYTES * stored_splits * problem.groups * prod(gemm.sizes[:2])
            for gemm in gemms_of(problem)
        )

    def launcher(self, problem: Problem, device: Device, parameters: Parameters) -> Run:
        tile = Tile(**parameters)
        phases = (
            product_calls(problem, gemm, tile, device, self.deterministic)
            for gemm in gemms_of(problem)
        )
        return run_of(*chain.from_iterable(phases))


class AtomicImplicitGemm(ImplicitGemm):
    """Split sums are added straight into the weight gradient, in whatever order they finish."""

    name, id = "implicit_gemm_atomic", 10
    deterministic = False

    def check_problem(self, problem: Problem, target: Target) -> None:
        if problem.direction != "weight_gradient" or problem.output.dtype != "float":
            raise Declined("not a weight gradient in fp32")
        super().check_problem(problem, target)
        if not any(self._tiles(problem)):
            raise Declined("a sum too short to split")

    def _tiles(self, problem: Problem) -> Iterator[Parameters]:
        return (each for each in super()._tiles(problem) if each["splits"] > 1)


def _modelled_seconds(problem: Problem, parameters: Parameters) -> float:
    tile = Tile(**parameters)
    # A tile's loads grow with its sides, and its arithmetic with its area.
    tile_work = tile.rows * tile.columns + 32 * (tile.rows + tile.columns)
    seconds = 0.0
    for gemm in gemms_of(problem):
        rows, columns, terms = gemm.sizes
        blocks = tile.blocks(gemm, problem.groups)
        busy = tiles_in(blocks, _BUSY_BLOCKS // 2) * (_BUSY_BLOCKS // 2)
        work = busy * tile_work * (terms / tile.splits + 2 * TILE_TERMS)
        seconds += 2 * LAUNCH_SECONDS + work / (1.5 * _MULTIPLY_ADDS_PER_SECOND)
        if tile.splits > 1:
            moved = 2 * SUM_BYTES * tile.splits * problem.groups * rows * columns
            seconds += LAUNCH_SECONDS + moved / BYTES_PER_SECOND
    return seconds


SOLVERS = (ImplicitGemm(), AtomicImplicitGemm())
