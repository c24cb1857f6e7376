"""Each block of x, divided by a scale that brings it into the range of y's type."""

from typing import Any

from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.graph.node import Dims, require
from hipclaim.ops.user.stock import Written, stock_op

_USUAL_TYPES = {"y": "fp8_e4m3", "scale": "fp8_e8m0"}


def _shapes(
    x: Dims, block_size: int | None, axis: int | None, written: Written = None
) -> dict[str, Dims]:
    size, axis = block_size or 0, len(x) - 1 if axis is None else axis
    require(size > 0, "block_size", f"must be 1 or more, not {block_size}")
    require(0 <= axis < len(x), "axis", f"must be from 0 to {len(x) - 1}, not {axis}")
    require(not written or written["scale"].type.is_float, "scale", "must be floating-point")
    return {"y": x, "scale": (*x[:axis], -(-x[axis] // size), *x[axis + 1 :])}


@stock_op(
    "BlockScaleQuantize", outputs=["y", "scale"], rules=_shapes, shapes=_shapes, types=_USUAL_TYPES
)
def block_scale_quantize(
    x: Any,
    *,
    block_size: int,
    axis: int | None = None,
    transpose: bool = False,
    written: Written = None,
) -> Any:
    import numpy as np

    from hipclaim.graph.arrays import numpy_type

    y_type, scale_type = (
        written[port].type if written else DATA_TYPES[usual] for port, usual in _USUAL_TYPES.items()
    )
    axis = -1 if axis is None else axis
    places = np.arange(x.shape[axis])
    least = np.maximum.reduceat(abs(x), places[::block_size], axis) / y_type.largest
    # Rounded up, to a whole number of its type's last places.
    last_place = np.frexp(np.maximum(least, scale_type.smallest_normal))[1] - scale_type.precision
    scale = np.ldexp(np.ceil(np.ldexp(least, -last_place)), last_place)
    scale = np.clip(scale, scale_type.lowest, scale_type.largest)
    divisor = np.where(scale == 0, np.inf, scale).take(places // block_size, axis)
    y = np.clip(x / divisor, y_type.lowest, y_type.largest)
    return y.astype(numpy_type(y_type.name)) if y_type.is_float else np.rint(y), scale


OPS = (block_scale_quantize,)
