"""Quick pooling."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import product

from families import FLOATS, Cases, by_ports, into, tiny
from hipclaim.authoring.ops.resample import MODES, pooling
from hipclaim.authoring.problem import Draft

# Each takes a mode, and may take more attributes.
uneven = partial(pooling, x=(2, 3, 11, 14), window=(3, 4), stride=(2, 1), pad=(1, 2))
lopsided = partial(pooling, x=(3, 5, 12, 9), window=(4, 3), stride=(1, 2), pad=(0, 2), post=(3, 1))
# Over 4,096 outputs, channels past 64, and a last column that no window reaches.
many = partial(pooling, x=(1, 67, 11, 15), window=(3, 2), stride=(1, 2))
large_window = partial(pooling, x=(1, 3, 128, 64), window=(128, 64))
long_tail = partial(pooling, x=(1, 2, 68, 63), window=(67, 61), stride=(1, 2))
all_padding = partial(pooling, x=(2, 3, 4, 5), window=2, stride=(1, 2), pad=(3, 4))
sparse = partial(pooling, x=(2, 3, 13, 15), window=(2, 1), stride=(3, 4))
# A window of one element is no copy.
one_tap = partial(pooling, x=(2, 3, 5, 4), window=1, stride=(2, 3))
global_ = partial(pooling, x=(2, 261, 5, 7), window=(5, 7))
round_sizes = partial(pooling, x=(2, 8, 8, 16), window=2, stride=2)
volume = partial(
    pooling, x=(2, 3, 6, 9, 11), window=(3, 2, 4), stride=(2, 1, 3), pad=(1, 0, 2), post=(0, 1, 3)
)
NEG_INF = "neg_inf_pad"


def cases() -> Cases:
    yield from into("quick/ResampleFwd/SymmetricPadding", symmetric_padding())
    yield from by_index("quick/ResampleFwd/Plain", plain())
    yield from by_index("quick/ResampleFwd/Plain", indexed())
    yield from by_index("quick/ResampleFwd/Variants", variants())
    yield from by_index("quick/ResampleFwd/Memory", memory())
    yield from by_index("quick/ResampleFwd/FarOffsets", far_offsets())
    yield from by_index("quick/ResampleFwd/Unsupported", unsupported())
    wrong = volume("avgexcl").with_wrong_dims("y", (2, 3, 3, 9, 6))
    yield "quick/ResampleFwd/Invalid", wrong.stored("bf16 spread", x="fp16")


def by_index(folder: str, drafts: Iterable[Draft]) -> Cases:
    return by_ports(folder, drafts, {"index": "Indexed"})


def symmetric_padding() -> Iterator[Draft]:
    for mode, dtype, layout in product(MODES, FLOATS, ("channels_first", "channels_last")):
        cube = pooling(mode, (2, 3, 5, 7, 9), (2, 3, 4), stride=(1, 3, 2), pad=(1, 1, 2))
        yield from (problem.stored(f"{dtype} {layout}") for problem in (uneven(mode), cube))


def plain() -> Iterator[Draft]:
    for mode, dtype in product(MODES, FLOATS):
        yield many(mode).stored(dtype)
        yield lopsided(mode, padding_mode=NEG_INF if mode == "max" else "zero_pad").stored(dtype)
    for mode, dtype in product(("avgexcl", "avgincl"), FLOATS):
        yield long_tail(mode).stored(dtype)
    for mode, dtype in product(MODES, ("fp32", "fp16")):
        yield all_padding(mode).stored(dtype)
        yield large_window(mode).stored(dtype)
    for mode in MODES:
        yield pooling(mode, (2, 2, 1, 5), (1, 2)).stored("oddunit")
        yield sparse(mode).stored("fp16" if mode == "avgexcl" else "fp32")
        yield global_(mode).stored("fp16" if mode == "avgincl" else "fp32")
    yield from (one_tap(mode).stored() for mode in ("max", "avgexcl"))
    yield pooling("avgexcl", (1, 2, 3, 263), (2, 5), pad=(1, 2)).stored()  # Rows past a block.
    yield from (tiny(uneven(mode).stored()) for mode in ("max", "avgexcl"))
    # More planes than a grid's y or z can count.
    yield from (pooling(mode, (257, 257, 1, 2), (1, 2)).stored() for mode in ("max", "avgexcl"))
    yield pooling("avgincl", (3, 1, 2, 3), (5, 7), pad=(2, 3)).stored("fp16 oddunit")
    yield all_padding("max", padding_mode=NEG_INF).stored()
    yield uneven("max", padding_mode=NEG_INF).stored()
    yield uneven("max", padding_mode="padding_not_set").stored()
    # The padding mode is nothing to an average.
    yield uneven("avgincl", padding_mode=NEG_INF).stored()
    yield from (uneven(mode, index="int32").stored() for mode in ("avgexcl", "avgincl"))


def indexed() -> Iterator[Draft]:
    for dtype in FLOATS:
        yield uneven("max", index="int32", padding_mode=NEG_INF).stored(dtype)
        yield lopsided("max", index="int32").stored(dtype)
    yield many("max", index="int32").stored()
    yield pooling("max", (1, 1, 257, 263), 2, stride=(15, 9), index="int32").stored()  # Past 2^16.
    yield long_tail("max", index="int32").stored("bf16")  # Many equal maxima.
    yield all_padding("max", index="int8").stored()
    yield all_padding("max", index="int32", padding_mode=NEG_INF).stored("fp16")
    # 128 positions are the most that int8 can name. The last window holds only the last of them.
    at_limit = pooling(
        "max", (2, 3, 8, 16), (2, 3), post=(1, 2), index="int8", padding_mode=NEG_INF
    )
    yield from (at_limit.stored(dtype) for dtype in ("fp32", "fp16"))


def variants() -> Iterator[Draft]:
    """Other ranks and types."""
    yield volume("max", index="int32").stored()
    yield volume("max", index="int32", padding_mode=NEG_INF).stored("fp16 channels_last")
    yield volume("avgexcl").stored("bf16")
    yield pooling("avgincl", (2, 3, 7, 11, 13), (7, 11, 13)).stored("fp16 channels_last")
    yield pooling("max", (2, 3, 4, 4, 8), 2, index="int8").stored("bf16 channels_last")
    yield uneven("max").stored("fp32", y="bf16")
    yield uneven("avgexcl").stored("fp16", y="fp32")
    yield uneven("max", index="int32").stored("int8")
    yield all_padding("max", padding_mode=NEG_INF).stored("int8 channels_last")
    yield lopsided("avgexcl").stored("int8")
    yield uneven("avgincl").stored("int8 channels_last")


def memory() -> Iterator[Draft]:
    """Other layouts, strides and alignments."""
    for mode, dtype in product(MODES, ("fp32", "fp16")):
        yield uneven(mode).stored(f"{dtype} padded")
        yield round_sizes(mode).stored(f"{dtype} unaligned")
    for mode in MODES:
        # x and y have one shape, so either's strides would do for the other if both were packed.
        same = pooling(mode, (2, 4, 5, 7), 3, pad=1)
        yield same.stored(**{"y" if mode == "avgexcl" else "x": "channels_last"})
    yield round_sizes("max").stored("bf16 channels_last unaligned")
    yield long_tail("avgincl").stored("fp16 channels_last")
    yield global_("avgexcl").stored("fp16 channels_last")
    yield many("max").stored("channels_last")
    yield lopsided("avgincl").stored("bf16 channels_last spread")
    yield uneven("max", index="int32").stored("channels_last")
    yield uneven("max", index="int32").stored(y="padded", index="channels_last")


def far_offsets() -> Iterator[Draft]:
    """Strides that fit in 31 bits, with products that do not fit in 24, 31 or 32."""
    small = partial(pooling, x=(4, 5, 6, 3), window=(3, 2))
    for port, (far, average) in product(
        ("x", "y"), (("far24", "avgexcl"), ("far31", "avgincl"), ("far32", "avgexcl"))
    ):
        yield from (small(mode).stored(**{port: far}) for mode in ("max", average))
    for far in ("far24", "far31", "far32"):
        yield small("max", index="int32").stored(index=far)
    yield small("max").stored("fp16 far32dim1")
    yield small("max", padding_mode=NEG_INF).stored("far32dim2")
    yield small("avgincl").stored("far24dim1")
    yield from (small("avgincl").stored(f"fp16 {far}") for far in ("far24", "far32"))
    yield small("avgexcl").stored("fp16 far31dim1")
    yield small("avgexcl").stored("bf16 channels_last far32")
    yield pooling("max", (2, 3, 4, 5), (3, 2)).stored("far23")


def unsupported() -> Iterator[Draft]:
    """Valid, but declined by HIP_ENGINE."""
    # 129 positions. The last window holds only the last, which int8 cannot name.
    yield pooling(
        "max", (2, 3, 3, 43), (2, 3), post=(1, 2), index="int8", padding_mode=NEG_INF
    ).stored()
    yield uneven("avgexcl").stored("fp64")
