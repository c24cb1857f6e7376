"""The k best along the last dim, best first. Ties go to the lower index, and NaN is greatest."""

from math import inf, nan
from typing import Any

from hipclaim.graph.node import Dims, require
from hipclaim.ops.user.stock import stock_op


def _rules(x: Dims, k: int) -> None:
    require(1 <= k <= x[-1], "k", f"is {k}, but must be from 1 to {x[-1]}")


@stock_op(
    "Topk",
    outputs=["indices", "values"],
    optional=["values"],
    rules=_rules,
    shapes=lambda x, k: (*x[:-1], k),
    special={"x": (nan, inf, -inf)},
    types={"indices": "int32"},
    features={"largest": lambda largest: largest},
)
def topk(x: Any, *, k: int, largest: bool = True) -> Any:
    import numpy as np

    # NumPy sorts NaN last. To go first it must pass the infinities, which are made finite.
    keys = np.nan_to_num(-x, nan=-np.inf) if largest else x
    indices = np.argsort(keys, -1, kind="stable")[..., :k]
    return indices, np.take_along_axis(x, indices, -1)


OPS = (topk,)
