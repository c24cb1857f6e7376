"""How a tensor is held in memory: its type, layout, strides and alignment."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from hipclaim.graph.dtypes import ALIASES, DATA_TYPES
from hipclaim.graph.node import Dims
from hipclaim.graph.tensor import Tensor, channels_first, channels_last, strides_for
from hipclaim.util.errors import HipclaimError
from hipclaim.util.spelling import did_you_mean


def _transposed(rank: int) -> Dims:
    """Column-major matrices."""
    order = channels_first(rank)
    return order[:-2] + order[-2:][::-1]


def _bshd(rank: int) -> Dims:
    """Attention's heads side by side, within each position of the sequence."""
    return (0, 2, 1, 3) if rank == 4 else channels_first(rank)


LAYOUTS: dict[str, Callable[[int], Dims]] = {
    "channels_first": channels_first,
    "channels_last": channels_last,
    "transposed": _transposed,
    "bshd": _bshd,
}
STRIDE_PATTERNS = (
    "packed",
    "padded",  # A gap after each row, plane and image.
    "spread",  # A gap after each element.
    "oddunit",  # Packed, with meaningless strides on the dims of size 1.
)
# One dim, the first unless named, has a stride past 2^23 or 2^24, or offsets past 2^31 or 2^32.
_FAR = re.compile(r"far(23|24|31|32)(?:dim(\d))?")
_FAR_EXCESS = 1040
ELEMENT_ALIGNED = "unaligned"


@dataclass(frozen=True)
class Storage:
    dtype: str = "float"
    layout: str = "channels_first"
    strides: str = "packed"
    element_aligned: bool = False

    def changed(self, words: str) -> "Storage":
        """This storage, but for what the words say: `"fp16 channels_last padded unaligned"`."""
        storage = self
        for word in words.split():
            if (dtype := ALIASES.get(word, word)) in DATA_TYPES:
                storage = replace(storage, dtype=dtype)
            elif word in LAYOUTS:
                storage = replace(storage, layout=word)
            elif word in STRIDE_PATTERNS or _FAR.fullmatch(word):
                storage = replace(storage, strides=word)
            elif word == ELEMENT_ALIGNED:
                storage = replace(storage, element_aligned=True)
            else:
                meant = did_you_mean(word, [*ALIASES, *LAYOUTS, *STRIDE_PATTERNS, ELEMENT_ALIGNED])
                raise HipclaimError(f"{word!r} is no type, layout or stride pattern{meant}")
        return storage

    def tensor(self, uid: int, name: str, dims: Dims) -> Tensor:
        strides = _strides(dims, LAYOUTS[self.layout](len(dims)), self.strides)
        if self.element_aligned:
            alignment = DATA_TYPES[self.dtype].item_bytes
            return Tensor(uid, name, dims, strides, self.dtype, alignment=alignment)
        return Tensor(uid, name, dims, strides, self.dtype)

    def id_words(self, rank: int) -> tuple[str, str, str, str]:
        """The type, layout, strides and alignment, as a case's id spells them."""
        spatial = "dhw"[5 - rank :] if 3 <= rank <= 5 else ""
        layout = f"nc{spatial}" if self.layout == "channels_first" else f"n{spatial}c"
        alignment = ELEMENT_ALIGNED if self.element_aligned else "aligned"
        return (
            DATA_TYPES[self.dtype].label,
            layout if spatial and self.layout.startswith("channels") else self.layout,
            self.strides,
            alignment,
        )


def layout_like(dims: Sequence[int], strides: Sequence[int]) -> str:
    """The layout whose packed strides these are, else one with their order, else the default."""
    tensor = Tensor(0, "", tuple(dims), tuple(strides), "float")
    orders = {name: order(len(dims)) for name, order in LAYOUTS.items()}
    exact = (name for name, order in orders.items() if strides_for(dims, order) == tensor.strides)
    alike = (name for name, order in orders.items() if tensor.has_order(order))
    return next(chain(exact, alike), "channels_first")


def _strides(dims: Dims, order: Dims, pattern: str) -> Dims:
    if far := _FAR.fullmatch(pattern):
        return _far_strides(dims, order, bits=int(far[1]), axis=int(far[2] or 0))
    if pattern == "padded":
        return _padded_strides(dims, order)
    packed = strides_for(dims, order)
    if pattern == "spread":
        return tuple(2 * stride for stride in packed)
    if pattern == "oddunit":
        return tuple(s if dims[axis] > 1 else 1009 + 6 * axis for axis, s in enumerate(packed))
    return packed


def _padded_strides(dims: Dims, order: Dims) -> Dims:
    strides, step = [0] * len(dims), 1
    for level, axis in enumerate(reversed(order)):
        strides[axis] = step
        step = step * dims[axis] + 3 + 2 * level
    return tuple(strides)


def _far_strides(dims: Dims, order: Dims, bits: int, axis: int) -> Dims:
    """The other dims stay packed, so that the elements lie on a few pages."""
    least = {31: 3, 32: 4}.get(bits, 2)
    if axis >= len(dims) or dims[axis] < least:
        raise HipclaimError(
            f"far{bits} needs a size of {least} or more in dim {axis} of {list(dims)}"
        )
    strides = list(strides_for(dims, [axis, *(other for other in order if other != axis)]))
    reach = 2**bits // (dims[axis] - 1) if bits > 24 else 2**bits
    strides[axis] = max(strides[axis], reach + _FAR_EXCESS)
    return tuple(strides)
