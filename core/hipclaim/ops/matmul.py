"""Batched products of matrices. A transpose is only a matter of strides."""

from collections.abc import Iterator
from typing import ClassVar

from hipclaim.graph.node import Catalogue, Dims, Node, Op, require, require_dims
from hipclaim.graph.tensor import Tensor
from hipclaim.ops._options import FLOATS, STRIDES, stride_options, type_option


def product_dims(a: Dims, b: Dims) -> Dims:
    return (*map(max, a[:-2], b[:-2]), a[-2], b[-1])


def _is_transposed(tensor: Tensor) -> bool:
    rank = len(tensor.dims)
    return not tensor.has_order((rank - 2, rank - 1))


class Matmul(Op):
    """Along a batch dim, each entry of the smaller operand serves a run of the output's."""

    name = group = "Matmul"
    inputs, outputs = ("a", "b"), ("c",)
    catalogue: ClassVar[Catalogue] = {
        "dtype": (*FLOATS, "int8"),
        **STRIDES,
        "transposed": ("none", "a", "b", "c"),
        "batch": ("none", "equal", "broadcast", "repeated"),
    }

    def check(self, node: Node) -> None:
        a, b = node.ports["a"].dims, node.ports["b"].dims
        require(len(a) >= 2, "a", f"needs rows and columns, not {list(a)}")
        require(len(b) == len(a), "b", f"needs {len(a)} dims, not {list(b)}")
        require_dims("b", node.ports["b"], (*b[:-2], a[-1], b[-1]))
        for axis, pair in enumerate(zip(a[:-2], b[:-2], strict=True)):
            cause = f"in batch dim {axis}, neither of a's {pair[0]} and {pair[1]} divides the other"
            require(max(pair) % min(pair) == 0, "b", cause)
        require_dims("c", node.ports["c"], product_dims(a, b))

    def options(self, node: Node) -> Iterator[tuple[str, str]]:
        a, b = node.ports["a"], node.ports["b"]
        yield from type_option(a, self.catalogue["dtype"])
        yield from stride_options(tuple(node.ports.values()))
        transposed = [port for port, tensor in node.ports.items() if _is_transposed(tensor)]
        yield from (("transposed", port) for port in sorted(transposed) or ["none"])
        batches = {
            "equal" if left == right else "broadcast" if 1 in (left, right) else "repeated"
            for left, right in zip(a.dims[:-2], b.dims[:-2], strict=True)
            if max(left, right) > 1
        }
        yield from (("batch", kind) for kind in sorted(batches) or ["none"])

    def work(self, node: Node) -> int:
        return node.ports["c"].size * node.ports["a"].dims[-1]


OPS = (Matmul(),)
