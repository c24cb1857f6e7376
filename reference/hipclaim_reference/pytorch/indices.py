"""Checking indices before PyTorch does. On a GPU, its own check leaves the device unusable."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

_ALONG_AN_AXIS = (
    *("gather", "scatter", "scatter_add", "scatter_reduce"),
    *("index_select", "index_add", "index_copy", "index_fill", "index_reduce"),
)
_BY_A_LIST = ("index", "_unsafe_index", "index_put", "_unsafe_index_put")
_FROM_THE_END = (*_BY_A_LIST, "index_fill", "take")
MASK_TYPES = (torch.bool, torch.uint8)


def require_in_range(name: str, args: Any) -> None:
    for indices, size in _indices(name, args):
        if indices.numel():
            lowest = -size if name in _FROM_THE_END else 0
            for end in torch.stack(indices.aminmax()).tolist():
                if not lowest <= end < size:
                    advice = "give each input that is an index a domain"
                    raise IndexError(f"{name}: {end} is outside an axis of {size}; {advice}")


def _indices(name: str, args: Any) -> Iterator[tuple[Tensor, int]]:
    """Each with the size of the axis that it indexes."""
    if name in _ALONG_AN_AXIS:
        yield args[2], args[0].size(args[1]) if args[0].ndim else 1
    elif name in _BY_A_LIST:
        axis = 0
        for indices in args[1]:
            is_mask = indices is not None and indices.dtype in MASK_TYPES
            if indices is not None and not is_mask:
                yield indices, args[0].size(axis)
            axis += indices.ndim if is_mask else 1
    elif name in ("embedding", "take"):
        yield args[1], args[0].numel() if name == "take" else args[0].size(0)
    elif name == "masked_scatter":
        yield args[1].expand_as(args[0]).sum(), args[2].numel() + 1
    elif name == "repeat_interleave":
        yield args[0], 2**62
    elif name == "_assert_async" and not args[0].item():
        raise AssertionError(*args[1:])
