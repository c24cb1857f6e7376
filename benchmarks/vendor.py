"""A convolution by the vendor's library, through PyTorch."""

from collections.abc import Callable
from functools import partial
from typing import cast

import torch

from hipclaim.graph.node import Dims, Node
from hipclaim.ops.convolution import Convolution


def vendor_convolution(node: Node, draw: Callable[[Dims], torch.Tensor]) -> Callable[[], object]:
    """The call to time, on tensors from `draw`. It is 2D, with no groups or dilation."""
    op = cast(Convolution, node.op)
    x, w, dy = (draw(tensor.dims) for tensor in op.operands(node))
    geometry = (node.attrs["stride"], node.attrs["pre_padding"], (1, 1), False, (0, 0), 1)
    if op.name == "ConvolutionFwd":
        return partial(torch.ops.aten.convolution, x, w, None, *geometry)
    wanted = (op.name == "ConvolutionBwd", op.name == "ConvolutionWrw", False)
    return partial(torch.ops.aten.convolution_backward, dy, x, w, None, *geometry, wanted)
