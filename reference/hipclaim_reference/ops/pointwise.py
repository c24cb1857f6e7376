"""Pointwise functions."""

import ctypes
from collections.abc import Mapping
from dataclasses import replace
from math import inf, sqrt
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hipclaim.arrays import rounded
from hipclaim.dtypes import DATA_TYPES
from hipclaim.engine import Numerics
from hipclaim.fills import Fill
from hipclaim.graph import Node
from hipclaim.ops.pointwise import ARITY
from hipclaim_reference.arithmetic import Number, Precision
from hipclaim_reference.estimate import Estimate, Texture
from hipclaim_reference.fills import Recipe
from hipclaim_reference.gpu import DevicePrecision, Gpu, Result, View
from hipclaim_reference.ops import Batch, Problem, Reference
from hipclaim_reference.ops._curves import Parameters
from hipclaim_reference.ops._pointwise_fills import recipe_for
from hipclaim_reference.ops._pointwise_modes import (
    Accumulation,
    binary,
    select,
    truth,
    unary,
    undefined,
)
from hipclaim_reference.sums import accumulator, start_share

SOURCE = Path(__file__).with_suffix(".hip")

# In the order of `enum Mode`.
MODES = sorted(ARITY)
_LINEAR = ("add", "sub", "mul", "neg", "identity")
_KEEPS_INTEGERS = (*_LINEAR, "abs", "add_square", "max_op", "min_op", "binary_select")
_GIVES_INTEGERS = ("cmp_", "logical_", "ceil", "floor", "gen_index")


class _Reading(NamedTuple):
    """What can happen to an input on its way into the function."""

    largest: float  # A result past this may have overflowed its tensor.
    conversion: float  # The relative error of narrowing it to the compute type.


class _DeviceOperand(ctypes.Structure):
    _fields_ = (
        ("view", View),
        *((name, ctypes.c_double) for name in (*_Reading._fields, *Accumulation._fields)),
    )


class _DeviceFunction(ctypes.Structure):
    _fields_ = (
        ("precision", DevicePrecision),
        *((name, ctypes.c_double) for name in Parameters._fields),
        ("mode", ctypes.c_int),
        ("arity", ctypes.c_int),
    )


