"""Shrunken cases on which a real library is wrong. config/TORCH_ENGINE.toml says how."""

from families import Cases
from hipclaim.authoring.ops.attention import attention
from hipclaim.authoring.ops.batchnorm import batchnorm_backward, batchnorm_training
from hipclaim.authoring.ops.convolution import convolution
from hipclaim.authoring.ops.layernorm import layernorm_backward
from hipclaim.authoring.ops.pointwise import pointwise
from hipclaim.authoring.ops.reduction import reduction
from hipclaim.authoring.ops.resample import pooling, pooling_gradient


def cases() -> Cases:
    on_nvidia = (
        ("BatchnormBackward", batchnorm_backward((1, 2, 4, 1)).stored("bf16")),
        ("BatchnormBackward", batchnorm_backward((1, 3, 1, 2)).stored(x="far31dim1")),
        ("Batchnorm", batchnorm_training((1, 8, 2, 2)).stored("fp16 channels_last unaligned")),
        ("Sdpa", attention("Sdpa", (1, 1, 2, 8)).stored("fp16 unaligned")),
    )
    average = pooling("avgincl", (1, 1, 8, 5), (8, 6), pad=3)
    on_the_cpu = (
        ("BatchnormBackward", batchnorm_backward((1, 2, 1, 1)).stored("fp16", dy="spread")),
        ("LayernormBackward", layernorm_backward((1, 1, 3, 1)).stored("bf16")),
        ("Reduction", reduction("mul", (1, 1, 3, 1), (2,)).stored("bf16")),
        ("Pointwise", pointwise("rsqrt", (1, 3, 1, 1)).stored("bf16")),
        ("ResampleBwd", pooling_gradient(average).stored("bf16")),
        ("ConvolutionBwd", convolution("ConvolutionBwd", (1, 1, 16, 20), 3, (7, 6)).stored("fp16")),
    )
    for op, draft in (*on_nvidia, *on_the_cpu):
        yield f"quick/{op}/LibraryFaults", draft
