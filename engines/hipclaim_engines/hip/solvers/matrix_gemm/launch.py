"""The launches of a convolution: copies of its operands, the product, and the adding of splits."""

import ctypes
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hipclaim import Device, Run
from hipclaim_engines.hip.block_tile import Tile
from hipclaim_engines.hip.calls import Call, Workspace, run_of
from hipclaim_engines.hip.elements import type_code
from hipclaim_engines.hip.launch import Kernels, tiles_in
from hipclaim_engines.hip.matrix_cores import OPERAND_TYPES
from hipclaim_engines.hip.solvers.implicit_gemm.spaces import gemms_over, planes_of
from hipclaim_engines.hip.solvers.matrix_gemm.layout import Layout, shared_bytes
from hipclaim_engines.hip.solvers.matrix_gemm.packing import AROUND_SOURCE
from hipclaim_engines.hip.solvers.matrix_gemm.walks import Divisor, Product

SOURCE = Path(__file__).with_name("product.hip")

_ADDING_THREADS, _QUAD = 128, 4  # `kAddingThreads` and `kQuad`
_PHASES_AT_ONCE = 4
_MOST_SHARERS, _SPLITS_FOR_A_SHARER = 16, 8

_Phases = Product * _PHASES_AT_ONCE


def launcher(layout: Layout, tile: Tile, splits: int, device: Device) -> Run:
    products = _products(layout, tile, splits)
    rounds = [products[at:][:_PHASES_AT_ONCE] for at in range(0, len(products), _PHASES_AT_ONCE)]
    operands = layout.a, layout.b
    sizes = (*(each.copy_bytes for each in operands), layout.sums_bytes(splits))
    *copies, sums = Workspace.parts(sizes)
    pairs = list(zip(operands, copies, strict=True))
    calls = [operand.copying(device, copy) for operand, copy in pairs if not operand.in_chunks]
    read = (operand.tensor if operand.in_chunks else copy for operand, copy in pairs)
    buffers = [*read, layout.c.tensor, sums if sizes[-1] else None]
    calls += [_multiplying(layout, phases, tile, device, buffers) for phases in rounds]
    calls += [_adding(layout, phases, device, sums) for phases in rounds if sizes[-1]]
    return run_of(*calls)


def _products(layout: Layout, tile: Tile, splits: int) -> list[Product]:
    """The longest first."""
    x, w, y = (each.tensor if each is layout.c else each.as_read() for each in layout.tensors)
    problem = replace(layout.problem, x=x, w=w, y=y)
    planes = (
        own if each is layout.c else each.planes(own)
        for each, own in zip(layout.tensors, planes_of(problem), strict=True)
    )
    products, sums = [], 0
    for gemm in gemms_over(problem, *planes):
        p = Product.of(gemm, for_weights=problem.direction == "weight_gradient")
        rows, columns = p.c.rows.count, p.c.columns.count
        p.c.in_chunks = layout.c.in_chunks
        p.row_tiles = Divisor.of(tiles_in(rows, tile.rows))
        p.column_tiles = Divisor.of(tiles_in(columns, tile.columns))
        p.groups = Divisor.of(layout.groups)
        steps = max(1, tiles_in(p.a.terms.count, tile.depth))
        p.split_steps = tiles_in(steps, splits)
        p.splits, p.sums = tiles_in(steps, p.split_steps), sums
        sums += p.splits * layout.groups * rows * columns
        products.append(p)
    return sorted(products, key=lambda p: -p.a.terms.count)


def _multiplying(
    layout: Layout,
    phases: Sequence[Product],
    tile: Tile,
    device: Device,
    buffers: Sequence[object],
) -> Call:
    direction = layout.problem.direction
    defines = {
        "INPUT_TYPE": OPERAND_TYPES[layout.a.tensor.dtype],
        "SHAPE": ",".join(map(str, tile)),
        "DIRECTION": direction,
    }
    blocks = layout.groups * max(
        p.row_tiles.value * p.column_tiles.value * p.splits for p in phases
    )
    grid, threads = (blocks, len(phases)), tile.threads(device.target)
    shared = shared_bytes(tile, max(p.split_steps for p in phases))
    first = _Phases(*phases) if direction == "data_gradient" else phases[0]
    multiply = Kernels(device, SOURCE, **defines).in_grid("convolve_tiles", grid, threads, shared)
    return multiply, [first, *buffers]


def _adding(layout: Layout, phases: Sequence[Product], device: Device, sums: Workspace) -> Call:
    sharers = min(2 ** (phases[0].splits // _SPLITS_FOR_A_SHARER).bit_length(), _MOST_SHARERS)
    quads = layout.groups * max(p.c.rows.count * p.c.columns.count for p in phases) // _QUAD
    grid = (tiles_in(quads * sharers, _ADDING_THREADS), len(phases))
    add = Kernels(device, AROUND_SOURCE).in_grid("add_splits", grid, _ADDING_THREADS)
    c = layout.c.tensor
    return add, [_Phases(*phases), sums, c, ctypes.c_int32(type_code(c)), ctypes.c_int32(sharers)]
