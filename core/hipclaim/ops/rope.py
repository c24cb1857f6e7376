"""Rotary position embedding, which pairs each element with the one half a segment further on."""

from typing import Any

from hipclaim.graph.node import Dims, require
from hipclaim.ops.user.stock import stock_op


def _rules(x: Dims, freqs: Dims, rope_dim: int, rope_offset_ext: int | None) -> None:
    require(len(x) >= 2, "x", "needs 2 or more dims")
    width = rope_dim or x[-1]
    cause = f"{width} elements would rotate, but that must be even, and from 2 to {x[-1]}"
    require(0 < width <= x[-1] and width % 2 == 0, "rope_dim", cause)
    spare = x[-1] - width
    require(0 <= (rope_offset_ext or 0) <= spare, "rope_offset_ext", f"must be from 0 to {spare}")
    fits = len(freqs) == len(x) and all(f in (1, n) for f, n in zip(freqs[:-1], x, strict=False))
    cause = f"dims are {list(freqs)}, but must be {[*x[:-1], width]}, or 1 in any but the last"
    require(fits and freqs[-1] == width, "freqs", cause)


@stock_op(
    "Rope",
    rules=_rules,
    shapes=lambda x: x,
    types={"freqs": "float"},
    usual={"freqs": (0, 4096)},
    features={
        "partial": lambda x, freqs: freqs[-1] < x[-1],
        "scaled": lambda output_scale: output_scale != 1,
    },
)
def rope(
    x: Any,
    freqs: Any,
    *,
    output_scale: float = 1.0,
    rope_dim: int = 0,
    rope_offset_ext: int | None = None,
) -> Any:
    import numpy as np

    width = rope_dim or x.shape[-1]
    start = x.shape[-1] - width if rope_offset_ext is None else rope_offset_ext
    before, a, b, after = np.split(x, [start, start + width // 2, start + width], -1)
    turned = np.concatenate([a, b], -1) * np.cos(freqs) + np.concatenate([-b, a], -1) * np.sin(
        freqs
    )
    return output_scale * np.concatenate([before, turned, after], -1)


OPS = (rope,)
