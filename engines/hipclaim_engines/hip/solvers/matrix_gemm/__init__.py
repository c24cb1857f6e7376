"""16-bit convolution in any direction on matrix cores, as a product that gathers its windows."""

from collections.abc import Iterable, Iterator

from hipclaim import Declined, Device, Parameters, Run, Target
from hipclaim_engines.hip.block_tile import Tile, tiles_that_fit
from hipclaim_engines.hip.launch import tiles_in
from hipclaim_engines.hip.matrix_cores import check_matrix_cores
from hipclaim_engines.hip.ops.convolution import Problem
from hipclaim_engines.hip.solvers import BYTES_PER_SECOND, LAUNCH_SECONDS, ConvolutionSolver
from hipclaim_engines.hip.solvers.implicit_gemm.spaces import check_spaces
from hipclaim_engines.hip.solvers.matrix_gemm.launch import launcher
from hipclaim_engines.hip.solvers.matrix_gemm.layout import Layout, layout_of, shared_bytes
from hipclaim_engines.hip.solvers.resources import check_launch, check_workspace

# These two fit any target.
_SMALL, _NARROW = Tile(64, 64, 32, 2, 2, 4), Tile(128, 16, 32, 4, 1, 4)
_NVIDIA_TILES = (
    Tile(256, 128, 64, 4, 2, 3),
    Tile(128, 128, 64, 2, 2, 3),
    Tile(128, 64, 64, 2, 2, 3),
    Tile(64, 64, 64, 2, 2, 4),
)
_AMD_TILES = (Tile(128, 64, 32, 4, 2, 3),)
_FEWEST_TERMS_IN_A_SPLIT = 256
_MOST_SUMS_BYTES = 2**27

# What estimates assume of a large GPU.
_COMPUTE_UNITS = 132
_MULTIPLY_ADDS_PER_SECOND = 3e14
_CACHED_BYTES_PER_SECOND = 6e12
_OVERHEAD_TERMS = 64  # A block starts and ends in the time that it takes to add so many.

Choice = tuple[Tile, int]  # With its splits.


class MatrixImplicitGemm(ConvolutionSolver):
    """Split sums go through the workspace, and are added in a fixed order."""

    name, id = "implicit_gemm_matrix", 19

    def check_problem(self, problem: Problem, target: Target) -> None:
        left, right = problem.inputs
        if left.type.bits != 16 or right.type.bits != 16:
            raise Declined("inputs that are not of 16 bits")
        check_matrix_cores(target, left.dtype, right.dtype)
        check_spaces(problem)
        layout = layout_of(problem)
        check_workspace(layout.copy_bytes + layout.sums_bytes(1))
        for tile in (_SMALL, _NARROW):
            blocks = layout.phases * layout.tiles(tile)
            check_launch(target, blocks, tile.threads(target), shared_bytes(tile))

    def seconds(self, problem: Problem) -> float:
        layout = layout_of(problem)
        return min(_seconds(layout, *choice) for choice in _choices(layout, _NVIDIA_TILES))

    def default(self, problem: Problem, target: Target) -> Parameters:
        layout = layout_of(problem)
        choices = _choices(layout, _tiles_of(target))
        return _parameters(*min(choices, key=lambda choice: _seconds(layout, *choice)))

    def candidates(self, problem: Problem, target: Target) -> Iterable[Parameters]:
        return [_parameters(*each) for each in _choices(layout_of(problem), _tiles_of(target))]

    def workspace(self, problem: Problem, parameters: Parameters) -> int:
        layout = layout_of(problem)
        return layout.copy_bytes + layout.sums_bytes(parameters["splits"])

    def launcher(self, problem: Problem, device: Device, parameters: Parameters) -> Run:
        tile = Tile(*(parameters[name] for name in Tile._fields))
        return launcher(layout_of(problem), tile, parameters["splits"], device)


def _tiles_of(target: Target) -> list[Tile]:
    return tiles_that_fit(target, _NVIDIA_TILES, _AMD_TILES, shared_bytes)


def _choices(layout: Layout, larger: Iterable[Tile]) -> Iterator[Choice]:
    """Tiles that are not mostly padding, and splits that fill the GPU up to four times."""
    fitting = [t for t in larger if t.rows < 2 * layout.rows and t.columns < 2 * layout.columns]
    most = min(
        layout.terms // _FEWEST_TERMS_IN_A_SPLIT, _MOST_SUMS_BYTES // (layout.sums_bytes(2) // 2)
    )
    for tile in (*fitting, _SMALL, *[_NARROW] * (layout.columns <= 2 * _NARROW.columns)):
        tiles = layout.phases * layout.tiles(tile)
        filling = (min(most, times * _COMPUTE_UNITS // tiles) for times in (1, 2, 4))
        yield from ((tile, splits) for splits in sorted({1, *filling} - {0}))


def _parameters(tile: Tile, splits: int) -> Parameters:
    return {**tile._asdict(), "splits": splits}


def _seconds(layout: Layout, tile: Tile, splits: int) -> float:
    """Each compute unit takes its blocks in turn, and both multiplies and loads."""
    rounds = tiles_in(layout.phases * layout.tiles(tile) * splits, _COMPUTE_UNITS)
    per_term = tile.rows * tile.columns / _MULTIPLY_ADDS_PER_SECOND
    per_term += 2 * (tile.rows + tile.columns) / _CACHED_BYTES_PER_SECOND
    seconds = rounds * _COMPUTE_UNITS * per_term * (layout.terms / splits + _OVERHEAD_TERMS)
    passes = (
        layout.a.copy_bytes / BYTES_PER_SECOND,
        layout.b.copy_bytes / BYTES_PER_SECOND,
        layout.sums_bytes(splits) / _CACHED_BYTES_PER_SECOND,
    )
    return LAUNCH_SECONDS + seconds + sum(LAUNCH_SECONDS + 2 * each for each in passes if each)


SOLVERS = (MatrixImplicitGemm(),)
