"""How a node's sizes hang together.

`shrink` can guess at this, since any valid graph will do for it. A relative must keep its groups,
and the remainders of the sizes that follow from others.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from hipclaim.authoring.resizing import Knob, size_knobs
from hipclaim.graph.node import Node
from hipclaim.graph.tensor import Tensor
from hipclaim.ops.attention import Attention
from hipclaim.ops.convolution import Convolution
from hipclaim.ops.matmul import Matmul
from hipclaim.ops.pointwise import Pointwise
from hipclaim.ops.reduction import Reduction
from hipclaim.ops.resample import Resample


class Same(NamedTuple):
    """They stay equal, if they are."""

    one: Knob
    other: Knob


class Product(NamedTuple):
    size: Knob
    factors: tuple[Knob, Knob]


class Sum(NamedTuple):
    """It falls by so many for each one that a term falls."""

    size: Knob
    terms: dict[Knob, int]


class Extra(NamedTuple):
    """A number that is no tensor's size, such as the count of groups."""

    knob: Knob
    value: int


class Least(NamedTuple):
    knob: Knob
    value: int


class Reluctant(NamedTuple):
    """Kernels are written for its very value."""

    knob: Knob


class Untiled(NamedTuple):
    """It counts separate problems, as a batch of matrices does, so it has the last call."""

    knob: Knob


Relation = Same | Product | Sum | Extra | Least | Reluctant | Untiled


def relations(node: Node, position: int) -> Iterator[Relation]:
    if isinstance(node.op, Convolution):
        return _convolution(node, position, *node.op.operands(node))
    if isinstance(node.op, Resample):
        return _pooling(node, position, *node.op.operands(node))
    if isinstance(node.op, Matmul):
        return _matmul(node, position)
    if isinstance(node.op, Attention):
        return _attention(node, position)
    if isinstance(node.op, Pointwise | Reduction):
        return _aligned(*node.ports.values())
    # In any other op, sizes that are equal stay so.
    knobs = [knob for tensor in node.ports.values() for knob in size_knobs(tensor)]
    return (Same(*pair) for pair in combinations(knobs, 2))


def _aligned(*tensors: Tensor) -> Iterator[Relation]:
    """As in broadcasting, from the last dim."""
    for one, other in combinations(tensors, 2):
        yield from map(Same, reversed(size_knobs(one)), reversed(size_knobs(other)))


def _extra(position: int, name: str, axis: int = 0) -> Knob:
    return Knob("size", position, axis, name)


def _convolution(node: Node, position: int, x: Tensor, w: Tensor, y: Tensor) -> Iterator[Relation]:
    (n, c, *_), (k, c_of_group, *filters), (y_n, y_k, *_) = map(size_knobs, (x, w, y))
    yield from (Same(n, y_n), Same(k, y_k))
    if (count := x.dims[1] // w.dims[1]) == 1:
        yield Same(c, c_of_group)
    else:
        groups, k_of_group = _extra(position, "groups"), _extra(position, "filters")
        yield from (Extra(groups, count), Extra(k_of_group, w.dims[0] // count))
        yield from (Product(c, (groups, c_of_group)), Product(k, (groups, k_of_group)))
        if w.dims[0] == x.dims[1]:
            yield Same(c_of_group, k_of_group)
    yield from _windows(node, x, y, dict(zip(filters, w.dims[2:], strict=True)))


def _pooling(node: Node, position: int, x: Tensor, y: Tensor) -> Iterator[Relation]:
    yield from map(Same, size_knobs(x)[:2], size_knobs(y))
    if index := node.ports.get("index"):
        yield from _aligned(y, index)
    window = {
        Knob("attribute", position, a, "window"): w for a, w in enumerate(node.attrs["window"])
    }
    yield from map(Extra, window, window.values())
    yield from _windows(node, x, y, window)


def _windows(node: Node, x: Tensor, y: Tensor, window: dict[Knob, int]) -> Iterator[Relation]:
    for axis, (knob, width) in enumerate(window.items()):
        stride = node.attrs["stride"][axis]
        dilation = node.attrs["dilation"][axis] if "dilation" in node.attrs else 1
        size, positions = x.dims[2 + axis], size_knobs(y)[2 + axis]
        yield Sum(size_knobs(x)[2 + axis], {positions: stride, knob: dilation})
        yield Reluctant(knob)
        # If a whole window fitted in the input, one still does: else some taps see only padding.
        spare = max(0, size - max(2, dilation * (width - 1) + 1))
        yield Least(positions, y.dims[2 + axis] - spare // stride)
        padding = max(node.attrs["pre_padding"][axis], node.attrs["post_padding"][axis])
        yield Least(knob, 2 * padding // dilation + 1)


def _matmul(node: Node, position: int) -> Iterator[Relation]:
    tensors = [node.ports[port] for port in "abc"]
    a, b, c = map(size_knobs, tensors)
    yield from (Same(a[-2], c[-2]), Same(a[-1], b[-2]), Same(b[-1], c[-1]))
    for axis in range(len(c) - 2):
        for port in "ab":
            yield from _shared(position, port, axis, tensors[2], node.ports[port])


def _shared(position: int, port: str, axis: int, whole: Tensor, part: Tensor) -> Iterator[Relation]:
    """Each of the part's entries along this axis serves a run of the whole's."""
    many, few = size_knobs(whole)[axis], size_knobs(part)[axis]
    yield from (Same(many, few), Untiled(few))
    if 1 < part.dims[axis] < whole.dims[axis]:
        run = _extra(position, port, axis)
        yield from (Extra(run, whole.dims[axis] // part.dims[axis]), Product(many, (few, run)))


def _attention(node: Node, position: int) -> Iterator[Relation]:
    q, k, v, o = tensors = [node.ports[port] for port in "qkvo"]
    (*rows, q_size), (_, _, keys, k_size), (*_, v_size), _ = map(size_knobs, tensors)
    yield from _aligned(k, v)
    yield from (Same(rows[0], size_knobs(k)[0]), Same(q_size, k_size), Same(rows[2], keys))
    yield from map(Same, [*rows, v_size], size_knobs(o))
    yield from (Reluctant(q_size), Reluctant(v_size), Untiled(rows[0]), Untiled(rows[1]))
    for port in "kv":
        yield from _shared(position, port, 1, q, node.ports[port])
    # Which of the two is longer decides what a causal mask leaves.
    if surplus := k.dims[2] - q.dims[2]:
        longer, shorter = (keys, rows[2]) if surplus > 0 else (rows[2], keys)
        if min(q.dims[2], k.dims[2]) > 1:
            extra = _extra(position, "surplus")
            yield from (Extra(extra, abs(surplus)), Sum(longer, {shorter: 1, extra: 1}))
    for port, tensor in node.ports.items():
        if port in ("dq", "dk", "dv", "do"):
            yield from _aligned(tensor, node.ports[port[1]])
        elif port in ("attn_mask", "dbias", "dropout_mask", "rng_dump"):
            yield from map(Same, reversed(size_knobs(tensor)), reversed([*rows, keys]))
        elif port not in ("q", "k", "v", "o"):
            yield from map(Same, size_knobs(tensor), rows)
