"""A user's function, called on one node, and how it responds when its inputs move."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hipclaim.graph.arrays import Values
from hipclaim.graph.node import Node
from hipclaim.ops.user.calls import OpError, blamed, resolved
from hipclaim.ops.user.op import UserOp

ByPort = Mapping[str, Values]
Moves = Callable[[Values], Iterator[Values]]
_RANDOM_MOVES = 8
_CODES = 127  # A prime, so that a stride is rarely a multiple of it.


@dataclass(frozen=True)
class Function:
    op: UserOp
    node: Node

    @classmethod
    def of(cls, node: Node) -> "Function":
        assert isinstance(node.op, UserOp)
        return cls(node.op, node)

    def __call__(self, inputs: ByPort) -> dict[str, Values]:
        returned = self._returned(self._arguments(inputs))
        return {port: self._checked(port, returned[port]) for port in self.op.outputs}

    def in_float32(self, inputs: ByPort) -> dict[str, Values]:
        """What the formula gives in a kernel's precision, or NaN if it cannot run in that."""
        try:
            returned = self._returned(self._arguments(inputs, np.float32))
        except OpError:
            return dict.fromkeys(self.op.outputs, np.array(np.nan))
        return {port: np.asarray(result, np.float64) for port, result in returned.items()}

    def _returned(self, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
        with blamed(self.op.label, "its function"), np.errstate(all="ignore"):
            returned = self.op.function(**arguments)
        ports = self.op.outputs
        if isinstance(returned, tuple) and len(returned) == len(ports):
            returned = dict(zip(ports, returned, strict=True))
        elif not isinstance(returned, Mapping | tuple):
            returned = {ports[0]: returned}
        if not isinstance(returned, Mapping) or set(returned) != set(ports):
            cause = f"its function must return an array for each of {', '.join(ports)}, in a tuple"
            raise OpError(self.op.label, cause)
        return returned

    def scale(self, port: str, inputs: ByPort) -> Values:
        given, dims = self.op.bounds[port].scale, self.node.ports[port].dims
        arguments = self._arguments(inputs) if callable(given) else {}
        with blamed(self.op.label, "its bound's scale"):
            scale: Values = np.abs(np.broadcast_to(resolved(given, arguments), dims), dtype=float)
        return scale

    def reach(self, inputs: ByPort, results: ByPort, steps: ByPort, moves: Moves) -> ByPort:
        """How far each result strays. Inputs move one at a time, so that none hides another."""
        total = {port: np.zeros(result.shape) for port, result in results.items()}
        for name, step in steps.items():
            farthest = {port: np.zeros(result.shape) for port, result in results.items()}
            for move in moves(step):
                moved = self({**inputs, name: self._moved(name, inputs[name], move)})
                for port, now in moved.items():
                    farthest[port] = np.maximum(farthest[port], _distance(now, results[port]))
            total = {port: total[port] + farthest[port] for port in results}
        return total

    def _moved(self, port: str, values: Values, step: Values) -> Values:
        """Not out of the domain, where the function need have no value."""
        lo, hi = self.op.domain(self.node, port) or (-np.inf, np.inf)
        moved = np.clip(values + step, np.minimum(lo, values), np.maximum(hi, values))
        return np.where(np.isfinite(values), moved, values)

    def _arguments(self, inputs: ByPort, real: type = np.float64) -> dict[str, Any]:
        """Copies, which the function may change; of a type that can index or mask."""
        arrays: dict[str, Any] = {}
        for port, values in inputs.items():
            dtype = self.node.ports[port].type
            kind = real if dtype.is_float else bool if dtype.name == "boolean" else np.int64
            arrays[port] = np.array(values, kind)
        return self.op.arguments(arrays, self.node.attrs)

    def _checked(self, port: str, returned: object) -> Values:
        dims = self.node.ports[port].dims
        if not isinstance(returned, np.ndarray | np.generic):
            found = f"{type(returned).__name__}, not a NumPy array"
        elif returned.dtype.kind not in "biu" and returned.dtype != np.float64:
            found = f"{returned.dtype}, but a reference computes in float64"
        elif returned.shape != dims:
            found = f"the shape {list(returned.shape)}, but the case has {list(dims)}"
        else:
            values: Values = np.asarray(returned, np.float64)
            return values if self.node.ports[port].type.is_float else np.trunc(values)
        raise OpError(self.op.label, f"for {port}, its function returned {found}")


def random_moves(step: Values) -> Iterator[Values]:
    """Either way, by one to two steps, so that a sum strays by the root of its squares."""
    random = np.random.default_rng(0)
    for _ in range(_RANDOM_MOVES):
        draw = random.uniform(-1, 1, step.shape)
        yield step * (draw + np.sign(draw))


def corner_moves(step: Values) -> Iterator[Values]:
    """All elements go one way; then any two go apart, unless their indices have one remainder."""
    yield step
    yield -step
    codes = np.arange(step.size).reshape(step.shape) % _CODES
    for bit in range(_CODES.bit_length()):
        yield np.where(codes >> bit & 1, -step, step)


def _distance(a: Values, b: Values) -> Values:
    apart = np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0.0, np.abs(a - b))
    return np.where(np.isnan(apart), np.inf, apart)
