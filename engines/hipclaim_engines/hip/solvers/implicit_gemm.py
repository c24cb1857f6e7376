"""Convolution in any direction as a tiled product of matrices, gathered as it is read."""

import ctypes
from collections.abc import Iterator, Mapping
from itertools import product
from math import prod
from pathlib import Path

from hipclaim import Buffer, Declined, Device, Target
from hipclaim_engines.hip.elements import FLOATS, HIP_TYPES, type_code
from hipclaim_engines.hip.launch import INCLUDE, Kernels
from hipclaim_engines.hip.ops.convolution import Problem, Run
from hipclaim_engines.hip.solvers import (
    BYTES_PER_SECOND,
    LAUNCH_SECONDS,
    ConvolutionSolver,
    Parameters,
)
from hipclaim_engines.hip.solvers._gemm_spaces import Gemm, Space, Step, gemms_of
from hipclaim_engines.hip.solvers._planar import check_launch

SOURCE = Path(__file__).with_suffix(".hip")
THIN_SOURCE = SOURCE.with_name("implicit_gemm_thin.hip")
TABLES_SOURCE = str(SOURCE.with_name("implicit_gemm_tables"))

_THREADS = 256
_TILES = (64, 128)
_THIN_ROWS, _THIN_COLUMNS = 4, 1024
_TILE_TERMS = 16
_PLACE_BYTES, _SUM_BYTES = 16, 4
# Two padded buffers for each operand, at the largest tile: any valid parameters must launch.
_SHARED_BYTES = 2 * 2 * _TILE_TERMS * (max(_TILES) + 4) * _SUM_BYTES
# Offsets, counts and coordinates are 32-bit, and sums of a few of them must be too.
_LARGEST_SPAN, _LARGEST_ATTRIBUTE = 2**30, 2**12
_MOST_PHASES = 16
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
        attrs = problem.node.attrs
        if left.dtype != right.dtype or left.dtype not in FLOATS:
            raise Declined("inputs that are not of one floating-point type")
        if len(problem.x.dims) > 4:
            raise Declined("3 spatial dims")
        if problem.groups > 1 and problem.w.dims[1] == 1:
            raise Declined("depthwise, which would leave its tiles empty")
        names = ("pre_padding", "post_padding", "stride", "dilation")
        if max(max(attrs[name]) for name in names) > _LARGEST_ATTRIBUTE or any(
            max(t.span, t.size) > _LARGEST_SPAN for t in (problem.x, problem.w, problem.y)
        ):
            raise Declined("offsets that may not fit in 32 bits")
        if problem.direction == "data_gradient" and prod(attrs["stride"]) > _MOST_PHASES:
            raise Declined(f"strides whose product is over {_MOST_PHASES}")
        first = gemms_of(problem)[0]
        rows, columns, terms = first.sizes
        if terms > _LONG_SUM and rows * columns < _FEWEST_OUTPUTS:
            raise Declined("long sums for so few outputs that a tile would be all but empty")
        tiles = _blocks(first, problem.groups, _TILES[0], _TILES[0])
        if tiles >= 2**22:
            raise Declined("more tiles than a grid holds")
        check_launch(target, tiles, _THREADS, _SHARED_BYTES)

    def seconds(self, problem: Problem) -> float:
        return _modelled_seconds(problem, self.default(problem))

    def default(self, problem: Problem) -> Parameters:
        return min(self.candidates(problem), key=lambda p: _modelled_seconds(problem, p))

    def candidates(self, problem: Problem) -> Iterator[Parameters]:
        largest = max(gemms_of(problem), key=lambda gemm: gemm.sizes[2])
        rows, columns, terms = largest.sizes
        for tile_rows, tile_columns in product(_TILES, _TILES):
            if tile_rows > max(2 * rows - 1, 64) or tile_columns > max(2 * columns - 1, 64):
                continue
            blocks = _blocks(largest, problem.groups, tile_rows, tile_columns)
            most = min(
                terms // _FEWEST_TERMS_IN_A_SPLIT,
                _MOST_PARTIAL_BYTES // (_SUM_BYTES * problem.groups * rows * columns),
            )
            filling = (min(most, waves * _BUSY_BLOCKS // blocks) for waves in (1, 2, 4))
            for splits in sorted({1, *filling} - {0}):
                yield {"rows": tile_rows, "columns": tile_columns, "splits": splits}
        if rows <= _THIN_ROWS and columns >= _THIN_COLUMNS:
            yield {"rows": _THIN_ROWS, "columns": _THIN_COLUMNS, "splits": 1}

    def workspace(self, problem: Problem, parameters: Parameters) -> int:
        splits = parameters["splits"]
        stored_splits = splits if splits > 1 and self.deterministic else 0
        return max(
            _table_bytes(gemm) + _SUM_BYTES * stored_splits * problem.groups * prod(gemm.sizes[:2])
            for gemm in gemms_of(problem)
        )

    def launcher(self, problem: Problem, device: Device, parameters: Parameters) -> Run:
        phases = [self._phase(problem, gemm, device, parameters) for gemm in gemms_of(problem)]

        def run(buffers: Mapping[int, Buffer], workspace: Buffer) -> None:
            for phase in phases:
                phase(buffers, workspace)

        return run

    def _phase(self, problem: Problem, gemm: Gemm, device: Device, parameters: Parameters) -> Run:
        (gathered, plain), output = problem.inputs, problem.output
        tile_rows, tile_columns, splits = (parameters[n] for n in ("rows", "columns", "splits"))
        source, defines = _variant(gemm, plain.dtype, tile_rows, tile_columns)
        multiply = device.compile(source, defines, [INCLUDE]).kernel("multiply")
        blocks = _blocks(gemm, problem.groups, tile_rows, tile_columns) * splits
        rows, columns, terms = gemm.sizes
        helpers = Kernels(device, TABLES_SOURCE)
        tabulate = helpers.over("tabulate", _table_bytes(gemm) // _PLACE_BYTES)
        by_atomics = splits > 1 and not self.deterministic
        finishing = "clear_result" if by_atomics else "add_splits"
        finish = helpers.over(finishing, problem.groups * rows * columns)
        spaces = [*map(_space, (gemm.rows, gemm.columns, gemm.terms)), _step(gemm.origin)]
        shape = _Product(
            *(rows, columns, terms, problem.groups, splits, *gemm.image, _step(gemm.group)),
            *(type_code(output), gemm.result_runs_along_rows(), by_atomics),
        )

        def run(buffers: Mapping[int, Buffer], workspace: Buffer) -> None:
            results = [shape, workspace, buffers[output.uid]]
            tabulate([shape, workspace, *spaces])
            if by_atomics:
                finish(results)
            operands = [buffers[plain.uid], buffers[gathered.uid]]
            multiply.launch((blocks,), (_THREADS,), [*results, *operands])
            if splits > 1 and not by_atomics:
                finish(results)

        return run


class AtomicImplicitGemm(ImplicitGemm):
    """Split sums are added straight into the weight gradient, in whatever order they finish."""

    name, id = "implicit_gemm_atomic", 10
    deterministic = False

    def check_problem(self, problem: Problem, target: Target) -> None:
        if problem.direction != "weight_gradient" or problem.output.dtype != "float":
            raise Declined("not a weight gradient in fp32")
        super().check_problem(problem, target)
        if not any(self.candidates(problem)):
            raise Declined("a sum too short to split")

    def candidates(self, problem: Problem) -> Iterator[Parameters]:
        return (each for each in super().candidates(problem) if each["splits"] > 1)


def _variant(gemm: Gemm, dtype: str, rows: int, columns: int) -> tuple[Path, Mapping[str, object]]:
    """The source and the defines for a tile of this size."""
    if rows == _THIN_ROWS:
        return THIN_SOURCE, {"INPUT_TYPE": HIP_TYPES[dtype]}
    return SOURCE, {
        "INPUT_TYPE": HIP_TYPES[dtype],
        "TILE_ROWS": rows,
        "TILE_COLUMNS": columns,
        "PLAIN_ALONG_TERMS": gemm.runs_along_terms("plain"),
        "GATHERED_ALONG_TERMS": gemm.runs_along_terms("gathered"),
    }


def _blocks(gemm: Gemm, groups: int, tile_rows: int, tile_columns: int) -> int:
    rows, columns, _ = gemm.sizes
    return groups * -(-rows // tile_rows) * -(-columns // tile_columns)


def _table_bytes(gemm: Gemm) -> int:
    rows, columns, terms = gemm.sizes
    return _PLACE_BYTES * (rows + columns + -(-terms // _TILE_TERMS) * _TILE_TERMS)


def _modelled_seconds(problem: Problem, parameters: Parameters) -> float:
    tile_rows, tile_columns, splits = (parameters[n] for n in ("rows", "columns", "splits"))
    # A tile's loads grow with its sides, and its arithmetic with its area.
    tile_work = tile_rows * tile_columns + 32 * (tile_rows + tile_columns)
    seconds = 0.0
    for gemm in gemms_of(problem):
        rows, columns, terms = gemm.sizes
        blocks = _blocks(gemm, problem.groups, tile_rows, tile_columns) * splits
        busy = -(-blocks // (_BUSY_BLOCKS // 2)) * (_BUSY_BLOCKS // 2)
        work = busy * tile_work * (terms / splits + 2 * _TILE_TERMS)
        seconds += 2 * LAUNCH_SECONDS + work / (1.5 * _MULTIPLY_ADDS_PER_SECOND)
        if splits > 1:
            moved = 2 * _SUM_BYTES * splits * problem.groups * rows * columns
            seconds += LAUNCH_SECONDS + moved / BYTES_PER_SECOND
    return seconds


class _Step(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_uint32) for name in vars(Step()))


class _Space(ctypes.Structure):
    _fields_ = (("size", ctypes.c_int32 * 3), ("step", _Step * 3))


class _Product(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int32) for name in ("rows", "columns", "terms", "groups", "splits")),
        ("height", ctypes.c_uint32),
        ("width", ctypes.c_uint32),
        ("group", _Step),
        ("result_type", ctypes.c_int32),
        ("result_along_rows", ctypes.c_bool),
        ("by_atomics", ctypes.c_bool),
    )


def _step(step: Step) -> _Step:
    return _Step(*(part % 2**32 for part in vars(step).values()))


def _space(space: Space) -> _Space:
    sizes, steps = zip(*((1, Step()),) * (3 - len(space)), *space, strict=True)
    return _Space(sizes, tuple(map(_step, steps)))


SOLVERS = (ImplicitGemm(), AtomicImplicitGemm())
