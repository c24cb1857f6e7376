"""Data and scales whose products fit the output, and on the extreme fill every code of both."""

from collections.abc import Mapping
from math import log2

import numpy as np

from hipclaim.arrays import Values, numpy_type
from hipclaim.dtypes import DATA_TYPES
from hipclaim.engine import Numerics
from hipclaim.fills import Fill
from hipclaim.graph import Node
from hipclaim.ops.block_scale import NARROW_FLOATS
from hipclaim.tensor import Tensor
from hipclaim_reference.fills import Recipe, constant, largest_in, power_of_two_below
from hipclaim_reference.ops import Inputs

# Derived values repeat after this many, so that a large tensor's cost NumPy little. A prime.
_PERIOD = 16381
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


def _own_scale(node: Node, largest_data: float) -> Recipe:
    if not node.ports["scale"].type.is_float:
        return Recipe(1, 2)
    unit = 1 / power_of_two_below(largest_data)
    return Recipe(unit / 2, 2 * unit)


def _largest_data(x: Tensor) -> float:
    return x.type.largest if x.dtype in NARROW_FLOATS else min(x.type.largest, _LARGE_IF_NOT_NARROW)


def _one_period(tensor: Tensor, inputs: Inputs, recipe: Recipe) -> Values:
    return inputs.draw(Tensor(tensor.uid, "", (min(tensor.size, _PERIOD),), (1,), "float"), recipe)


def _every_code(node: Node, inputs: Inputs) -> Values:
    """Subnormals and NaNs are as likely as any other code."""
    x, y = node.ports["x"], node.ports["y"]
    if x.dtype not in NARROW_FLOATS:
        return _one_period(x, inputs, Recipe(-_largest_data(x), _largest_data(x)))
    with np.errstate(invalid="ignore"):
        codes = np.arange(2**x.type.bits, dtype=np.uint8).view(numpy_type(x.dtype)).astype(float)
    if not y.type.is_float or y.type.bits < 16:
        codes = codes[np.isfinite(codes)]
    picks = _one_period(x, inputs, Recipe(0, codes.size - 1, whole=True))
    return np.asarray(codes[picks.astype(int)], np.float64)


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
