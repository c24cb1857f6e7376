"""The norms' inputs on each fill.

`integers` shows a term lost from dbias, and a division by a scale of 0. `same-sign` puts x far from
zero, which exposes narrow accumulators and a one-pass variance. `constant` has a variance of zero,
and `extreme` overflows fp16 squares and results. `edges` finds an extra constant in or beside the
root.
"""

from math import sqrt

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values
from hipclaim.graph.node import Node
from hipclaim.ops._norm import STATISTICS
from hipclaim.suite.metadata import Fill
from hipclaim_reference.fills import (
    MOST_PLANTED,
    Recipe,
    around,
    constant,
    exact_integers,
    largest_in,
    may_overflow,
    power_of_two_below,
    smallest_in,
    tiny_in,
)
from hipclaim_reference.ops.base import Inputs
from hipclaim_reference.ops.norm_numpy import DEFAULT_EPSILON

# The cube of its inverse, which gradients use, is still a normal fp32 number.
_LARGEST_X = 2.0**30
_LARGEST_DY = 2.0**20
# The allowance for a row's mean grows with its length times its values, so these cap that product.
_SAME_SIGN_ROW_SUM = 2.0**15
_CONSTANT_ROW_SUM = 2.0**12
# The errors of its square are far below the usual epsilon.
_ONE_PASS_CONSTANT = 2.0**-6
_POSITIVE = Recipe(0.5, 1)


def recipes(
    node: Node, fill: Fill, numerics: Numerics, length: int, is_centred: bool
) -> dict[str, Recipe]:
    """For every fill but the own, with rows of this length."""
    by_port = _for_rows(node, fill, numerics, length, is_centred)
    if "dy" in node.ports:
        by_port["dy"] = _gradient(node, fill, numerics)
    return by_port


def edges(node: Node, numerics: Numerics) -> dict[str, Recipe]:
    """A variance as small as epsilon, and both as small as the graph lets them be."""
    ports, size = node.ports, _tiny_deviation(node, numerics)
    inverse, variance = Recipe(0.5 / size, 1.5 / size), Recipe(size**2 / 4, size**2)
    by_port = {
        **dict.fromkeys(("x", "mean", "prev_running_mean"), around(size)),
        **dict.fromkeys(("variance", "prev_running_variance"), variance),
        **dict.fromkeys(("inv_variance", "inv_rms"), inverse),
        "epsilon": constant(size**2 / 4),
    }
    if "dy" in ports:
        by_port["dy"] = around(2 * max(size, tiny_in(numerics, ports["dy"])))
        by_port |= _overflowing(node, "dx", numerics)
    return {port: recipe for port, recipe in by_port.items() if port in node.inputs}


def planted(
    node: Node, fill: Fill, inputs: Inputs, length: int, is_centred: bool
) -> dict[str, Values]:
    """A scale of 0, as a residual block starts with; and a row of zeros, as padding gives."""
    epsilon = node.ports.get("epsilon")
    if fill == "integers":
        return _ending_in_zeros(node, "scale", 1, inputs)
    # Where a mean is taken, the constant fill has such rows.
    if fill == "edges" and not is_centred and (epsilon is None or epsilon.value != 0):
        return _ending_in_zeros(node, "x", length, inputs)
    return {}


def _ending_in_zeros(node: Node, port: str, count: int, inputs: Inputs) -> dict[str, Values]:
    tensor = node.ports[port]
    values = inputs.values(port) if tensor.nested and count < tensor.size <= MOST_PLANTED else None
    if values is None:
        return {}
    values = values.flatten()
    values[-count:] = 0
    return {port: values}


def _overflowing(node: Node, result: str, numerics: Numerics) -> dict[str, Recipe]:
    """A scale with which an fp16 result overflows, where it would otherwise be past 1 or so."""
    if not may_overflow(node.ports[result], numerics) or numerics.rounded_operands:
        return {}
    top = min(node.ports[result].type.largest, node.ports["scale"].type.largest)
    return {"scale": Recipe(0.75 * top, top, random_sign=True)}


