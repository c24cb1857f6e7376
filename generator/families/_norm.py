"""What the norms' cases share."""

from collections.abc import Callable, Iterable, Iterator
from itertools import cycle, product

from families import FLOATS, Cases, by_ports
from hipclaim.authoring.problem import Draft, Problem

_WORDS = {"bias": "Bias", "dbias": "Bias", "epsilon": "Epsilon", "momentum": "Running"}
_WORDS |= {"inv_variance": "Saved", "inv_rms": "Saved"}

# For the norms over the last dims.
UNEVEN_ROWS = (3, 2, 3, 67)
LONG_ROWS = (2, 3, 35, 43)
MANY_ROWS = (7, 13, 23, 5)
# Libraries have other kernels for rows of whole vectors. These are 257 vectors of 8.
VECTOR_ROWS = (1, 1, 2, 2056)


def by_op(tier: str, name: str, drafts: Iterable[Draft]) -> Cases:
    """Each draft in the bundle of its op and its optional ports, such as `Batchnorm/PlainSaved`."""
    return by_ports(f"{tier}/{{op}}/{name}", drafts, _WORDS)


def memory(problem: Problem) -> Iterator[Draft]:
    """Other layouts, strides and alignments."""
    result = "dx" if "dx" in problem.operands else "y"
    yield problem.stored("channels_last")
    yield problem.stored("fp16 channels_last unaligned")
    yield problem.stored("bf16 unaligned")
    yield problem.stored("padded")
    yield problem.stored("fp16 channels_last spread")
    yield problem.stored(**{result: "channels_last"})
    if "dy" in problem.operands:
        yield problem.stored("bf16", dy="channels_last padded")


def narrow_statistics(problem: Problem) -> Iterator[Draft]:
    """In the type of x, which is the only way in which MIOpen's own norms keep them."""
    ports = [port for port in ("mean", "inv_variance", "inv_rms") if port in problem.operands]
    for dtype in ("fp16", "bf16"):
        yield problem.stored(dtype, **dict.fromkeys(ports, dtype))


def far_offsets(problem: Problem) -> Iterator[Draft]:
    """Strides that fit in 31 bits, with products that do not fit in 24, 31 or 32."""
    ports = [port for port in ("x", "y", "dy", "dx") if port in problem.operands]
    for port in ports:
        yield problem.stored(**{port: "far32"})
    for port, far in zip(cycle(ports), ("far31dim1", "far24")):
        yield problem.stored("fp16", **{port: far})


def trailing_cases(forward: Callable[..., Problem], backward: Callable[..., Problem]) -> Cases:
    """What Layernorm and RMSNorm have alike. Each form takes x's dims, and how many make a row."""
    for form in (forward, backward):
        shapes = (form(UNEVEN_ROWS), form(LONG_ROWS, 3), form(VECTOR_ROWS))
        plain = (problem.stored(dtype) for problem, dtype in product(shapes, FLOATS))
        yield from by_op("quick", "Plain", plain)
        yield from by_op("quick", "Variants", narrow_statistics(form(UNEVEN_ROWS)))
        yield from by_op("quick", "Memory", memory(form((2, 4, 4, 16), 2)))
        yield from by_op("quick", "FarOffsets", far_offsets(form((4, 3, 2, 5), 3)))
    yield from by_op("quick", "Unsupported", [forward(UNEVEN_ROWS).stored("fp64")])
