"""Pointwise functions."""

from collections.abc import Iterator
from functools import partial
from itertools import cycle
from typing import get_args

from families import FLOATS, Cases, into, tiny
from hipclaim.authoring.ops.pointwise import pointwise, with_scalar
from hipclaim.authoring.problem import Draft, Operand, Passing, Problem, between
from hipclaim.graph.node import Dims
from hipclaim.ops.pointwise import ARITY

# Each leaves a tail after vectors and blocks.
AWKWARD = ((2, 3, 11, 13), (1, 5, 7, 31), (3, 2, 9, 19))
SMALL = (2, 3, 5, 7)
FOLDERS = {1: "Unary", 2: "Binary", 3: "Select"}
CLIPPED = {"relu_lower_clip": -1.0, "relu_upper_clip": 2.0}
PARAMETERS: dict[str, tuple[dict[str, float], ...]] = {
    "relu": (
        {"relu_upper_clip": 6.0},
        {"relu_lower_clip_slope": 0.1},
        {"relu_lower_clip": 0.125, "relu_upper_clip": 0.5},
        CLIPPED | {"relu_lower_clip_slope": 0.25},
    ),
    "elu": ({"elu_alpha": 1.67}, {"elu_alpha": 0.25}),
    "swish": ({"swish_beta": 1.702}, {"swish_beta": -0.5}),
    "softplus": ({"softplus_beta": 2.5}, {"softplus_beta": 0.3}),
}


def cases() -> Cases:
    yield from into("quick/Pointwise/Abs", absolute())
    for problem, storage in (*every_mode(), *with_parameters()):
        yield f"quick/Pointwise/{FOLDERS[len(problem.operands) - 1]}", problem.stored(storage)
    yield from into("quick/Pointwise/Unary", unary_variants())
    yield from into("quick/Pointwise/Binary", binary_variants())
    yield from into("quick/Pointwise/Select", selections())
    yield from into("quick/Pointwise/Broadcast", broadcasts())
    yield from into("quick/Pointwise/Scalar", scalars())
    yield from into("quick/Pointwise/Memory", memory())
    wide = pointwise("add", SMALL, SMALL)
    yield "quick/Pointwise/Unsupported", wide.computed_in("double").stored("fp64 padded")
    yield "quick/Pointwise/Unsupported", wide.stored("fp8_e8m0 padded")
    yield "quick/Pointwise/Invalid", wide.with_wrong_dims("in_1", (2, 3, 5)).stored("padded")
    for problem, storage in realistic():
        yield f"standard/Pointwise/{FOLDERS[len(problem.operands) - 1]}", problem.stored(storage)


def alike(mode: str, dims: Dims, **parameters: float) -> Problem:
    return pointwise(mode, *[dims] * ARITY[mode], **parameters)


def every_mode() -> Iterator[tuple[Problem, str]]:
    for position, mode in enumerate(sorted(ARITY.keys() - {"abs", "gen_index"})):
        for turn, dtype in enumerate(("bool",) if mode.startswith("logical") else FLOATS):
            yield alike(mode, AWKWARD[(position + turn) % len(AWKWARD)]), dtype
    for axis, dtype in enumerate((*FLOATS, "int32")):
        yield alike("gen_index", AWKWARD[0], axis=axis), dtype


def with_parameters() -> Iterator[tuple[Problem, str]]:
    for function, choices in PARAMETERS.items():
        for direction in ("fwd", "bwd"):
            for parameters, dtype in zip(choices, cycle(("fp32", "fp16"))):
                problem = alike(f"{function}_{direction}", AWKWARD[0], **parameters)
                yield problem, dtype
                if dtype != "fp32" and function != "relu":
                    yield problem, "fp32"  # Where a curve is a little off, 16 bits hide it.


def unary_variants() -> Iterator[Draft]:
    # Where the two forms of GELU differ most, and each tail is neither 0 nor 1.
    for mode in ("gelu_fwd", "gelu_approx_tanh_fwd", "erf", "softplus_fwd", "sin"):
        yield alike(mode, AWKWARD[1]).filled("wide", in_0=between(-7, 7)).stored()
    for source, target in (("fp32", "fp16"), ("fp32", "bf16"), ("bf16", "fp32"), ("int8", "fp16")):
        yield alike("identity", AWKWARD[0]).stored(source, out_0=target)
    yield tiny(alike("relu_fwd", SMALL).stored())
    yield alike("relu_fwd", AWKWARD[0]).stored("fp16 channels_last")
    yield alike("sigmoid_fwd", (1031,)).stored("bf16 unaligned")


def binary_variants() -> Iterator[Draft]:
    for mode in ("gelu_bwd", "gelu_approx_tanh_bwd", "swish_bwd"):
        yield alike(mode, AWKWARD[1]).filled("wide", in_1=between(-7, 7)).stored()
    for mode in ("add", "mul", "max_op", "cmp_ge"):
        yield alike(mode, SMALL).computed_in("int32").stored("int32")
    yield alike("add", (1,)).stored("fp16")  # Less than a pair.
    yield alike("min_op", SMALL).stored("int8")
    yield alike("logical_and", SMALL).computed_in("boolean").stored("bool")
    yield alike("add", SMALL).stored("fp16", in_1="fp32", out_0="bf16")
    yield alike("cmp_lt", SMALL).stored(out_0="fp32")
    yield alike("add", (2, 3, 11, 1009)).stored()  # Past 65,536 elements.


