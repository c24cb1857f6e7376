"""Block-scaled tensors, alone and in products of matrices."""

from collections.abc import Iterator
from itertools import cycle

from families import FLOATS, Cases, into
from hipclaim.authoring.ops.block_scale import dequantize, scaled_matmul
from hipclaim.authoring.problem import Draft, between
from hipclaim.ops.block_scale import NARROW_FLOATS


def cases() -> Cases:
    yield from into("quick/BlockScaleDequantize/Plain", plain())
    yield from into("quick/BlockScaleDequantize/Variants", variants())
    yield from into("quick/BlockScaleDequantize/Memory", memory())
    yield "quick/BlockScaleDequantize/Invalid", invalid()
    yield from into("quick/BlockScaleDequantize/Unsupported", unsupported())
    yield from into("quick/BlockScaleDequantizeMatmul/Plain", products())
    yield from into("standard/BlockScaleDequantize/Weights", weights())
    yield from into("standard/BlockScaleDequantizeMatmul/Transformer", transformer())


def plain() -> Iterator[Draft]:
    for data, dtype in zip(NARROW_FLOATS, cycle(FLOATS)):
        yield dequantize((24, 96), data=data).stored()
        # A partial last block, rows that start within a byte, and a last byte that is not full.
        yield dequantize((7, 77), data=data).stored(dtype)
    yield dequantize((77, 7), (32, 1), "fp4_e2m1").stored("fp16")
    yield dequantize((5, 19)).stored("bf16")  # Less than one block.
    yield dequantize((3, 1), data="fp4_e2m1").stored()  # Two rows in a byte.


def variants() -> Iterator[Draft]:
    """Other blocks and scales."""
    yield dequantize((9, 48), (16,), "fp4_e2m1", "fp8_e4m3").stored("bf16")
    yield dequantize((2, 21, 19), (8, 4), scale="float").stored()
    yield dequantize((3, 10, 4, 5), (3, 1, 1), "fp6_e3m2", "half").stored("fp16")
    yield dequantize((131,), (7,), "int8", "bfloat16").stored("bf16")
    yield dequantize((5, 70), data="half", scale="float").stored("fp16")
    yield dequantize((5, 3), (1,)).stored()
    for scale in ("fp8_e8m0", "float"):
        yield dequantize((7, 77), scale=scale, negative=True).stored()


def memory() -> Iterator[Draft]:
    fp8, fp6 = dequantize((4, 5, 70)), dequantize((3, 5, 37), data="fp6_e2m3")
    yield from (fp8.stored(**{port: "padded"}) for port in ("x", "scale", "y"))
    yield fp6.stored("fp16", x="transposed")
    yield fp6.stored("bf16 channels_last unaligned")
    yield dequantize((8, 64), data="fp4_e2m1").stored("fp16 unaligned")
    yield from (fp8.stored(far) for far in ("far31", "fp16 far32dim1"))


def invalid() -> Draft:
    """The partial last block has no scale."""
    return dequantize((7, 77)).with_wrong_dims("scale", (7, 2)).stored("bf16 spread")


def unsupported() -> Iterator[Draft]:
    """Valid, but declined by HIP_ENGINE. fp4 and fp6 have a packed form only when dense."""
    yield dequantize((7, 77), data="fp4_e2m1").stored(x="padded")
    yield dequantize((7, 77), data="fp6_e2m3").stored(x="far32")
    yield dequantize((7, 77)).stored("fp64")


def products() -> Iterator[Draft]:
    whole = scaled_matmul((16, 128), (128, 32), "fp8_e4m3", "fp8_e5m2")
    yield whole.stored("bf16", x_1="transposed")
    yield whole.filled("full_range", x=between(-448, 448), x_1=between(-57344, 57344)).stored(
        "fp16"
    )
    yield scaled_matmul((13, 77), (77, 11), "fp6_e3m2", "fp4_e2m1").stored("fp16", x="transposed")
    yield scaled_matmul((2, 5, 48), (4, 48, 7), "fp4_e2m1", "fp4_e2m1", 16, "fp8_e4m3").stored()
    yield scaled_matmul((3, 2051), (2051, 5), "fp8_e4m3_fnuz", "fp6_e2m3").stored("bf16")


def weights() -> Iterator[Draft]:
    yield dequantize((3072, 768), data="fp4_e2m1").stored("bf16")
    yield dequantize((3072, 768), data="fp6_e2m3").stored("fp16")
    yield dequantize((3072, 768), (128, 128), scale="float").stored("bf16")


def transformer() -> Iterator[Draft]:
    for a, b in (("fp8_e4m3", "fp8_e4m3"), ("fp8_e4m3", "fp4_e2m1"), ("fp6_e3m2", "fp6_e2m3")):
        yield scaled_matmul((256, 3072), (3072, 768), a, b).stored("bf16", x_1="transposed")
