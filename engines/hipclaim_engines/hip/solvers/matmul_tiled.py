"""Products of 16-bit or fp8 matrices on matrix cores."""

import ctypes
from collections.abc import Iterable, Iterator
from math import prod
from typing import ClassVar, NamedTuple

from hipclaim import Declined, Device, Node, Parameters, Run, Target, Tensor
from hipclaim_engines.hip.block_tile import Tile, tiles_that_fit
from hipclaim_engines.hip.calls import Workspace, run_of
from hipclaim_engines.hip.elements import FLOAT_BYTES, HIP_TYPES, type_code
from hipclaim_engines.hip.launch import Kernels, tiles_in
from hipclaim_engines.hip.matrix_cores import CHUNK_BYTES, OPERAND_TYPES, check_matrix_cores
from hipclaim_engines.hip.solvers import BYTES_PER_SECOND, LAUNCH_SECONDS, MatmulSolver
from hipclaim_engines.hip.solvers.resources import check_launch
from hipclaim_engines.hip.stretched import Stretched

# Depths are in bytes, so that the same shapes serve 16-bit and fp8 operands.
_SHAPE_NAMES = ("rows", "columns", "depth_bytes", "waves_down", "waves_across", "stages")
# These two fit any target, and alone take operands that must be fetched element by element.
_SMALL, _THIN = Tile(64, 64, 64, 2, 2, 3), Tile(16, 64, 128, 1, 4, 3)
# The better of two that pad a problem alike comes first.
_NVIDIA_SHAPES = (
    Tile(128, 256, 128, 2, 4, 3),
    Tile(256, 128, 128, 4, 2, 3),
    Tile(128, 128, 128, 2, 2, 3),
    Tile(128, 128, 64, 2, 2, 3),
    Tile(64, 128, 128, 2, 2, 3),
    Tile(16, 64, 256, 1, 4, 4),
    Tile(16, 32, 512, 1, 2, 4),
)
_AMD_SHAPES = (Tile(128, 128, 64, 2, 4, 3), Tile(64, 128, 128, 2, 4, 2))
_PARTS = (1, 2, 4, 8, 16, 32, 64)
_LEAST_PART_TERMS = 256
_LONGEST_RUN = 8  # `TileSums::kRun` divides it.
_LARGEST_DIM = 2**30  # The kernel counts in ints.

# What estimates assume of a large GPU.
_COMPUTE_UNITS = 128
_MULTIPLY_ADDS_PER_SECOND = 3e14
_CACHED_BYTES_PER_SECOND = 8e12
_FIRST_LOAD_SECONDS = 1e-6
_GATHERING_COST = 4


class _Operand(ctypes.Structure):
    _fields_ = (("batch", Stretched), ("line", ctypes.c_int64), ("term", ctypes.c_int64))


class _Product(ctypes.Structure):
    _fields_ = (
        *((port, _Operand) for port in "abc"),
        *((name, ctypes.c_int32) for name in ("rows", "columns", "terms", "parts", "part_terms")),
        ("part_stride", ctypes.c_int64),
    )


def _has_runs(tensor: Tensor, axis: int, length: int) -> bool:
    """Whether it lies along this axis in whole runs of this length, aligned as a vector is."""
    others = list(zip(tensor.dims, tensor.strides, strict=True))
    size, stride = others.pop(axis)
    return (
        stride == 1
        and size % length == 0
        and tensor.alignment >= min(length * tensor.type.item_bytes, CHUNK_BYTES)
        and all(stride % length == 0 for size, stride in others if size > 1)
    )


