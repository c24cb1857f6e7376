"""The gradients of pooling, mostly on the forward pass's shapes."""

from collections.abc import Iterator
from functools import partial
from itertools import product

from families import FLOATS, Cases, tiny
from families.resample import (
    NEG_INF,
    all_padding,
    by_index,
    lopsided,
    one_tap,
    round_sizes,
    sparse,
    uneven,
    volume,
)
from hipclaim.authoring.ops.resample import MODES, pooling
from hipclaim.authoring.ops.resample import pooling_gradient as gradient
from hipclaim.authoring.problem import Draft, between

AVERAGES = ("avgexcl", "avgincl")


def cases() -> Cases:
    yield from by_index("quick/ResampleBwd/Plain", plain())
    yield from by_index("quick/ResampleBwd/Variants", variants())
    yield from by_index("quick/ResampleBwd/Given", given_indices())
    yield from by_index("quick/ResampleBwd/Memory", memory())
    yield from by_index("quick/ResampleBwd/FarOffsets", far_offsets())
    yield "quick/ResampleBwd/Unsupported", gradient(uneven("avgexcl")).stored("fp64")
    wrong = gradient(volume("avgexcl")).with_wrong_dims("dy", (2, 3, 3, 9, 6))
    yield "quick/ResampleBwd/Invalid", wrong.stored("bf16 spread", dx="fp16")
    forward = lopsided("max", index="int32")
    both = forward.then(gradient(forward), index="index")
    yield "quick/ResampleFwdResampleBwd/VirtualIndex", both.stored("fp16")


def plain() -> Iterator[Draft]:
    for mode, dtype in product(MODES, FLOATS):
        yield gradient(uneven(mode, padding_mode=NEG_INF)).stored(dtype)
        yield gradient(lopsided(mode)).stored(dtype)
    for mode in MODES:
        yield gradient(all_padding(mode)).stored()
        yield gradient(sparse(mode)).stored()  # Most of dx lies in no window.
        yield gradient(pooling(mode, (2, 2, 1, 5), (1, 2))).stored("oddunit")
        yield gradient(pooling(mode, (1, 67, 5, 7), (5, 7))).stored("fp16")
        # Up to 99 windows hold an element: enough for a 16-bit sum to show.
        yield gradient(pooling(mode, (1, 2, 12, 13), (9, 11), pad=(4, 5))).stored("bf16")
    # Over a block in a row, and a last column that no window reaches.
    for mode in ("max", "avgexcl"):
        yield gradient(pooling(mode, (1, 2, 4, 263), (3, 2), stride=(1, 2))).stored()
        yield gradient(one_tap(mode)).stored()
        yield tiny(gradient(uneven(mode)).stored())
    yield gradient(pooling("max", (1, 1, 257, 263), 2, stride=(15, 9))).stored()  # Past 2^16.
    at_limit = pooling("max", (2, 3, 8, 16), (2, 3), post=(1, 2), index="int8")
    yield from (gradient(at_limit).stored(dtype) for dtype in ("fp32", "fp16"))


def variants() -> Iterator[Draft]:
    """Other ranks and types."""
    for mode, storage in zip(MODES, ("fp32", "bf16", "fp16 channels_last"), strict=True):
        yield gradient(volume(mode)).stored(storage)
    yield gradient(pooling("max", (2, 3, 4, 4, 8), 2, index="int8")).stored("bf16 channels_last")
    yield gradient(uneven("max")).stored(dx="bf16")
    yield gradient(uneven("avgexcl")).stored("fp16", dx="fp32")


def given_indices() -> Iterator[Draft]:
    """Indices that no forward pass gives: outside their windows, or all the same."""
    yield gradient(uneven("max")).filled("anywhere", index=between(-1, 153)).stored()
    narrow = gradient(lopsided("max", index="int8"))
    yield narrow.filled("anywhere", index=between(-1, 107)).stored("fp16 channels_last")
    one_place = {"kind": "fixed", "value": 200}
    yield gradient(volume("max")).filled("oneplace", index=one_place).stored()


def memory() -> Iterator[Draft]:
    """Other layouts, strides and alignments."""
    for mode, dtype in zip(MODES, FLOATS, strict=True):
        yield gradient(uneven(mode)).stored("padded")
        yield gradient(lopsided(mode)).stored(f"{dtype} channels_last")
        yield gradient(round_sizes(mode)).stored("fp16 unaligned")
        same = gradient(pooling(mode, (2, 4, 5, 7), 3, pad=1))
        yield same.stored(**{"dy" if mode == "avgexcl" else "dx": "channels_last"})
    yield gradient(uneven("max")).stored(dy="padded", index="channels_last")
    yield gradient(lopsided("avgincl")).stored("bf16 channels_last spread")


def far_offsets() -> Iterator[Draft]:
    small = partial(pooling, x=(4, 5, 6, 3), window=(3, 2))
    for port in ("dy", "dx"):
        for mode, far in zip(AVERAGES, ("far31", "far32dim1"), strict=True):
            yield gradient(small(mode)).stored(**{port: far})
    for port, far in (("dy", "far32"), ("dx", "far32dim2"), ("index", "far31")):
        yield gradient(small("max")).stored(**{port: far})
    yield from (gradient(small(mode)).stored("fp16 far24") for mode in ("max", "avgexcl"))
