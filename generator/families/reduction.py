"""Reductions."""

from collections.abc import Iterator
from itertools import cycle

from families import FLOATS, Cases, into, tiny
from hipclaim.authoring.ops.reduction import reduction
from hipclaim.authoring.problem import Draft
from hipclaim.ops.reduction import MODES

UNEVEN = (3, 5, 7, 11)


def cases() -> Cases:
    yield from into("quick/Reduction/Plain", plain())
    yield from into("quick/Reduction/Variants", variants())
    yield from into("quick/Reduction/Memory", memory())
    yield from into("quick/Reduction/FarOffsets", far_offsets())
    yield from into("quick/Reduction/Invalid", invalid())
    yield from into("quick/Reduction/Unsupported", unsupported())
    yield from into("standard/Reduction/Models", models())


def plain() -> Iterator[Draft]:
    for mode in MODES:
        # Rows longer than a wavefront, than a block, and than 16 bits can count.
        yield reduction(mode, UNEVEN, (2, 3)).stored()
        yield reduction(mode, (5, 4099), (1,)).stored("fp16")
        yield reduction(mode, (3, 5, 9, 11), (0, 2, 3)).stored("bf16")
    for mode, dtype in (("add", "fp32"), ("add", "bf16"), ("max", "fp32"), ("avg", "fp16")):
        yield reduction(mode, (3, 7, 37, 41), (0, 1, 2, 3)).stored(dtype)
    yield reduction("add", (5, 4099), (1,)).stored()
    yield reduction("add", (3, 263), (0,)).stored()  # More outputs than a block has threads.
    yield reduction("min", (2, 67, 5), (1,)).stored("fp16")
    yield reduction("add", (8, 256), (1,)).stored("fp16")  # Whole vectors and blocks.
    yield reduction("mul", (37, 3), (1,)).stored("fp16")
    yield reduction("max", (2, 1), (0,)).stored()  # The fewest terms, and one output.
    yield reduction("avg", (3, 1, 9, 1), (2,)).stored("oddunit")
    yield tiny(reduction("norm1", UNEVEN, (1,)).stored())


def variants() -> Iterator[Draft]:
    """Other ranks, and outputs of another type."""
    yield reduction("norm1", (1031,), (0,)).stored()
    yield reduction("add", (2, 3, 2, 3, 2, 3, 2, 3), (0, 2, 5, 7)).stored()
    yield reduction("norm2", (3, 2053), (1,)).stored("bf16", y="fp32")
    yield reduction("amax", UNEVEN, (0, 1, 2, 3)).stored("fp16", y="fp32")
    yield reduction("max", UNEVEN, (1, 3)).stored(y="fp16")


def memory() -> Iterator[Draft]:
    layouts = ("channels_last", "padded", "channels_last spread")
    for mode, dtype, layout in zip(MODES, cycle(FLOATS), sorted(layouts * 3), strict=False):
        yield reduction(mode, UNEVEN, (0, 2)).stored(f"{dtype} {layout}")
    yield reduction("add", UNEVEN, (2, 3)).stored(x="padded")
    yield reduction("add", UNEVEN, (3,)).stored(y="channels_last")
    yield from (reduction("add", (8, 256), (1,)).stored(f"{t} unaligned") for t in ("fp32", "fp16"))


def far_offsets() -> Iterator[Draft]:
    small = reduction("add", (4, 5, 6), (1,))
    yield from (small.stored(x=far) for far in ("far24dim1", "far31", "far32dim1"))
    yield small.stored("fp16 far32")


def invalid() -> Iterator[Draft]:
    """A dim that is neither kept nor 1, and nothing to reduce."""
    for dims in ((3, 2, 7, 1), UNEVEN):
        problem = reduction("norm1", UNEVEN, (3,)).with_wrong_dims("y", dims)
        yield problem.stored("bf16 spread", x="fp16")


def unsupported() -> Iterator[Draft]:
    """Valid, but declined by HIP_ENGINE."""
    yield from (reduction("add", UNEVEN, (1,)).stored(dtype) for dtype in ("fp64", "fp8_e4m3"))
    yield reduction("not_set", UNEVEN, (1,)).stored("bf16 spread", x="fp16")


def models() -> Iterator[Draft]:
    """Biases' gradients, global pooling, softmax's maxima, and whole tensors' statistics."""
    for layout in ("fp32", "fp16 channels_last"):
        yield reduction("add", (32, 64, 56, 56), (0, 2, 3)).stored(layout)
        yield reduction("avg", (32, 2048, 7, 7), (2, 3)).stored(layout)
    yield reduction("add", (4096, 3072), (0,)).stored("bf16")
    yield from (reduction(mode, (64, 50257), (1,)).stored("fp16") for mode in ("max", "min"))
    for mode in ("amax", "norm1", "norm2"):
        yield reduction(mode, (3072, 768), (0, 1)).stored("bf16", y="fp32")
    yield from (reduction(mode, (4096, 512), (1,)).stored() for mode in ("mul", "mul_no_zeros"))
