"""The sizes of a trial. The main tensor of each op has about `rows` times `cols` elements."""

from collections.abc import Mapping
from math import isqrt

SIZES = {"short": (5, 3), "medium": (37, 1031), "large": (24_391, 4099)}


def dims_at(size: str, inputs: Mapping[str, str]) -> dict[str, tuple[int, ...]]:
    rows, cols = SIZES[size]
    named = {
        "rows": rows,
        "cols": cols,
        "few": rows // 2,
        "half": cols // 2,
        "eighth": max(1, cols // 8),
        "heads": max(1, cols // 64),
        "side": isqrt(rows * cols),
    }
    return {
        port: tuple(named.get(dim) or int(dim) for dim in dims.split())
        for port, dims in inputs.items()
    }
