"""The geometry of a window that slides over spatial dims: convolution's and pooling's."""

from collections.abc import Iterator, Mapping
from typing import Any

from hipclaim.graph.node import Catalogue, Dims
from hipclaim.util.errors import FieldError

WINDOW_OPTIONS: Catalogue = {
    "padding": ("none", "symmetric", "asymmetric"),
    "stride": ("unit", "strided"),
}


def check_lists(attrs: Mapping[str, Any], rank: int, positive: tuple[str, ...]) -> None:
    for name in ("pre_padding", "post_padding", *positive):
        values, least = attrs[name], int(name in positive)
        if len(values) != rank:
            raise FieldError(name, f"needs {rank} values, not {list(values)}")
        if min(values) < least:
            raise FieldError(name, f"must be at least {least}, not {list(values)}")


def window_positions(sizes: Dims, window: Dims, attrs: Mapping[str, Any]) -> Dims:
    """How many times the window fits along each spatial dim."""
    dilation = attrs.get("dilation") or (1,) * len(sizes)
    positions = []
    for axis, (size, width) in enumerate(zip(sizes, window, strict=True)):
        padded = size + attrs["pre_padding"][axis] + attrs["post_padding"][axis]
        reach = dilation[axis] * (width - 1) + 1
        if reach > padded:
            raise FieldError("window", f"reaches over {reach}, but the input has {padded}")
        positions.append((padded - reach) // attrs["stride"][axis] + 1)
    return tuple(positions)


def window_options(attrs: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    pre, post = attrs["pre_padding"], attrs["post_padding"]
    yield "padding", "asymmetric" if pre != post else "symmetric" if any(pre) else "none"
    yield "stride", "strided" if max(attrs["stride"]) > 1 else "unit"