class _Fetch(NamedTuple):
    along_terms: bool
    in_chunks: bool

    @classmethod
    def of(cls, tensor: Tensor, line: int, term: int) -> "_Fetch":
        for axis in (term, line):
            if _has_runs(tensor, axis, CHUNK_BYTES // tensor.type.item_bytes):
                return cls(axis == term, in_chunks=True)
        is_closer = tensor.dims[line] == 1 or tensor.strides[term] <= tensor.strides[line]
        return cls(is_closer, in_chunks=False)


class _Problem:
    def __init__(self, node: Node) -> None:
        self.a, self.b, self.c = (node.ports[port] for port in "abc")
        *self.batch_dims, self.rows, self.columns = self.c.dims
        self.terms, self.item_bytes = self.a.dims[-1], self.a.type.item_bytes
        self.fetches = _Fetch.of(self.a, -2, -1), _Fetch.of(self.b, -1, -2)
        # Without a transposing load, one of fp8 would need too many registers in a large tile.
        self.is_direct = all(
            fetch.in_chunks and (fetch.along_terms or self.item_bytes > 1) for fetch in self.fetches
        )

    def tiles(self, shape: Tile) -> int:
        in_one = tiles_in(self.rows, shape.rows) * tiles_in(self.columns, shape.columns)
        return prod(self.batch_dims) * in_one

    def choices(self, shapes: Iterable[Tile]) -> Iterator[tuple[Tile, int]]:
        """Shapes that are not mostly padding, and how many parts to cut the sums into."""
        for shape in (*(shapes if self.is_direct else ()), _SMALL, _THIN):
            if shape is not _THIN and shape.rows >= 2 * self.rows + _THIN.rows:
                continue
            yield shape, 1
            for parts in _PARTS[1:]:
                has_room = self.tiles(shape) * parts <= 4 * _COMPUTE_UNITS
                if has_room and self.terms >= parts * _LEAST_PART_TERMS:
                    yield shape, parts

    def seconds(self, choice: tuple[Tile, int]) -> float:
        """Each compute unit takes its blocks in turn, and both multiplies and loads."""
        shape, parts = choice
        rounds = tiles_in(self.tiles(shape) * parts, _COMPUTE_UNITS)
        loaded = (shape.rows + shape.columns) * self.item_bytes
        per_term = shape.rows * shape.columns / _MULTIPLY_ADDS_PER_SECOND
        per_term += loaded * (1 if self.is_direct else _GATHERING_COST) / _CACHED_BYTES_PER_SECOND
        work = rounds * _COMPUTE_UNITS * per_term * max(self.terms / parts, shape.depth)
        memory = (self.a.size + self.b.size) * self.item_bytes / BYTES_PER_SECOND
        adding = LAUNCH_SECONDS / 2 + 2 * self.parts_bytes(parts) / BYTES_PER_SECOND
        return LAUNCH_SECONDS + _FIRST_LOAD_SECONDS + max(work, memory) + adding * (parts > 1)

    def parts_bytes(self, parts: int) -> int:
        return parts * self.c.size * FLOAT_BYTES if parts > 1 else 0

    def operand(self, tensor: Tensor, line: int = -2, term: int = -1) -> _Operand:
        runs = [whole // own for whole, own in zip(self.batch_dims, tensor.dims, strict=False)]
        batch = Stretched.over(self.batch_dims, tensor.strides[:-2], runs)
        return _Operand(batch, tensor.strides[line], tensor.strides[term])

    def packed_output(self) -> _Operand:
        batch = Stretched.over([prod(self.batch_dims)], [self.rows * self.columns])
        return _Operand(batch, self.columns, 1)

    def product(self, c: _Operand, parts: int, depth: int) -> _Product:
        part_terms = tiles_in(self.terms, parts * depth) * depth
        a, b = self.operand(self.a), self.operand(self.b, line=-1, term=-2)
        sizes = self.rows, self.columns, self.terms
        return _Product(a, b, c, *sizes, parts, part_terms, self.c.size)


def _shapes(target: Target) -> list[Tile]:
    return tiles_that_fit(target, _NVIDIA_SHAPES, _AMD_SHAPES, Tile.staged)


def _parameters(choice: tuple[Tile, int]) -> Parameters:
    return {**dict(zip(_SHAPE_NAMES, choice[0], strict=True)), "parts": choice[1]}


def _listed(values: Iterable[int]) -> str:
    return ",".join(str(int(value)) for value in values)


class MatmulTiled(MatmulSolver):
    name, id = "matmul_tiled", 11
    dynamic = False
    operand_bits: ClassVar[int] = 16

    def check_problem(self, node: Node, target: Target) -> None:
        a, b = node.ports["a"], node.ports["b"]
        if a.type.bits != self.operand_bits or not a.type.is_float:
            raise Declined(f"operands that are not {self.operand_bits}-bit floats")
        if node.ports["c"].dtype not in HIP_TYPES:
            raise Declined("an fp8 output")
        check_matrix_cores(target, a.dtype, b.dtype)
        problem = _Problem(node)
        if max(problem.rows, problem.columns, problem.terms) > _LARGEST_DIM:
            raise Declined("a dim of more than 2^30")
        for shape in (_SMALL, _THIN):
            check_launch(target, 2 * problem.tiles(shape), shape.threads(target), shape.staged())

    def seconds(self, node: Node) -> float:
        problem = _Problem(node)
        return min(map(problem.seconds, problem.choices(_AMD_SHAPES)))

    def default(self, node: Node, target: Target) -> Parameters:
        problem = _Problem(node)
        return _parameters(min(problem.choices(_shapes(target)), key=problem.seconds))

    def candidates(self, node: Node, target: Target) -> Iterable[Parameters]:
        problem = _Problem(node)
        choices = list(problem.choices(_shapes(target)))
        longest = 2 * min(map(problem.seconds, choices))
        return [_parameters(choice) for choice in choices if problem.seconds(choice) <= longest]

    def workspace(self, node: Node, parameters: Parameters) -> int:
        return _Problem(node).parts_bytes(parameters["parts"])

    def launcher(self, node: Node, device: Device, parameters: Parameters) -> Run:
        p, parts = _Problem(node), parameters["parts"]
        shape = Tile(*(parameters[name] for name in _SHAPE_NAMES))
        depth = shape.depth // p.item_bytes
        in_runs = p.columns % _LONGEST_RUN == 0 if parts > 1 else _has_runs(p.c, -1, _LONGEST_RUN)
        defines = {
            "A_TYPE": OPERAND_TYPES[p.a.dtype],
            "B_TYPE": OPERAND_TYPES[p.b.dtype],
            "OUT_TYPE": "float" if parts > 1 else HIP_TYPES[p.c.dtype],
            "A_FETCH": _listed(p.fetches[0]),
            "B_FETCH": _listed(p.fetches[1]),
            "SHAPE": _listed(shape._replace(depth=depth)),
            "ALIGNED_RUNS": str(int(in_runs)),
        }
        kernels, grid = Kernels(device, __file__, **defines), (p.tiles(shape) * parts,)
        threads = shape.threads(device.target)
        multiply = kernels.in_grid("multiply_tiles", grid, threads, shape.staged())
        whole = p.product(p.operand(p.c), parts, depth)
        if parts == 1:
            return run_of((multiply, [whole, p.a, p.b, p.c]))
        c_type = ctypes.c_int32(type_code(p.c))
        return run_of(
            (multiply, [p.product(p.packed_output(), parts, depth), p.a, p.b, Workspace()]),
            (kernels.over("add_parts", p.c.size), [whole, Workspace(), p.c, c_type]),
        )


class MatmulTiledFp8(MatmulTiled):
    name, id = "matmul_tiled_fp8", 12
    operand_bits = 8


SOLVERS = (MatmulTiled(), MatmulTiledFp8())
