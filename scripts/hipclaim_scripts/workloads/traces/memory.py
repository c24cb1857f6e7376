"""The strides that PyTorch gives a result, and a case whose tensors lie as a call's do."""

from dataclasses import replace

from hipclaim.authoring.problem import Draft, Problem
from hipclaim.authoring.storage import layout_like
from hipclaim.graph.node import Dims
from hipclaim.graph.tensor import channels_last, strides_for
from hipclaim_scripts.workloads.traces.calls import Tensor


def packed(dims: Dims, type: str, is_channels_last: bool = False) -> Tensor:
    order = channels_last(len(dims)) if is_channels_last else None
    return Tensor(dims, strides_for(dims, order), type)


def like(x: Tensor, dims: Dims | None = None, type: str | None = None) -> Tensor:
    """A new tensor in the memory format that `x` suggests."""
    dims = x.dims if dims is None else dims
    return packed(dims, type or x.type, len(dims) == len(x.dims) and suggests_channels_last(x))


def suggests_channels_last(x: Tensor) -> bool:
    """As `Tensor.suggest_memory_format` decides. What is ambiguous is channels-first."""
    if len(x.dims) not in (4, 5) or x.strides[1] == 0:
        return False
    reach = x.strides[1]
    for axis in reversed(channels_last(len(x.dims))):
        if x.strides[axis] < reach or (axis == 0 and reach == x.strides[1]):
            return False
        reach = x.strides[axis] * x.dims[axis]
    return True


def stored(problem: Problem, /, **tensors: Tensor) -> Draft:
    """The named operands get these types and strides. The others follow the first."""
    typed = {
        name: replace(problem.operands[name], dtype=tensor.dtype)
        for name, tensor in tensors.items()
        if problem.operands[name].dtype
    }
    # A tensor with no dims is an operand with one element.
    strides = {
        name: tensor.strides or (1,) * len(problem.operands[name].dims)
        for name, tensor in tensors.items()
    }
    problem = problem.with_operands(**typed).with_strides(**strides)
    name, first = next(iter(tensors.items()))
    layout = layout_like(problem.operands[name].dims, strides[name])
    dtypes = {name: tensor.dtype for name, tensor in tensors.items()}
    return problem.stored(f"{first.dtype} {layout}", **dtypes)
