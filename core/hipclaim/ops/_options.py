"""The options that most ops share: types, layouts and strides."""

from collections.abc import Iterator, Sequence

from hipclaim.graph.node import Catalogue
from hipclaim.graph.tensor import Tensor, channels_first, channels_last

FLOATS = ("fp32", "fp16", "bf16")
STRIDES: Catalogue = {"strides": ("packed", "padded", "past_2^31")}
MEMORY: Catalogue = {"layout": ("channels_first", "channels_last", "mixed"), **STRIDES}
LAYOUT_NAMES = {  # By rank.
    "channels_first": {3: "NCW", 4: "NCHW", 5: "NCDHW"},
    "channels_last": {3: "NWC", 4: "NHWC", 5: "NDHWC"},
}


def type_option(tensor: Tensor, catalogued: Sequence[str]) -> Iterator[tuple[str, str]]:
    if tensor.type.label in catalogued:
        yield "dtype", tensor.type.label


def stride_options(tensors: Sequence[Tensor]) -> Iterator[tuple[str, str]]:
    packed, far = True, False
    for tensor in tensors:
        if not tensor.virtual:
            packed = packed and tensor.packed
            far = far or (tensor.size if packed else tensor.span) > 2**31
    yield "strides", "packed" if packed else "padded"
    if far:
        yield "strides", "past_2^31"


def memory_options(tensors: Sequence[Tensor]) -> Iterator[tuple[str, str]]:
    yield "layout", layout_of(tensors)
    yield from stride_options(tensors)


def layout_of(tensors: Sequence[Tensor]) -> str:
    for name, order in (("channels_first", channels_first), ("channels_last", channels_last)):
        for tensor in tensors:
            if not tensor.has_order(order(len(tensor.dims))):
                break
        else:
            return name
    return "mixed"
