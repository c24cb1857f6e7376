"""The launches of one product, and the twins of the structures that they take."""

import ctypes
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from hipclaim import Device
from hipclaim_engines.hip.calls import Call, Workspace
from hipclaim_engines.hip.elements import HIP_TYPES, type_code
from hipclaim_engines.hip.launch import Kernels, tiles_in
from hipclaim_engines.hip.ops.convolution import Problem
from hipclaim_engines.hip.solvers.implicit_gemm.spaces import Gemm, Space, Step

SOURCE, THIN_SOURCE, TABLES_SOURCE = (
    Path(__file__).with_name(name) for name in ("product.hip", "thin_product.hip", "tables.hip")
)

THREADS = 256
THIN_ROWS, THIN_COLUMNS = 4, 1024
TILE_TERMS = 16
_PLACE_BYTES = 16


class Tile(NamedTuple):
    """The solver's parameters: a block's share of the result, and how many blocks split its sum."""

    rows: int
    columns: int
    splits: int = 1

    def blocks(self, gemm: Gemm, groups: int) -> int:
        rows, columns, _ = gemm.sizes
        return groups * tiles_in(rows, self.rows) * tiles_in(columns, self.columns) * self.splits


def table_bytes(gemm: Gemm) -> int:
    rows, columns, terms = gemm.sizes
    return _PLACE_BYTES * (rows + columns + tiles_in(terms, TILE_TERMS) * TILE_TERMS)


def product_calls(
    problem: Problem, gemm: Gemm, tile: Tile, device: Device, in_order: bool
) -> list[Call]:
    """Unless `in_order`, split sums are added atomically."""
    (gathered, plain), output = problem.inputs, problem.output
    splits = tile.splits
    source, defines = _variant(gemm, plain.dtype, tile)
    grid = (tile.blocks(gemm, problem.groups),)
    multiply = Kernels(device, source, **defines).in_grid("multiply", grid, THREADS)
    rows, columns, terms = gemm.sizes
    helpers = Kernels(device, TABLES_SOURCE)
    tabulate = helpers.over("tabulate", table_bytes(gemm) // _PLACE_BYTES)
    by_atomics = splits > 1 and not in_order
    spaces = [*map(_space, (gemm.rows, gemm.columns, gemm.terms)), _step(gemm.origin)]
    shape = _Product(
        rows=rows,
        columns=columns,
        terms=terms,
        groups=problem.groups,
        splits=splits,
        height=gemm.image[0],
        width=gemm.image[1],
        group=_step(gemm.group),
        result_type=type_code(output),
        result_along_rows=gemm.result_runs_along_rows(),
        by_atomics=by_atomics,
    )
    results, outputs = [shape, Workspace(), output], problem.groups * rows * columns
    tables = tabulate, [shape, Workspace(), *spaces]
    product = multiply, [*results, plain, gathered]
    if by_atomics:
        return [tables, (helpers.over("clear_result", outputs), results), product]
    if splits > 1:
        return [tables, product, (helpers.over("add_splits", outputs), results)]
    return [tables, product]


def _variant(gemm: Gemm, dtype: str, tile: Tile) -> tuple[Path, Mapping[str, object]]:
    """The source and the defines for a tile of this size."""
    if tile.rows == THIN_ROWS:
        return THIN_SOURCE, {"INPUT_TYPE": HIP_TYPES[dtype]}
    return SOURCE, {
        "INPUT_TYPE": HIP_TYPES[dtype],
        "TILE_ROWS": tile.rows,
        "TILE_COLUMNS": tile.columns,
        "PLAIN_ALONG_TERMS": gemm.runs_along_terms("plain"),
        "GATHERED_ALONG_TERMS": gemm.runs_along_terms("gathered"),
    }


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
