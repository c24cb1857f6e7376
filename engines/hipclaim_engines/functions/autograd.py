"""Running a function's backward pass, as the kernel of its op's gradient."""

from collections.abc import Collection, Mapping

import torch
from torch import Tensor

from hipclaim.engine.supervision import BadResult
from hipclaim.ops.user.gradient import Gradient
from hipclaim_engines.functions.binding import Binding
from hipclaim_engines.functions.results import by_port


def gradients(
    gradient: Gradient, forward: Binding, inputs: Mapping[str, Tensor], overwrites: Collection[str]
) -> dict[str, Tensor]:
    """Only what it `overwrites` is copied, so a write to any other input fails the case."""
    leaves = {port: inputs[port].requires_grad_() for port in gradient.of if port in inputs}
    with torch.enable_grad():
        copied = {*overwrites, *forward.written} & inputs.keys()
        given = {**inputs, **{port: _copy(inputs[port]) for port in copied}}
        results = {**given, **by_port(forward, forward.call(given))}
    seeds = {port: given[seed] for port, seed in gradient.seeds.items() if seed in given}
    ends = [_differentiable(port, results[port], seed) for port, seed in seeds.items()]
    shaped = [seed.view(end.shape) for end, seed in zip(ends, seeds.values(), strict=True)]
    found = torch.autograd.grad(ends, list(leaves.values()), shaped, materialize_grads=True)
    return {f"d{port}": each for port, each in zip(leaves, found, strict=True)}


def _copy(tensor: Tensor) -> Tensor:
    """Unlike `clone`, it keeps the gaps between rows."""
    return tensor.new_empty_strided(tensor.shape, tensor.stride()).copy_(tensor)


def _differentiable(port: str, result: object, seed: Tensor) -> Tensor:
    if not isinstance(result, Tensor) or not result.requires_grad:
        raise BadResult(f"autograd has no record of {port}, so there is no backward pass to run")
    if (result.shape or (1,)) != seed.shape:
        raise BadResult(f"{port} has dims {list(result.shape)}, but must have {list(seed.shape)}")
    return result
