"""A pointwise node in NumPy: its inputs as a kernel reads them, its mode, and its output's type."""

from collections.abc import Mapping

import numpy as np

from hipclaim.graph.arrays import rounded
from hipclaim_reference.bounds.arithmetic import Number
from hipclaim_reference.bounds.estimate import Estimate, is_no_error
from hipclaim_reference.ops import Problem
from hipclaim_reference.ops.pointwise.modes import binary, select, truth, unary
from hipclaim_reference.ops.pointwise.rules import (
    Reading,
    accumulation_of,
    parameters_of,
    precision_of,
    reading_of,
)


def evaluate(problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
    out = problem.node.ports["out_0"]
    result = _applied(problem, inputs)
    if out.dtype == "boolean":
        result = truth(result)
    elif not out.type.is_float:
        # An integer that does not fit may wrap or saturate.
        fits = result.value - result.error > out.type.lowest - 1
        fits &= result.value + result.error < out.type.largest + 1
        result = result.undefined_where(~fits)
    return {"out_0": result.estimate}


def _applied(problem: Problem, inputs: Mapping[str, Estimate]) -> Number:
    node, precision = problem.node, precision_of(problem)
    mode, parameters = node.attrs["operation"], parameters_of(node)
    if mode == "gen_index":
        return precision(np.indices(node.ports["out_0"].dims, sparse=True)[node.attrs["axis"]])
    a, *others = (precision(_read(inputs[port], reading_of(node, port))) for port in sorted(inputs))
    if mode == "binary_select":
        return select(a, *others)
    if not others:
        return _given(unary(mode, a, parameters), a)
    sums = [accumulation_of(problem, port) for port in sorted(inputs)]
    return _given(binary(mode, a, others[0], parameters, sums), a, others[0])


def _given(result: Number, *operands: Number) -> Number:
    """Undefined with any operand; and where it is made finite from an infinity that may be NaN."""
    for operand in operands:
        if not is_no_error(operand.error):
            may_be_nan = np.isinf(operand.value) & (operand.error > 0) & np.isfinite(result.value)
            result = result.undefined_where(np.isinf(operand.error) | may_be_nan)
    return result


def _read(known: Estimate, reading: Reading) -> Estimate:
    if known.is_exact and not reading.conversion:
        return known
    value, error = known
    size = np.where(np.isfinite(value), np.abs(value), 0.0)
    error = np.where((error > 0) & (size + error > reading.largest), np.inf, error)
    if reading.conversion:
        is_held = (error == 0) & (rounded(size, "float") == size)
        error = error + np.where(is_held, 0.0, reading.conversion * size)
    return Estimate(value, error)
