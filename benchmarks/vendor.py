"""Convolution, matmul and attention by the vendor's libraries, through PyTorch."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import cast

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from hipclaim.graph.node import Node
from hipclaim.graph.tensor import Tensor
from hipclaim.ops.convolution import Convolution

Call = Callable[[], object]

_TYPES = {"float": torch.float32, "half": torch.float16, "bfloat16": torch.bfloat16}
_FUSED = (SDPBackend.FLASH_ATTENTION, SDPBackend.CUDNN_ATTENTION, SDPBackend.EFFICIENT_ATTENTION)


def vendor_calls(node: Node, place: str = "cuda") -> dict[str, Call]:
    """Each way to compute a plain node, by name, on tensors like the node's. Each has run once."""

    def like(tensor: Tensor) -> torch.Tensor:
        dtype = _TYPES[tensor.dtype]
        empty = torch.empty_strided(tensor.dims, tensor.strides, dtype=dtype, device=place)
        return empty.uniform_(-1, 1)

    if node.type == "SdpaAttributes":
        q, k, v = (like(node.ports[port]) for port in "qkv")
        return _attentions(q, k, v, node.attrs["causal_mask"])
    call: Call
    if node.type == "MatmulAttributes":
        name, call = "BLAS", partial(torch.matmul, like(node.ports["a"]), like(node.ports["b"]))
    else:
        name, call = "DNN", vendor_convolution(node, like)
    call()
    return {name: call}


def vendor_convolution(node: Node, like: Callable[[Tensor], torch.Tensor]) -> Call:
    """The call to time, on tensors from `like`. It is 2D, with no groups or dilation."""
    op = cast(Convolution, node.op)
    name, (x, w, dy) = op.name, map(like, op.operands(node))
    geometry = (node.attrs["stride"], node.attrs["pre_padding"], (1, 1), False, (0, 0), 1)
    if name == "ConvolutionFwd":
        return partial(torch.ops.aten.convolution, x, w, None, *geometry)
    wanted = (name == "ConvolutionBwd", name == "ConvolutionWrw", False)
    return partial(torch.ops.aten.convolution_backward, dy, x, w, None, *geometry, wanted)


def _attentions(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, causal: bool) -> dict[str, Call]:
    def attend(back_end: SDPBackend) -> object:
        with sdpa_kernel(back_end):
            return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=causal)

    calls: dict[str, Call] = {}
    for back_end in _FUSED:
        # One that does not take the problem warns, and raises.
        with suppress(RuntimeError), warnings.catch_warnings(action="ignore"):
            attend(back_end)
            calls[back_end.name] = partial(attend, back_end)
    return calls
