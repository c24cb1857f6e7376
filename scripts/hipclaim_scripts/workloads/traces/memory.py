"""The strides that PyTorch gives a result, and a case whose tensors lie as a call's do."""

from dataclasses import replace

from hipclaim.authoring.problem import Draft, Problem, sizes
from hipclaim.authoring.storage import LAYOUTS, Storage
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
    words: dict[str, str] = {}
    common = "channels_first"
    for name, tensor in tensors.items():
        operand = replace(problem.operands[name], strides=None)
        if operand.dtype:
            operand = replace(operand, dtype=tensor.dtype)
        strides = tensor.strides or (1,) * len(operand.dims)  # Of a tensor with no dims.
        layout = _layout(operand.dims, strides, common)
        if layout is None:
            word, operand = f"{name}_strides{sizes(strides)}", replace(operand, strides=strides)
            problem = problem.with_operands(word, **{name: operand})
            layout = "channels_last" if suggests_channels_last(tensor) else common
        else:
            problem = problem.with_operands(**{name: operand})
        common = common if words else layout
        words[name] = f"{tensor.dtype} {layout}"
    return problem.stored(next(iter(words.values())), **words)


def _layout(dims: Dims, strides: Dims, preferred: str) -> str | None:
    layouts = (preferred, *LAYOUTS)
    return next(
        (n for n in layouts if Storage(layout=n).tensor(0, "", dims).strides == strides), None
    )
