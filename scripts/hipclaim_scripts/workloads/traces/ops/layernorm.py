"""Calls of layer and RMS normalisation."""

from collections.abc import Iterator, Mapping

from hipclaim.authoring.ops.layernorm import layernorm, layernorm_backward
from hipclaim.authoring.ops.rmsnorm import rmsnorm, rmsnorm_backward
from hipclaim.authoring.problem import Problem, scalar
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.traces.calls import Call, Converter, Tensor
from hipclaim_scripts.workloads.traces.memory import packed
from hipclaim_scripts.workloads.traces.ops._norms import gradients_assumed, norm_case
from hipclaim_scripts.workloads.traces.ops._results import unsqueezed, working_type
from hipclaim_scripts.workloads.wanted import Assuming


def _rows(call: Call, index: int) -> tuple[Tensor, int]:
    """The input, with a dim that counts its rows, and how many of its dims are normalised."""
    x, shape = call.tensor(index), call.integers(index + 1)
    if not shape or x.dims[-len(shape) :] != shape:
        raise HipclaimError("normalized_shape is not the end of its input's dims")
    return unsqueezed(x, (1, *shape) if x.dims == shape else x.dims), len(shape)


def _layer_norm(call: Call) -> Iterator[Assuming]:
    x, count = _rows(call, 0)
    problem = layernorm(x.dims, count, epsilon=scalar(call.number(4), dtype=working_type(x.type)))
    given = {"scale": call.optional_tensor(2), "bias": call.optional_tensor(3)}
    yield _case(problem, {"x": x, "y": packed(x.dims, x.type)}, given)


def _layer_norm_backward(call: Call) -> Iterator[Assuming]:
    x, count = _rows(call, 1)
    given = {"mean": call.tensor(3), "inv_variance": call.tensor(4)}
    problem, assumed = layernorm_backward(x.dims, count), gradients_assumed(call.flags(7))
    yield _case(problem, _large(call, x), {"scale": call.optional_tensor(5), **given}, *assumed)


def _rms_norm(call: Call) -> Iterator[Assuming]:
    x, count = _rows(call, 0)
    wide = working_type(x.type)
    epsilon = scalar(call.number(3, 2 * DATA_TYPES[wide].roundoff), dtype=wide)
    problem = rmsnorm(x.dims, count, epsilon=epsilon)
    yield _case(problem, {"x": x, "y": packed(x.dims, x.type)}, {"scale": call.optional_tensor(2)})


def _rms_norm_backward(call: Call) -> Iterator[Assuming]:
    x, count = _rows(call, 1)
    given = {"scale": call.optional_tensor(4), "inv_rms": call.tensor(3)}
    assumed = gradients_assumed(call.flags(5))
    yield _case(rmsnorm_backward(x.dims, count), _large(call, x), given, *assumed)


def _large(call: Call, x: Tensor) -> dict[str, Tensor]:
    return {"x": x, "dy": unsqueezed(call.tensor(0), x.dims), "dx": packed(x.dims, x.type)}


def _case(
    problem: Problem, large: Mapping[str, Tensor], small: Mapping[str, Tensor | None], *assumed: str
) -> Assuming:
    shaped = {n: own and unsqueezed(own, problem.operands[n].dims) for n, own in small.items()}
    return norm_case(problem, large, shaped, *assumed)


CONVERTERS: dict[str, Converter] = {
    "aten::native_layer_norm": _layer_norm,
    "aten::native_layer_norm_backward": _layer_norm_backward,
    "aten::_fused_rms_norm": _rms_norm,
    "aten::_fused_rms_norm_backward": _rms_norm_backward,
}