def selections() -> Iterator[Draft]:
    masked = pointwise("binary_select", SMALL, (1,), (5, 7))
    yield masked.stored("fp16")
    lowest = Operand((1,), "float", value=-3e38)
    yield masked.with_operands("baked", in_1=lowest).stored()
    yield alike("binary_select", SMALL).stored("channels_last", in_2="channels_first padded")


def broadcasts() -> Iterator[Draft]:
    x = (3, 5, 7, 11)
    others = ((1, 5, 1, 1), (5, 1, 1), (11,), (3, 1, 7, 1), (1, 1, 1, 1), (3, 5, 1, 1))
    for other, dtype in zip(others, cycle(FLOATS)):
        yield pointwise("add", x, other).stored(dtype)
        yield pointwise("sub", other, x).stored()
    yield pointwise("add", x, (1, 5, 1, 1)).stored("fp16 channels_last")
    yield pointwise("mul", (3, 1, 7, 1), (5, 1, 11)).stored()  # Neither has the output's dims.
    yield pointwise("div", (5, 5, 5), (5, 1)).stored()  # The sizes do not tell which axis it is.
    yield pointwise("max_op", (2, 1, 2, 1, 3, 1, 2, 1), (3, 1, 2, 1, 2, 1, 3)).stored()
    yield pointwise("mul", x, (1, 5, 1, 1)).stored("oddunit")
    yield pointwise("mul", (5, 1, 1), (1, 11)).with_operands("to", out_0=Operand(x)).stored()


def scalars() -> Iterator[Draft]:
    for how, dtype in zip(get_args(Passing), FLOATS, strict=True):
        yield with_scalar("mul", SMALL, 0.3, how).stored(dtype)
        yield with_scalar("sub", SMALL, -1.7, how).stored()
    yield with_scalar("div", SMALL, 0.3).stored(in_1="fp64")
    yield with_scalar("add", SMALL, 0.3).stored("fp16", in_1="fp16")
    yield with_scalar("add", SMALL, 7).computed_in("int32").stored("int32", in_1="int32")


def memory() -> Iterator[Draft]:
    difference = alike("sub", (4, 2, 3, 5))
    for port in difference.operands:
        for storage in ("channels_last", "padded", "far32"):
            yield difference.stored(**{port: storage})
    yield difference.stored("fp16 spread")
    yield alike("mul", (2, 8, 4, 32)).stored("bf16 unaligned")
    yield alike("relu_bwd", (2, 3, 4, 5, 7)).stored("fp16 channels_last")


def realistic() -> Iterator[tuple[Problem, str]]:
    image, tokens, scores = (32, 256, 28, 28), (8, 512, 3072), (4, 12, 512, 512)
    for dtype in FLOATS:
        yield alike("relu_fwd", image), dtype
        yield pointwise("add", image, (1, 256, 1, 1)), f"{dtype} channels_last"
        yield alike("gelu_fwd", tokens), dtype
    yield alike("relu_bwd", image), "fp16 channels_last"
    yield alike("add", image), "fp16 channels_last"
    for mode in ("swish_fwd", "swish_bwd", "gelu_approx_tanh_fwd", "gelu_approx_tanh_bwd", "mul"):
        yield alike(mode, tokens), "bf16"
    yield pointwise("binary_select", scores, (1,), scores[2:]), "fp16"


def absolute() -> Iterator[Draft]:
    of = partial(pointwise, "abs")
    for dtype in FLOATS:
        yield of((3, 5, 17, 19)).stored(dtype)  # Over 4,096 elements, and an odd number.
        yield of((1, 3, 11, 31)).stored(dtype)  # The longest tail after vectors, or a block.
        yield of((2, 8, 4, 32)).stored(f"{dtype} unaligned")
        yield of((2, 3, 5, 7)).stored(f"{dtype} padded")
    yield of((1, 1, 1, 1)).stored("oddunit")
    yield of((1031,)).stored("unaligned")
    yield of((2, 8, 4, 32)).stored()
    yield of((2, 3, 11, 1009)).stored()  # Past 65,536 elements.
    yield of((1, 1, 1021, 1031)).stored()  # Past 2^20, where a capped grid has to loop.
    yield tiny(of((2, 3, 5, 7)).stored())
    yield of((2, 3, 4, 5, 7)).stored("fp16 channels_last")
    yield of((2, 3, 5, 7)).stored(in_0="channels_last")
    yield of((2, 3, 5, 7)).stored(out_0="padded")
    small = of((4, 2, 3, 5))
    for far in ("far24", "far31", "far32"):
        yield from (small.stored(**{port: far}) for port in ("in_0", "out_0"))
    yield small.stored("fp16 far32")
    yield of((4, 7)).stored("far32")
    yield of((2, 3, 5, 7)).stored("far23")