class Pointwise(Reference):
    is_elementwise = True

    def lacks(self, node: Node) -> str | None:
        mode, parameters = node.attrs["operation"], Parameters.of(node.attrs)
        if mode.startswith("softplus") and parameters.beta == 0:
            return "a softplus_beta of 0"
        return None

    def recipes(self, node: Node, fill: Fill, numerics: Numerics) -> Mapping[str, Recipe]:
        recipes = {port: recipe_for(node, port, fill, numerics) for port in node.inputs}
        return {port: recipe for port, recipe in recipes.items() if recipe}

    def scales(self, node: Node) -> bool:
        return node.attrs["operation"] in ("mul", "div")

    def texture(self, problem: Problem, usual: Texture) -> Texture:
        node, textures = problem.node, problem.textures
        mode = node.attrs["operation"]
        terms = max(texture.terms for texture in textures.values()) if mode in _LINEAR else 1
        others = [node.ports[port] for port, texture in textures.items() if texture.step < 1]
        if mode.startswith(_GIVES_INTEGERS) or (mode in _KEEPS_INTEGERS and not others):
            return replace(usual, step=1.0, terms=terms)
        # A few small integers have a few images, whose sums are not exact.
        is_few = all(tensor.size == 1 for tensor in others)
        return replace(usual, repeats=usual.repeats or is_few or _copies(node), terms=terms)

    def batches(self, node: Node) -> list[Batch]:
        dims = node.ports["out_0"].dims
        counted = node.attrs["axis"] if node.attrs["operation"] == "gen_index" else None
        batches = []
        for from_end in range(1, len(dims) + 1):
            axes = {
                port: len(tensor.dims) - from_end
                for port, tensor in node.ports.items()
                if len(tensor.dims) >= from_end and tensor.dims[-from_end] == dims[-from_end]
            }
            if axes["out_0"] != counted:
                batches.append(Batch(dims[-from_end], axes))
        return batches

    def on_cpu(self, problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
        out = problem.node.ports["out_0"]
        result = _applied(problem, inputs)
        if out.dtype == "boolean":
            result = truth(result)
        elif not out.type.is_float:
            # An integer that does not fit may wrap or saturate.
            fits = result.value - result.error > out.type.lowest - 1
            fits &= result.value + result.error < out.type.largest + 1
            result = undefined(result, ~fits)
        return {"out_0": result.estimate}

    def on_gpu(
        self, problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
    ) -> None:
        node = problem.node
        mode, out = node.attrs["operation"], node.ports["out_0"]
        views = {port: view.broadcast(out.dims) for port, view in inputs.items()}
        if mode == "gen_index":
            steps = [int(axis == node.attrs["axis"]) for axis in range(len(out.dims))]
            views["in_0"] = View.of(0, "double", out.dims, steps)
        operands = [
            _DeviceOperand(views[port].merged(), *_reading(node, port), *_summed(problem, port))
            for port in sorted(views)
        ]
        function = _DeviceFunction(
            DevicePrecision(*_precision(problem)),
            *Parameters.of(node.attrs),
            MODES.index(mode),
            len(operands),
        )
        operands += [_DeviceOperand()] * (3 - len(operands))
        gpu.launch(SOURCE, "pointwise", out.size, function, *operands, outputs["out_0"])


def _copies(node: Node) -> bool:
    """Whether many results may be one number other than 0: a clip, or a broadcast input's."""
    mode, parameters = node.attrs["operation"], Parameters.of(node.attrs)
    size = node.ports["out_0"].size
    stretched = [tensor.size < size for port, tensor in node.inputs.items() if port != "in_2"]
    if mode == "relu_fwd" and (parameters.lo != 0 or parameters.hi < inf):
        return True
    return any(stretched) if mode in ("max_op", "min_op", "binary_select") else all(stretched)


def _applied(problem: Problem, inputs: Mapping[str, Estimate]) -> Number:
    node, precision = problem.node, _precision(problem)
    mode, parameters = node.attrs["operation"], Parameters.of(node.attrs)
    if mode == "gen_index":
        return precision(np.indices(node.ports["out_0"].dims, sparse=True)[node.attrs["axis"]])
    a, *others = (precision(_read(inputs[port], _reading(node, port))) for port in sorted(inputs))
    if mode == "binary_select":
        return select(a, *others)
    if not others:
        return undefined(unary(mode, a, parameters), np.isinf(a.error))
    sums = [_summed(problem, port) for port in sorted(inputs)]
    result = binary(mode, a, others[0], parameters, sums)
    return undefined(result, np.isinf(a.error + others[0].error))


def _read(known: Estimate, reading: _Reading) -> Estimate:
    if known.is_exact and not reading.conversion:
        return known
    value, error = known
    size = np.where(np.isfinite(value), np.abs(value), 0.0)
    error = np.where((error > 0) & (size + error > reading.largest), np.inf, error)
    if reading.conversion:
        is_held = (error == 0) & (rounded(size, "float") == size)
        error = error + np.where(is_held, 0.0, reading.conversion * size)
    return Estimate(value, error)


def _computes_in_integers(node: Node) -> bool:
    types = [DATA_TYPES[node.attrs["compute_data_type"]], *(t.type for t in node.inputs.values())]
    mode = node.attrs["operation"]
    is_closed = mode in (*_KEEPS_INTEGERS, "div") or mode.startswith(_GIVES_INTEGERS)
    return is_closed and not any(dtype.is_float for dtype in types)


def _precision(problem: Problem) -> Precision:
    if _computes_in_integers(problem.node) and not problem.node.ports["out_0"].type.is_float:
        return Precision(0.0, 0.0, 0.0, 0.0)
    return Precision.of(problem.node, problem.numerics)


def _reading(node: Node, port: str) -> _Reading:
    dtype, compute = node.ports[port].type, accumulator(node)
    narrows = dtype.name in ("double", "int32", "int64") and compute.name != "double"
    conversion = compute.roundoff if narrows and not _computes_in_integers(node) else 0.0
    return _Reading(dtype.largest if dtype.is_float else inf, conversion)


def _summed(problem: Problem, port: str) -> Accumulation:
    node, texture = problem.node, problem.textures[port]
    share = start_share(node, node.ports[port].type, texture, problem.numerics)
    return Accumulation(share, 2 * sqrt(texture.terms))


REFERENCES = {"Pointwise": Pointwise()}
