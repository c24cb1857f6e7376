"""Local response normalisation.

An engine may compile a kernel for each window, so the quick tier has three. Most of its cases
have a large alpha: with the usual one, a wrong window changes little.
"""

from collections.abc import Iterator
from functools import partial
from itertools import product

from families import FLOATS, Cases, into, tiny
from hipclaim.authoring.ops.lrn import DIRECTIONS, MODES, lrn
from hipclaim.authoring.problem import Draft

# Each takes an op and a mode.
odd = partial(lrn, x=(2, 7, 6, 9), window=5, alpha=3, beta=0.75, k=2)
even = partial(lrn, x=(3, 6, 9, 5), window=4, alpha=2.5, beta=0.6, k=0.5)
small = partial(lrn, x=(4, 5, 4, 3), window=4, alpha=2, beta=1.25, k=1.5)
LAYOUTS = ("channels_first", "channels_last")


def cases() -> Cases:
    for op in DIRECTIONS:
        yield from into(f"quick/{op}/Plain", plain(op))
        yield from into(f"quick/{op}/Memory", memory(op))
        yield from into(f"quick/{op}/FarOffsets", far_offsets(op))
        yield from into(f"quick/{op}/Unsupported", unsupported(op))
        wrong = odd(op, "within").with_wrong_dims(_output(op), (2, 7, 6, 8))
        yield f"quick/{op}/Invalid", wrong.stored("bf16 spread", x="fp16")
        yield from into(f"standard/{op}/Networks", networks(op))


def _output(op: str) -> str:
    return "y" if op == "LrnFwd" else "dx"


def plain(op: str) -> Iterator[Draft]:
    for mode, dtype in product(MODES, FLOATS):
        yield odd(op, mode).stored(dtype)
        yield even(op, mode).stored(dtype)
    for mode in MODES:
        yield lrn(op, mode, (2, 9, 5, 7)).stored()
        yield lrn(op, mode, (2, 9, 5, 7), alpha=1e-4, k=2).stored("fp16")
        yield lrn(op, mode, (2, 3, 4, 5), 1, alpha=1.5, beta=1).stored()
        # Windows that hang over both ends at once.
        yield odd(op, mode, x=(3, 2, 2, 3)).stored()
        yield even(op, mode, x=(5, 1, 1, 2)).stored("fp16 oddunit")
        yield odd(op, mode, x=(1, 1, 1, 1)).stored()
        yield tiny(odd(op, mode).stored())
    yield odd(op, "across", x=(1, 261, 3, 5)).stored()  # Channels past a block.
    yield even(op, "across", x=(1, 6, 17, 19)).stored("fp16")  # Pixels past a block.
    yield odd(op, "within", x=(1, 2, 35, 37)).stored()  # Several tiles each way.
    yield even(op, "within", x=(1, 1, 5, 263)).stored("fp16")
    # The shape in which a barrier was found missing from MIOpen's backward pass.
    channels = 1056 if op == "LrnBwd" else 67
    yield lrn(op, "within", (1, channels, 7, 7), 4, alpha=1, beta=1).stored()
    signs = {"kind": "values", "values": [-3, 0, 3]}
    yield odd(op, "across", x=(1, 3, 1, 1)).filled("signs", x=signs).stored()


def memory(op: str) -> Iterator[Draft]:
    """Other layouts, strides, alignments and mixes of types."""
    out = _output(op)
    for mode in MODES:
        for problem, dtype in zip((odd, even, odd), FLOATS, strict=True):
            yield problem(op, mode).stored(f"{dtype} channels_last")
        yield even(op, mode).stored("padded")
        yield even(op, mode, x=(2, 8, 4, 8)).stored("fp16 unaligned")
        yield odd(op, mode).stored(x="channels_last")
        yield even(op, mode).stored("fp16", **{out: "fp32 channels_last spread"})
    if op == "LrnBwd":
        yield odd(op, "across").stored(dy="bf16 channels_last padded")
        yield even(op, "within").stored(dy="padded")


def far_offsets(op: str) -> Iterator[Draft]:
    ports = ("x", "y") if op == "LrnFwd" else ("x", "dy", "dx")
    for port in ports:
        yield small(op, "across").stored(**{port: "far31dim1"})
        yield small(op, "within").stored(**{port: "far32dim2"})
    yield small(op, "across").stored("fp16 far32")
    yield small(op, "within").stored("far24")


def unsupported(op: str) -> Iterator[Draft]:
    """Valid, but declined by HIP_ENGINE."""
    yield odd(op, "across").stored("fp64")
    yield odd(op, "across", window=1025).stored("bf16 channels_last spread")


def networks(op: str) -> Iterator[Draft]:
    """The layers of AlexNet, GoogLeNet and Caffe's CIFAR-10 network, at batch 2."""
    layers = [
        lrn(op, "across", (2, 96, 55, 55), alpha=1e-4),
        lrn(op, "across", (2, 256, 27, 27), alpha=1e-4),
        lrn(op, "across", (2, 64, 56, 56), alpha=1e-4),
        lrn(op, "across", (2, 192, 56, 56), alpha=1e-4),
        lrn(op, "within", (2, 32, 16, 16), 3, alpha=5e-5),
        lrn(op, "within", (2, 32, 8, 8), 3, alpha=5e-5),
        lrn(op, "within", (100, 3, 32, 32)),  # MIOpenDriver's defaults.
    ]
    for (position, layer), (turn, dtype) in product(enumerate(layers), enumerate(FLOATS)):
        yield layer.stored(f"{dtype} {LAYOUTS[(position + turn) % 2]}")
