"""Products of matrices."""

from collections.abc import Iterator

from families import FLOATS, Cases, into
from hipclaim.authoring.ops.matmul import matmul
from hipclaim.authoring.problem import Draft

UNEVEN = matmul((13, 37), (37, 11))
ROUND_SIZES = matmul((16, 32), (32, 48))  # For kernels that need whole vectors or tiles.
LONG_SUM = matmul((3, 4099), (4099, 5))
BATCHED = matmul((3, 7, 19), (3, 19, 5))
REPEATED = matmul((2, 6, 5, 9), (4, 2, 9, 3))  # Each operand is the smaller in one batch dim.


def cases() -> Cases:
    yield from into("quick/Matmul/Plain", plain())
    yield from into("quick/Matmul/Variants", variants())
    yield from into("quick/Matmul/Tiles", tiles())
    yield from into("quick/Matmul/Memory", memory())
    yield from into("quick/Matmul/FarOffsets", far_offsets())
    yield from into("quick/Matmul/Invalid", invalid())
    yield from into("quick/Matmul/Unsupported", unsupported())
    yield from into("standard/Matmul/Transformer", transformer())
    yield from into("standard/Matmul/LargeTiles", large_tiles())


def plain() -> Iterator[Draft]:
    for problem in (UNEVEN, ROUND_SIZES, LONG_SUM, BATCHED):
        yield from (problem.stored(dtype) for dtype in FLOATS)
    yield matmul((67, 9), (9, 71)).stored()  # Past a tile of 64 both ways.
    yield matmul((259, 5), (5, 3)).stored("fp16")
    yield matmul((3, 5), (5, 263)).stored("bf16")
    yield matmul((2, 30011), (30011, 1)).stored()
    yield matmul((1, 1), (1, 1)).stored()
    yield matmul((17, 1), (1, 19)).stored("oddunit")
    yield matmul((1, 131), (131, 23)).stored("fp16 oddunit")


def variants() -> Iterator[Draft]:
    """Batches and types."""
    yield matmul((1, 7, 19), (3, 19, 5)).stored("oddunit")
    yield matmul((3, 1, 7, 9), (1, 2, 9, 5)).stored("fp16")
    yield from (REPEATED.stored(dtype) for dtype in ("fp32", "bf16"))
    yield matmul((2, 1, 3, 2, 3, 5), (2, 3, 1, 4, 5, 2)).stored("fp16")
    yield UNEVEN.stored("fp16", c="fp32")
    yield BATCHED.stored("fp16", a="bf16", b="fp32")
    yield from (problem.stored("int8") for problem in (UNEVEN, LONG_SUM))
    yield BATCHED.stored("int8", b="transposed", c="fp32")
    yield UNEVEN.stored("fp8_e4m3", c="bf16")


def tiles() -> Iterator[Draft]:
    """Whole 16-byte vectors in partial tiles, in each orientation and each family of fp8."""
    partial = matmul((72, 112), (112, 24))
    yield partial.stored("fp16", b="transposed")
    yield partial.stored("bf16", a="transposed")
    yield matmul((3, 1040), (1040, 8)).stored("bf16", b="transposed")  # Sums worth splitting.
    for fp8 in ("fp8_e4m3", "fp8_e4m3_fnuz"):
        other = fp8.replace("e4m3", "e5m2")
        yield matmul((19, 80), (80, 24)).stored(fp8, b=f"{other} transposed", c="fp32")


def memory() -> Iterator[Draft]:
    """Transposes, gaps and alignments."""
    # All three have one shape, so another's strides would do if all were packed alike.
    square = matmul((2, 9, 9), (2, 9, 9))
    for port in "abc":
        yield UNEVEN.stored(**{port: "transposed"})
        yield square.stored("fp16", **{port: "padded"})
    yield ROUND_SIZES.stored("bf16", b="transposed")
    yield BATCHED.stored("fp16 transposed", c="channels_first")
    yield REPEATED.stored("bf16 channels_last spread")
    yield from (ROUND_SIZES.stored(f"{dtype} unaligned") for dtype in ("fp32", "fp16"))


def far_offsets() -> Iterator[Draft]:
    small = matmul((4, 5, 6), (4, 6, 7))
    for port in "abc":
        yield from (small.stored(**{port: far}) for far in ("far31", "far32dim1"))
    yield from (small.stored(words) for words in ("fp16 far24dim1", "bf16 far32dim2"))


def invalid() -> Iterator[Draft]:
    for port, dims in (("b", (4, 2, 8, 3)), ("b", (4, 4, 9, 3)), ("c", (4, 6, 5, 4))):
        yield REPEATED.with_wrong_dims(port, dims).stored("bf16 spread", a="fp16")


def unsupported() -> Iterator[Draft]:
    """Valid, but declined by HIP_ENGINE."""
    yield UNEVEN.stored("fp64")
    yield UNEVEN.stored("fp8_e4m3", c="fp8_e8m0")


def transformer() -> Iterator[Draft]:
    """BERT-base over 512 tokens, and a step of decoding with grouped heads."""
    for dtype in ("fp16", "bf16"):
        for inner, outer in ((768, 2304), (768, 3072), (3072, 768)):
            yield matmul((512, inner), (inner, outer)).stored(dtype, b="transposed")
        yield matmul((2, 12, 512, 64), (2, 12, 64, 512)).stored(dtype, b="transposed")
        yield matmul((4, 32, 1, 2048), (4, 8, 2048, 128)).stored(dtype)
    yield matmul((768, 512), (512, 3072)).stored(a="transposed")
    yield matmul((1, 4096), (4096, 4096)).stored("bf16", b="transposed")
    yield matmul((512, 768), (768, 768)).stored("int8", b="transposed")


def large_tiles() -> Iterator[Draft]:
    """Enough tiles for the largest, with the last one partial in every dim."""
    partial = matmul((2056, 528), (528, 1800))
    yield partial.stored("fp16", a="transposed")
    yield partial.stored("bf16", b="transposed", c="fp32")
    yield matmul((515, 1027), (1027, 259)).stored("fp16")
    yield matmul((16, 4096), (4096, 1032)).stored("fp16", c="fp32")
    for fp8 in ("fp8_e4m3", "fp8_e5m2", "fp8_e4m3_fnuz"):
        yield matmul((520, 2064), (2064, 776)).stored(fp8, b="transposed", c="bf16")
