"""More tiles than a persistent kernel has blocks, so that its loop turns.

Such a kernel has a block or a few for each compute unit, of which an MI300X has 304. A tiny problem
takes a tile of any size, so a batch of them is a cheap way to many tiles.
"""

from families import Cases
from hipclaim.authoring.ops.attention import attention
from hipclaim.authoring.ops.convolution import convolution
from hipclaim.authoring.ops.matmul import matmul


def cases() -> Cases:
    yield "quick/Matmul/ManyTiles", matmul((1223, 9, 2), (1223, 2, 9)).stored("fp16")
    groups = convolution("ConvolutionFwd", (1, 622, 2, 3), 622, (1, 2), groups=311)
    yield "quick/ConvolutionFwd/ManyTiles", groups.stored("fp16 channels_last")
    yield "quick/Sdpa/ManyTiles", attention("Sdpa", q=(13, 24, 2, 64), keys=3).stored("fp16")
