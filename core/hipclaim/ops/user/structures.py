"""Drawing the inputs that have a `Domain`. Each style is a way in which real ones are awkward."""

from collections.abc import Mapping
from math import prod
from typing import Any, Literal

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from hipclaim.graph.node import Dims
from hipclaim.ops.user.calls import OpError, blamed, resolved
from hipclaim.ops.user.domains import GENERATOR, Domain
from hipclaim.ops.user.op import UserOp

# Evenly spread and in order; at random; or at random with the ends of the range and empty parts.
# Only labels and probabilities are sparse.
Style = Literal["even", "random", "ends", "sparse"]
Array = NDArray[Any]


def drawn(
    op: UserOp,
    port: str,
    inputs: Mapping[str, Dims],
    attrs: Mapping[str, Any],
    style: Style,
    random: Generator,
) -> Array:
    domain, dims, arguments = op.definition.domains[port], inputs[port], op.arguments(inputs, attrs)
    assert isinstance(domain, Domain)
    with blamed(op.label, f"its domain for {port}"):
        if domain.kind == "drawn":
            values = np.asarray(resolved(domain.given[0], {GENERATOR: random} | arguments))
        else:
            domain.range(dims, arguments)
            values = _DRAWS[domain.kind](dims, style, random, *domain.numbers(arguments))
    if values.shape != dims or values.dtype.kind not in "biuf":
        found = f"{values.dtype} of the shape {list(values.shape)}"
        raise OpError(op.label, f"its domain for {port} drew {found}, not numbers in {list(dims)}")
    return values


def _distinct(dims: Dims, style: Style, random: Generator, below: int) -> Array:
    rows, count = prod(dims[:-1]), dims[-1]
    if style == "even":
        return (np.arange(rows * count) % below).reshape(dims)
    if rows * count <= below:  # Then rows differ from each other too, as a page table's do.
        values = random.choice(below, (rows, count), replace=False)
    else:
        # Sorted draws, each moved past those before it.
        apart = np.sort(random.integers(0, below - count + 1, (rows, count))) + np.arange(count)
        values = random.permuted((apart + random.integers(0, below, (rows, 1))) % below, axis=1)
    if style == "ends":
        # Swapping two values everywhere keeps them distinct.
        for end, place in ((0, -1), (below - 1, 0)):
            held = values.flat[place]
            values = np.where(values == held, end, np.where(values == end, held, values))
    return values.reshape(dims)


def _slots(dims: Dims, style: Style, random: Generator, below: int, lowest: int) -> Array:
    size = prod(dims)
    # The first and the last slot stay free in one style, since a kernel's -1 may land there.
    most = below - 2 if style == "ends" and below > 2 else below
    used = min(most, {"even": size, "random": max(1, 7 * size // 8), "ends": size // 2}[style])
    values = np.full(size, -1)
    if lowest < -1:
        values[1::2] = random.integers(lowest, -1, size // 2)
    if used:
        places = np.arange(used) if style == "even" else random.choice(size, used, replace=False)
        order: Style = "even" if style == "even" else "ends"
        values[places] = (below - most) // 2 + _distinct((used,), order, random, most)
    return values.reshape(dims)


def _offsets(dims: Dims, style: Style, random: Generator, total: int) -> Array:
    parts = dims[-1] - 1
    if style == "even":
        return np.broadcast_to(np.arange(parts + 1) * total // parts, dims).copy()
    values = np.sort(random.integers(0, total + 1, dims))
    values[..., 0], values[..., -1] = 0, total
    if style == "ends" and parts > 1:
        # A third of the parts are empty, and at least one.
        for part in np.sort(random.choice(parts, max(1, parts // 3), replace=False)):
            if part + 1 < parts:
                values[..., part + 1] = values[..., part]
            else:
                values[..., part] = total
    return values


def lengths(dims: Dims, style: Style, random: Generator, most: int, least: int) -> Array:
    if style == "even":
        return np.full(dims, most)
    values = random.integers(least, most + 1, dims)
    if style == "ends":
        ends = np.clip([least, most, least + 1, most - 1], least, most)[: values.size]
        values.flat[random.choice(values.size, ends.size, replace=False)] = ends
    return values


def _labels(dims: Dims, style: Style, random: Generator, below: int, ignored: int) -> Array:
    share = {"even": 0, "random": 0.25, "ends": 0.25, "sparse": 1}[style]
    is_ignored = random.random(dims) < share
    # A mean over no label has no value, and the first row shows whether a formula mixes its rows.
    is_ignored.flat[0] = style == "sparse"
    labels = lengths(dims, "ends" if style == "ends" else "random", random, below - 1, 0)
    return np.where(is_ignored, ignored, labels)


def _probabilities(dims: Dims, style: Style, random: Generator, axis: int) -> Array:
    spread = {"even": 0.25, "random": 2, "ends": 8, "sparse": 2}[style]
    weights = np.exp(random.uniform(-spread, 0, dims))
    if style == "sparse":  # Of each row, at least the largest stays.
        weights *= (random.random(dims) < 0.5) | (weights == weights.max(axis, keepdims=True))
    weights /= weights.sum(axis, keepdims=True)
    return weights


_DRAWS: Mapping[str, Any] = {
    "distinct": _distinct,
    "slots": _slots,
    "offsets": _offsets,
    "lengths": lengths,
    "labels": _labels,
    "probabilities": _probabilities,
}
