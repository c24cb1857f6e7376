"""Calls of group normalisation. It has no op, so its channels are split into (groups, members)
and it is composed of reductions and pointwise nodes."""

from collections.abc import Iterator

from hipclaim.authoring.ops.composing import standardised
from hipclaim.authoring.problem import between, sizes
from hipclaim.ops._norm import kept_dims
from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.traces.calls import Call, Converter, Tensor
from hipclaim_scripts.workloads.traces.memory import like, packed
from hipclaim_scripts.workloads.traces.ops._composed import Composed
from hipclaim_scripts.workloads.traces.ops._results import unsqueezed
from hipclaim_scripts.workloads.wanted import Assuming


class _Groups(Composed):
    def __init__(self, x: Tensor, groups: int) -> None:
        if len(x.dims) < 2 or groups < 1 or x.dims[1] % groups:
            raise HipclaimError("its groups do not divide its input's channels")
        super().__init__(x.type)
        self._groups = groups
        self.dims = self.split(x, 1).dims
        self.within = tuple(range(2, len(self.dims)))
        self.across = (0, *self.within[1:])  # The axes along which a parameter is shared.

    def split(self, x: Tensor, axis: int) -> Tensor:
        members, step = x.dims[axis] // self._groups, x.strides[axis]
        dims = (*x.dims[:axis], self._groups, members, *x.dims[axis + 1 :])
        return Tensor(dims, (*x.strides[:axis], step * members, *x.strides[axis:]), x.type)

    def parameter(self, x: Tensor) -> Tensor:
        return unsqueezed(self.split(x, 0), kept_dims(self.dims, (1, 2)))

    def statistic(self, x: Tensor) -> Tensor:
        return unsqueezed(x, kept_dims(self.dims, (0, 1)))

    def label(self, name: str, x: Tensor) -> str:
        return f"{name}_{sizes(x.dims)}_groups{self._groups}"


def _forward(call: Call) -> Iterator[Assuming]:
    """(x, weight, bias, N, C, H * W, groups, epsilon)."""
    x, weight, bias = call.tensor(0), call.optional_tensor(1), call.optional_tensor(2)
    groups = _Groups(x, call.integer(6))
    source = groups.given("x", groups.split(x, 1))
    y, statistics = standardised(source, groups.within, call.number(7))
    if weight:
        y *= groups.given("scale", groups.parameter(weight))
    if bias:
        y += groups.given("bias", groups.parameter(bias))
    groups.keep("y", y, groups.split(like(x), 1))
    # Copies, so that y is made from statistics that are not rounded.
    for name, statistic in statistics.items():
        saved = packed(statistic.dims, (weight or bias or x).type)
        groups.keep(name, statistic.apply("identity"), saved)
    yield groups.case(groups.label("groupnorm", x))


def _backward(call: Call) -> Iterator[Assuming]:
    """(dy, x, mean, 1/std, weight, N, C, H * W, groups, mask)."""
    x, weight, wanted = call.tensor(1), call.optional_tensor(4), call.flags(9)
    groups = _Groups(x, call.integer(8))
    dy = groups.given("dy", groups.split(call.tensor(0), 1))
    if any(wanted[:2]):
        source = groups.given("x", groups.split(x, 1))
        mean = groups.given("mean", groups.statistic(call.tensor(2)), between(-0.25, 0.25))
        inverse = groups.given("inv_variance", groups.statistic(call.tensor(3)), between(0.5, 2))
        normal = (source - mean) * inverse
    if wanted[0]:
        scaled = dy * groups.given("scale", groups.parameter(weight)) if weight else dy
        along = normal * (scaled * normal).reduced("avg", groups.within)
        dx = (scaled - scaled.reduced("avg", groups.within) - along) * inverse
        groups.keep("dx", dx, groups.split(like(x), 1))
    parameter = groups.parameter(packed(x.dims[1:2], (weight or x).type))
    if wanted[1]:
        groups.keep("dscale", (dy * normal).reduced("add", groups.across), parameter)
    if wanted[2]:
        groups.keep("dbias", dy.reduced("add", groups.across), parameter)
    yield groups.case(groups.label("groupnormbwd", x))


CONVERTERS: dict[str, Converter] = {
    "aten::native_group_norm": _forward,
    "aten::native_group_norm_backward": _backward,
}