def _tiny_deviation(node: Node, numerics: Numerics) -> float:
    ports, epsilon = node.ports, node.ports.get("epsilon")
    squared = [t for port, t in ports.items() if port in STATISTICS or port == "epsilon"]
    if numerics.narrow_partial_sums:
        squared += node.outputs.values()
    least = smallest_in(Numerics(), *(t for t in squared if t.value is None))
    sizes = [1 / _LARGEST_X, tiny_in(numerics, ports["x"]), 4 * sqrt(least)]
    if epsilon and epsilon.value is not None:
        sizes.append(sqrt(abs(epsilon.value)))
    elif not epsilon and not {"inv_variance", "inv_rms"} & node.inputs.keys():
        sizes.append(sqrt(DEFAULT_EPSILON))
    return power_of_two_below(min(1.0, max(sizes)))


def _for_rows(
    node: Node, fill: Fill, numerics: Numerics, length: int, is_centred: bool
) -> dict[str, Recipe]:
    if fill == "integers":
        small = Recipe(1, 3, whole=True, random_sign=True)
        # New scalars too, for a plan that keeps the first that it was given.
        scalars = {"epsilon": constant(0.25), "momentum": constant(0.75)}
        return dict.fromkeys(("x", "mean", "scale", "bias"), small) | scalars
    room = _room_for_x(node, numerics, length)
    if fill == "extreme":
        inverse = Recipe(0.5 / room, 1.5 / room)
        return {
            "x": Recipe(-room, room),
            "mean": Recipe(-room / 2, room / 2),
            "variance": Recipe(room**2 / 2, room**2),
            "inv_variance": inverse,
            "inv_rms": inverse,
            **(_overflowing(node, "y", numerics) if "y" in node.outputs else {}),
        }
    takes_mean = is_centred and "mean" not in node.inputs
    if fill == "constant":
        level = min(32, power_of_two_below(_CONSTANT_ROW_SUM / length)) if takes_mean else 0.5
        if takes_mean and numerics.one_pass_variance:
            level = _ONE_PASS_CONSTANT
        return {"x": constant(min(level, room)), "mean": constant(0.25), "variance": constant(0)}
    top = min(1, room)
    is_far = takes_mean and not numerics.one_pass_variance
    x = _far_from_zero(node, length, room) if is_far else Recipe(top / 2, top)
    return {"x": x, "mean": Recipe(top / 8, top / 4), "scale": _POSITIVE, "bias": _POSITIVE}


def _room_for_x(node: Node, numerics: Numerics, length: int) -> float:
    statistics = [tensor for port, tensor in node.ports.items() if port in STATISTICS]
    limits = [_LARGEST_X, largest_in(numerics, node.ports["x"])]
    limits.append(sqrt(largest_in(Numerics(), *statistics)) / 2)
    if numerics.narrow_partial_sums:
        limits.append(sqrt(largest_in(Numerics(), *node.outputs.values()) / (4 * length)))
    return power_of_two_below(min(limits))


def _far_from_zero(node: Node, length: int, room: float) -> Recipe:
    """A range of width 1, as far out as x's type resolves it and a correct mean stays accurate."""
    resolved = 2.0 ** (node.ports["x"].type.precision - 2)
    top = power_of_two_below(min(_SAME_SIGN_ROW_SUM / length, resolved, room, 1024))
    return Recipe(top - 1, top) if top >= 16 else Recipe(min(8, room) / 2, min(8, room))


def _gradient(node: Node, fill: Fill, numerics: Numerics) -> Recipe:
    dy, dscale = node.ports["dy"], node.ports["dscale"]
    terms = dy.size // dscale.size
    if fill == "integers":
        return exact_integers(terms, node.ports.get("dbias", dscale).type, numerics, thinned=True)
    largest = largest_in(numerics, dy, *node.outputs.values())
    if fill == "extreme":
        top = power_of_two_below(min(_LARGEST_DY, largest / (32 * sqrt(terms))))
        return Recipe(-top, top)
    summed = [tensor for port, tensor in node.outputs.items() if port != "dx"]
    limit = largest if numerics.narrow_partial_sums else largest_in(Numerics(), *summed)
    top = power_of_two_below(min(1, limit / (4 * terms)))
    return constant(top) if fill == "constant" else Recipe(top / 2, top)
