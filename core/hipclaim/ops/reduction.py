"""Reduction, along each dim where the output has size 1 and the input does not."""

from collections.abc import Iterator
from typing import ClassVar, Literal, get_args

import msgspec

from hipclaim.graph.node import Catalogue, Dims, Node, Op, require, require_dims
from hipclaim.ops._options import FLOATS, MEMORY, memory_options, type_option

Mode = Literal["add", "mul", "min", "max", "amax", "avg", "norm1", "norm2", "mul_no_zeros"]
MODES: tuple[Mode, ...] = get_args(Mode)


def reduced_axes(node: Node) -> Dims:
    pairs = zip(node.ports["in"].dims, node.ports["out"].dims, strict=True)
    return tuple(axis for axis, (before, after) in enumerate(pairs) if before != after)


class Reduction(Op):
    class Attributes(msgspec.Struct):
        mode: Mode | Literal["not_set"]
        is_deterministic: bool | None = None

    name = group = "Reduction"
    inputs, outputs = ("in",), ("out",)
    ports_are_nested = False
    catalogue: ClassVar[Catalogue] = {
        "dtype": FLOATS,
        **MEMORY,
        "mode": MODES,
        "axes": ("one", "several", "all"),
    }

    def check(self, node: Node) -> None:
        dims, out = node.ports["in"].dims, node.ports["out"]
        require(len(out.dims) == len(dims), "out", f"needs {len(dims)} dims, not {list(out.dims)}")
        pairs = zip(dims, out.dims, strict=True)
        require_dims("out", out, tuple(1 if after == 1 else before for before, after in pairs))
        require(out.dims != dims, "out", f"has in's dims, {list(dims)}, so nothing is reduced")

    def options(self, node: Node) -> Iterator[tuple[str, str]]:
        yield from type_option(node.ports["in"], FLOATS)
        yield from memory_options(tuple(node.ports.values()))
        if node.attrs["mode"] != "not_set":
            yield "mode", node.attrs["mode"]
        some = "one" if len(reduced_axes(node)) == 1 else "several"
        yield "axes", "all" if node.ports["out"].size == 1 else some


OPS = (Reduction(),)
