"""Picking slices along one axis, as an embedding does."""

from typing import Any

from hipclaim.graph.node import Dims, require
from hipclaim.ops.user.stock import stock_op


def _rules(x: Dims, axis: int) -> None:
    require(0 <= axis < len(x), "axis", f"is {axis}, but must be from 0 to {len(x) - 1}")


@stock_op(
    "Gather",
    rules=_rules,
    shapes=lambda x, indices, axis: (*x[:axis], *indices, *x[axis + 1 :]),
    domains={"indices": lambda x, axis: (0, x[axis] - 1)},
    types={"indices": "int32"},
    features={"inner_axis": lambda axis: axis > 0},
)
def gather(x: Any, indices: Any, *, axis: int = 0) -> Any:
    if indices.min() < 0:  # NumPy would count from the end.
        raise IndexError(f"the index {indices.min()} is negative")
    return x.take(indices, axis)


OPS = (gather,)
