"""Running a user's NumPy function: plainly, or traced, so that its bounds can be derived."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hipclaim.graph.arrays import Values, numpy_type
from hipclaim.graph.node import Node
from hipclaim.ops.user.calls import OpError, blamed, resolved
from hipclaim.ops.user.op import UserOp
from hipclaim.ops.user.results import Marks, results_of
from hipclaim_reference.bounds.derive import Derived, derive
from hipclaim_reference.bounds.estimate import Estimate
from hipclaim_reference.bounds.noise import Noise
from hipclaim_reference.bounds.setting import Setting
from hipclaim_reference.ops.base import Problem
from hipclaim_reference.tracing.array import NOISE, Traced, plain
from hipclaim_reference.tracing.narrow import note_narrow
from hipclaim_reference.tracing.scope import Scope

ByPort = Mapping[str, Values]
Returned = tuple[dict[str, Any], dict[str, Marks]]


@dataclass(frozen=True)
class Function:
    op: UserOp
    node: Node

    @classmethod
    def of(cls, node: Node) -> "Function":
        assert isinstance(node.op, UserOp)
        if node.op.using == "torch":
            from hipclaim_reference.ops.user_torch import TorchFunction

            return TorchFunction(node.op, node)
        return cls(node.op, node)

    def __call__(self, inputs: ByPort) -> dict[str, Values]:
        """An element that the function marks as having no value is 0."""
        return self.marked(inputs)[0]

    @np.errstate(all="ignore")
    def marked(self, inputs: ByPort) -> tuple[dict[str, Values], dict[str, Marks]]:
        if self.node.outputs.keys() <= self.op.bounds.keys():
            returned, marks = self.op.call(self._arguments(inputs))
        else:
            returned, marks = self._traced(Noise(np, Setting()), inputs, {})
        results = {}
        for port, tensor in self.node.outputs.items():
            values = np.asarray(self._checked(port, returned[port], marks[port]), np.float64)
            results[port] = values if tensor.type.is_float else np.trunc(values)
        return results, marks

    def in_float32(self, inputs: ByPort) -> dict[str, Values]:
        """What the formula gives in a kernel's precision, or NaN if it cannot run in that."""
        try:
            with np.errstate(all="ignore"):
                returned, marks = self.op.call(self._arguments(inputs, np.float32))
        except OpError:
            return dict.fromkeys(self.op.outputs, np.array(np.nan))
        return {p: np.asarray(_blanked(r, marks[p]), np.float64) for p, r in returned.items()}

    def would_wrap(self, inputs: ByPort) -> bool:
        """Whether integers of the tensors' own types, in place of int64, give another result."""
        own = {
            port: np.array(inputs[port], numpy_type(tensor.dtype))
            for port, tensor in self.node.inputs.items()
            if not tensor.type.is_float
        }
        try:
            with np.errstate(all="ignore"):
                wide, narrow = (self.op.call(self._arguments(inputs) | a)[0] for a in ({}, own))
        except OpError:
            return False
        return not all(np.array_equal(wide[p], narrow[p], equal_nan=True) for p in wide)

    def scale(self, port: str, inputs: ByPort) -> Values:
        given = self.op.bounds[port].scale if port in self.op.bounds else 0
        arguments = self._arguments(inputs) if callable(given) else {}
        with blamed(self.op.label, "its bound's scale"):
            found = np.broadcast_to(resolved(given, arguments), self.node.ports[port].dims)
            scale: Values = np.abs(found, dtype=float)
        return scale

    def derived(
        self, problem: Problem, inputs: Mapping[str, Estimate], ports: Collection[str]
    ) -> dict[str, Derived]:
        values = {port: known.value for port, known in inputs.items()}
        errors = {port: known.error for port, known in inputs.items() if not known.is_exact}
        marks: dict[str, Marks] = {}

        def run(noise: Noise) -> ByPort:
            returned, own = self._traced(noise, values, errors)
            marks.update(marks or own)  # The reference's.
            return {port: self._checked(port, returned[port], marks[port]) for port in ports}

        setting = Setting.of(self.node, problem.numerics, problem.textures)
        found = derive(run, np, setting, {port: self.node.ports[port].type for port in ports})
        return {
            port: Derived(*with_marks(Estimate(value, error), marks[port]), ties)
            for port, (value, error, ties) in found.items()
        }

    def _traced(self, noise: Noise, inputs: ByPort, errors: ByPort) -> Returned:
        arguments, token = self._arguments(inputs), NOISE.set(noise)
        try:
            for port in inputs:
                tensor, values = self.node.ports[port], arguments[port]
                if tensor.type.is_float:
                    values = noise.input(values, errors.get(port))
                elif port in errors and not noise.is_silent:
                    values = np.rint(noise.input(values * 1.0, errors[port])).astype(values.dtype)
                kind = tensor.dtype if tensor.type.is_float else "double"
                arguments[port] = Traced(values, kind, is_stored=port in self.node.outputs)
                if noise.may_narrow and tensor.type.bits <= 16:
                    note_narrow(arguments[port].values)
            with blamed(self.op.label, "its function"):
                returned = Scope().of(self.op.function)(**arguments)
            results, marks = results_of(self.op, returned, arguments)
            with blamed(self.op.label, "its function"):
                return (
                    {port: plain(result) for port, result in results.items()},
                    {port: [(plain(at), mark) for at, mark in own] for port, own in marks.items()},
                )
        finally:
            NOISE.reset(token)

    def _arguments(self, inputs: ByPort, real: type = np.float64) -> dict[str, Any]:
        """Copies, which the function may change; of a type that can index or mask."""
        arrays: dict[str, Any] = {}
        for port, values in inputs.items():
            dtype = self.node.ports[port].type
            kind = real if dtype.is_float else bool if dtype.name == "boolean" else np.int64
            arrays[port] = np.array(values, kind)
        return self.op.arguments_in(self.node, arrays)

    def _checked(self, port: str, returned: object, marks: Marks) -> Any:
        dims = self.node.ports[port].dims
        if isinstance(returned, int | float):
            returned = np.array(returned)
        if not isinstance(returned, np.ndarray | np.generic):
            found = f"{type(returned).__name__}, not a NumPy array"
        elif returned.dtype.kind not in "biu" and returned.dtype != np.float64:
            found = f"{returned.dtype}, but a reference computes in float64"
        elif (returned.shape or (1,)) != dims:
            found = f"the shape {list(returned.shape)}, but the case has {list(dims)}"
        else:
            return _blanked(returned, marks).reshape(dims)
        raise OpError(self.op.label, f"for {port}, its function returned {found}")


def with_marks(known: Estimate, marks: Marks) -> Estimate:
    value, error = known
    for at, mark in marks:
        value, error = np.where(at, mark, value), np.where(at, np.inf, error)
    return Estimate(value, error)


def _blanked(values: Any, marks: Marks) -> Any:
    for at, _ in marks:
        values = np.where(at, 0, values)
    return values
