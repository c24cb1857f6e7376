"""Trying a formula on a small copy of its node, to learn which inputs it can take."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import inf, prod

import numpy as np
from msgspec.structs import replace

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values
from hipclaim.graph.node import Dims, Node
from hipclaim.graph.tensor import strides_for
from hipclaim.ops.user.calls import OpError
from hipclaim.ops.user.shapes import NeedsDomain, tried
from hipclaim.util.schema import FrozenMap
from hipclaim_reference.fills import largest_in
from hipclaim_reference.ops.bands import rows_of
from hipclaim_reference.ops.user_inputs import op_of
from hipclaim_reference.ops.user_numpy import Function

_SMALL = 2**16
_LONGEST = 2**12  # A formula may pair each place along an axis with every other.
# A node that cannot be shrunk to this many elements is not tried.
_LARGEST_TRIED = 2**24
# Enough rows for every band of a fill; then sizes that a formula's groups may divide.
_SHORT_AXES = (12, 128)
# A result is kept this far below the largest, for data that the trial did not draw.
_HEADROOM = 4
_MOST = 0.75


@dataclass(frozen=True)
class Trial:
    node: Node
    growth: Mapping[str, float]  # By output, how many times the terms each sum may really have.

    @classmethod
    def of(cls, node: Node) -> "Trial":
        trial = cls(node, dict.fromkeys(node.outputs, 1.0))
        while _size(trial.node) > _SMALL or _longest(trial.node) > _LONGEST:
            smaller = []
            for each in trial._smaller():
                smaller.append(each)
                if each.growth == trial.growth:  # No output sums over that axis, so none is better.
                    break
            if not smaller:
                break
            trial = min(smaller, key=lambda each: max(each.growth.values()))
        return trial

    @property
    def is_possible(self) -> bool:
        return _size(self.node) <= _LARGEST_TRIED

    def undefined(self, inputs: Mapping[str, Values]) -> float:
        """How many results are NaN."""
        results = self._results(inputs)
        return sum(np.isnan(result).sum() for result in results.values()) if results else inf

    def misfits(self, inputs: Mapping[str, Values], cancels: bool) -> float:
        """How many results are NaN, or near their type's limit at the node's real size."""
        results, count = self._results(inputs), 0
        for port, result in results.items():
            tensor = self.node.ports[port]
            room = largest_in(Numerics(), tensor)
            # A narrower type is mostly filled to its ends on purpose.
            if tensor.type.bits >= 16:
                room /= _HEADROOM if tensor.type.is_float else 1
                room /= self.growth[port] ** (0.5 if cancels and tensor.type.is_float else 1)
            fits = (np.abs(result) <= room) & (result >= tensor.type.lowest)
            count += int((~fits).sum())
        return count if results else inf

    @np.errstate(all="ignore")
    def mixes_rows(self, inputs: Mapping[str, Values], port: str) -> bool:
        """Whether most of the largest output depends on an input's first row, as a batch norm's."""
        changed = np.array(inputs[port])
        changed.reshape(rows_of(self.node.ports[port]), -1)[0] = inputs[port].max()
        before, after = self._results(inputs), self._results({**inputs, port: changed})
        out = max(self.node.outputs, key=lambda name: self.node.ports[name].size)
        return bool(before and after and (abs(before[out] - after[out]) > 0).mean() > _MOST)

    def _results(self, inputs: Mapping[str, Values]) -> Mapping[str, Values]:
        try:
            return Function.of(self.node)(inputs)
        except OpError:  # If it is so on the case's own values, the reference will say why.
            return {}

    def _smaller(self) -> Iterator["Trial"]:
        """For each axis of the largest input, the first way to shorten it that the op takes."""
        dims = {port: tensor.dims for port, tensor in self.node.inputs.items()}
        largest = max(dims, key=lambda port: prod(dims[port]))
        for axis in range(len(dims[largest])):
            for shorter in _shortened(dims, largest, axis):
                if node := _resized(self.node, shorter):
                    ratio = max(prod(dims[port]) / prod(shorter[port]) for port in dims)
                    growth = {
                        port: self.growth[port]
                        * max(1, ratio * t.size / self.node.ports[port].size)
                        for port, t in node.outputs.items()
                    }
                    yield Trial(node, growth)
                    break


def _size(node: Node) -> int:
    return max(tensor.size for tensor in node.ports.values())


def _longest(node: Node) -> int:
    return max(size for tensor in node.inputs.values() for size in tensor.dims)


def _shortened(dims: Mapping[str, Dims], port: str, axis: int) -> Iterator[dict[str, Dims]]:
    """Which other axes are tied to this one is unknown, so these are guesses."""
    rank, size = len(dims[port]), dims[port][axis]
    alike = [other for other, d in dims.items() if len(d) == rank and d[axis] == size]
    for short in (short for short in _SHORT_AXES if 2 * short <= size):
        for ports in dict.fromkeys([(port,), tuple(alike)]):
            yield {**dims, **{p: (*dims[p][:axis], short, *dims[p][axis + 1 :]) for p in ports}}
        # Then all of its size; and those that hold its offsets, its halves or its pairs.
        related = {size + 1: short + 1, size // 2: short // 2, 2 * size: 2 * short}
        for sizes in ({size: short}, related | {size: short}):
            yield {each: tuple(sizes.get(n, n) for n in d) for each, d in dims.items()}


def _resized(node: Node, dims: Mapping[str, Dims]) -> Node | None:
    exact = {port: t.dtype for port, t in node.inputs.items() if not t.type.is_float}
    try:
        results = tried(op_of(node), dims, node.attrs, exact, advises=False)
    except NeedsDomain:
        raise
    except OpError:
        return None
    sizes = {port: result.dims for port, result in results.items()} | dict(dims)
    ports = {
        port: replace(tensor, dims=sizes[port], strides=strides_for(sizes[port]))
        for port, tensor in node.ports.items()
    }
    return replace(node, ports=FrozenMap(ports))
