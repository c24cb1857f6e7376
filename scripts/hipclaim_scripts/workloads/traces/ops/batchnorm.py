"""Calls of batch normalisation, by PyTorch's own kernels, cuDNN's or MIOpen's."""

from collections.abc import Iterator, Mapping
from functools import partial

from hipclaim.authoring.ops import batchnorm
from hipclaim.authoring.ops.composing import Composer
from hipclaim.authoring.problem import Operand, Problem, between, scalar, sizes
from hipclaim.ops._norm import RUNNING, kept_dims
from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.traces.calls import Call, Converter, Tensor
from hipclaim_scripts.workloads.traces.memory import like, packed
from hipclaim_scripts.workloads.traces.ops._norms import gradients_assumed, norm_case
from hipclaim_scripts.workloads.traces.ops._results import unsqueezed, working_type
from hipclaim_scripts.workloads.wanted import Assuming

_APART_ASSUMED = "running statistics that PyTorch updates in place go to buffers of their own"


def _forward(call: Call, *, is_training: bool | None = None) -> Iterator[Assuming]:
    """(x, weight, bias, running mean, running variance, training, momentum, epsilon). An op may
    lack the running statistics, or have `training` in its name."""
    x, scale, bias = _input(call, 0), call.optional_tensor(1), call.optional_tensor(2)
    has_running = len(call.args) > 3 and isinstance(call.args[3], Tensor | None)
    mean, variance = (call.optional_tensor(at) if has_running else None for at in (3, 4))
    at = 5 if has_running else 3
    if is_training is None:
        is_training, at = call.flag(at), at + 1
    number = partial(scalar, dtype=working_type(x.type))
    epsilon, parameters = number(call.number(at + 1)), {"scale": scale, "bias": bias}
    if not is_training:
        problem = batchnorm.batchnorm_from_variance(x.dims, epsilon=epsilon)
        yield _case(problem, x, {"y": like(x)}, parameters | {"mean": mean, "variance": variance})
    elif mean and variance:
        momentum = number(call.number(at))
        problem = batchnorm.batchnorm_training(
            x.dims, running=True, epsilon=epsilon, momentum=momentum
        )
        running = dict(zip(RUNNING, (mean, variance, mean, variance), strict=True))
        yield _case(problem, x, {"y": like(x)}, parameters | running, _APART_ASSUMED)
    else:
        problem = batchnorm.batchnorm_training(x.dims, epsilon=epsilon)
        yield _case(problem, x, {"y": like(x)}, parameters)


def _native_backward(call: Call) -> Iterator[Assuming]:
    """(dy, x, weight, running mean and variance, saved mean and 1/std, train, epsilon, mask)."""
    dy, x, assumed = call.tensor(0), _input(call, 1), gradients_assumed(call.flags(9))
    yield _backward(call, x, dy, *assumed) if call.flag(7) else _frozen(call, x, dy, *assumed)


def _vendor_backward(call: Call) -> Iterator[Assuming]:
    yield _backward(call, _input(call, 0), call.tensor(1))


def _backward(call: Call, x: Tensor, dy: Tensor, *assumed: str) -> Assuming:
    scale, mean, inverse = (call.optional_tensor(at) for at in (2, 5, 6))
    if not (mean and inverse):
        raise HipclaimError("it is not given the statistics that the forward pass saved")
    channels = {"scale": scale, "mean": mean, "inv_variance": inverse}
    channels |= dict.fromkeys(("dscale", "dbias"), scale) if scale else {}
    problem = batchnorm.batchnorm_backward(x.dims)
    return _case(problem, x, {"dy": dy, "dx": like(x)}, channels, *assumed)


def _frozen(call: Call, x: Tensor, dy: Tensor, *assumed: str) -> Assuming:
    """The gradients of inference, for which there is no op."""
    composer, channel = Composer(working_type(x.type)), kept_dims(x.dims, (1,))
    others = (0, *range(2, len(x.dims)))
    gradient, source = (composer.given(name, Operand(x.dims)) for name in ("dy", "x"))
    scale, mean = (composer.given(name, Operand(channel)) for name in ("scale", "mean"))
    variance = composer.given("variance", Operand(channel, recipe=between(0.25, 2)))
    # The root comes first, so that every fill keeps the variance positive.
    deviation = variance.apply("sqrt")
    inverse = (deviation * deviation + call.number(8)).apply("rsqrt")
    composer.keep(gradient * (scale * inverse), "dx", Operand(x.dims))
    moment = (gradient * (source - mean)).reduced("add", others)
    composer.keep(moment * inverse, "dscale", Operand(channel))
    composer.keep(gradient.reduced("add", others), "dbias", Operand(channel))
    weight, running = call.optional_tensor(2), call.tensor(3)
    channels = {"scale": weight, "mean": running, "variance": call.tensor(4)}
    channels |= dict.fromkeys(("dscale", "dbias"), weight or running)
    problem = composer.problem(f"bnfrozenbwd_{sizes(x.dims)}")
    dx = packed(x.dims, x.type) if call.kernels else like(x)  # On a GPU it is always contiguous.
    return _case(problem, x, {"dy": dy, "dx": dx}, channels, *assumed)


def _input(call: Call, index: int) -> Tensor:
    if len((x := call.tensor(index)).dims) < 2:
        raise HipclaimError("its input has no channels")
    return x


def _case(
    problem: Problem,
    x: Tensor,
    like_x: Mapping[str, Tensor],
    channels: Mapping[str, Tensor | None],
    *assumed: str,
) -> Assuming:
    dims = kept_dims(x.dims, (1,))
    shaped = {name: own and unsqueezed(own, dims) for name, own in channels.items()}
    return norm_case(problem, {"x": x, **like_x}, shaped, *assumed)


_TRAINING, _INFERENCE = (partial(_forward, is_training=each) for each in (True, False))
CONVERTERS: dict[str, Converter] = {
    "aten::native_batch_norm": _forward,
    "aten::cudnn_batch_norm": _forward,
    "aten::miopen_batch_norm": _forward,
    "aten::_native_batch_norm_legit": _forward,
    "aten::_native_batch_norm_legit_functional": _forward,
    "aten::_native_batch_norm_legit_no_training": _INFERENCE,
    "aten::_batch_norm_no_update": _INFERENCE,
    "aten::_batch_norm_with_update": _TRAINING,
    "aten::_batch_norm_with_update_functional": _TRAINING,
    "aten::native_batch_norm_backward": _native_backward,
    "aten::batch_norm_backward": _native_backward,
    "aten::cudnn_batch_norm_backward": _vendor_backward,
    "aten::miopen_batch_norm_backward": _vendor_backward,
}
