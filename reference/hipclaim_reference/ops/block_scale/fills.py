"""Data and scales whose products fit the output, and on the extreme fill every code of both."""

from collections.abc import Mapping
from math import log2

import numpy as np

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values, every_code
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.graph.node import Node
from hipclaim.graph.tensor import Tensor
from hipclaim.ops.block_scale import NARROW_FLOATS
from hipclaim.suite.metadata import Fill
from hipclaim_reference.fills import (
    PERIOD,
    Recipe,
    constant,
    largest_in,
    power_of_two_below,
    smallest_in,
)
from hipclaim_reference.ops import Inputs

_LARGE_IF_NOT_NARROW = 256.0
_LARGEST_NEGATIVE_EXPONENT = 20


def recipes(node: Node, fill: Fill, numerics: Numerics) -> Mapping[str, Recipe]:
    x, scale = node.ports["x"], node.ports["scale"]
    if fill == "own":
        return {"scale": _own_scale(node, x.type.largest if x.type.bits < 8 else 1)}
    if fill == "constant":
        return {"x": constant(1), "scale": constant(1)}
    if fill == "integers":
        data = Recipe(1, 3, whole=True, random_sign=True)
        return {"x": data, "scale": Recipe(1, 2, whole=True)}
    if node.attrs["is_negative_scale"] or not scale.type.is_float:
        return {"x": Recipe(1, 2), "scale": Recipe(1, 3)}
    # The largest codes, which the scales bring back to about 1.
    top = min(_largest_data(x), largest_in(numerics, x), 1 / (4 * scale.type.smallest_normal))
    unit = 1 / power_of_two_below(top)
    return {"x": Recipe(top / 2, top), "scale": Recipe(unit / 4, unit)}


def derived(node: Node, fill: Fill, inputs: Inputs) -> Mapping[str, Values]:
    x, scale = node.ports["x"], node.ports["scale"]
    if fill == "extreme" and all(t.nested and t.value is None for t in (x, scale)):
        return {"x": _every_code(node, inputs), "scale": _every_exponent(node, inputs)}
    if fill == "own" and inputs.is_given("x") and not inputs.is_given("scale"):
        values = inputs.values("x")
        if values is not None:
            largest = np.abs(values).max(initial=1, where=np.isfinite(values))
            return {"scale": inputs.draw(scale, _own_scale(node, largest))}
    return {}


def edges(node: Node, numerics: Numerics, seed: int) -> Mapping[str, Values]:
    """The largest and the least scales, and one just past y's range, each over every kind of x."""
    x, scale, y = (node.ports[port] for port in ("x", "scale", "y"))
    if node.attrs["is_negative_scale"] or not (scale.type.is_float and y.type.is_float):
        return {}
    random, most = np.random.default_rng(seed), largest_in(numerics, scale)
    data = random.uniform(-1, 1, min(x.size, PERIOD)) * min(_largest_data(x), largest_in(numerics))
    data[2::5] = random.uniform(0.25, 1, data[2::5].size) * np.sign(data[2::5])
    data[3::5] = 0
    least = smallest_in(numerics, scale)
    past = power_of_two_below(min(most / 4, y.type.largest)) * 2
    return {"x": data, "scale": np.array([most, past, least, most / 2, 1, 2 * least])}


def _own_scale(node: Node, largest_data: float) -> Recipe:
    if not node.ports["scale"].type.is_float:
        return Recipe(1, 2)
    unit = 1 / power_of_two_below(largest_data)
    return Recipe(unit / 2, 2 * unit)


def _largest_data(x: Tensor) -> float:
    return x.type.largest if x.dtype in NARROW_FLOATS else min(x.type.largest, _LARGE_IF_NOT_NARROW)


def _one_period(tensor: Tensor, inputs: Inputs, recipe: Recipe) -> Values:
    return inputs.draw(Tensor(tensor.uid, "", (min(tensor.size, PERIOD),), (1,), "float"), recipe)


def _every_code(node: Node, inputs: Inputs) -> Values:
    """The infinities and NaNs, and then any code with equal chance."""
    x, y = node.ports["x"], node.ports["y"]
    if x.dtype not in NARROW_FLOATS:
        return _one_period(x, inputs, Recipe(-_largest_data(x), _largest_data(x)))
    codes = every_code(x.dtype)
    special = codes[~np.isfinite(codes)] if y.type.is_float and y.type.bits >= 16 else codes[:0]
    codes = np.concatenate([special, codes[np.isfinite(codes)]])
    picks = _one_period(x, inputs, Recipe(0, codes.size - 1, whole=True)).astype(int)
    first = picks[: min(special.size, picks.size // 2)]
    first[:] = np.argsort(np.isnan(special), kind="stable")[: first.size]
    return np.asarray(codes[picks])


def _every_exponent(node: Node, inputs: Inputs) -> Values:
    """Factors from the smallest normal result's up to the largest that x and y leave room for."""
    x, scale, y = (node.ports[port] for port in ("x", "scale", "y"))
    highest = log2(largest_in(Numerics(), y) / (2 * _largest_data(x)))
    tiny = max(y.type.smallest_normal, DATA_TYPES["float"].smallest_normal)
    lowest = min(highest, log2(tiny))
    if node.attrs["is_negative_scale"]:
        most = _LARGEST_NEGATIVE_EXPONENT
        return _one_period(scale, inputs, Recipe(-min(highest, most), -max(lowest, -most)))
    lowest = max(lowest, log2(scale.type.smallest_normal or 1))
    highest = max(lowest, min(highest, log2(scale.type.largest) - 1))
    return np.exp2(_one_period(scale, inputs, Recipe(lowest, highest)))
