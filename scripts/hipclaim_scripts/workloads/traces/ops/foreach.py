"""The `_foreach_` ops of optimizers: one pointwise op, or a norm, for each tensor of a list."""

import re
from collections.abc import Iterator
from functools import partial

from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.traces.calls import (
    Argument,
    Call,
    Converter,
    Tensor,
    Tensors,
    Wrapper,
)
from hipclaim_scripts.workloads.traces.ops import pointwise, reduction
from hipclaim_scripts.workloads.traces.ops._formulas import RULES
from hipclaim_scripts.workloads.wanted import Assuming, Refused

# A trace has no types for a list, but the name of the kernel that takes it has.
_KERNEL_TYPE = re.compile(r"multi_tensor_apply_kernel<.*?Functor\w*<([\w: ]+),")
_OF_ONE_TENSOR: dict[str, Converter] = {
    **{
        name + ending: pointwise.CONVERTERS[f"aten::{name}{ending}"]
        for name in RULES.keys() - {"copy"}  # Its two lists may differ in type.
        for ending in ("", "_")
    },
    "norm": lambda call: reduction.vector_norm(
        Call(call.name, (*call.args[:2], None, False, *call.args[2:]))
    ),
}


def _for_each(convert: Converter, call: Call) -> Iterator[Assuming | Refused]:
    working = {call.name, "aten::linalg_vector_norm", *pointwise.CONVERTERS}
    if any(inner.name in working for inner in call.inner) and not call.kernels:
        raise Wrapper  # It took the tensors one by one, or called another of its forms.
    lists = [each for each in call.args if isinstance(each, Tensors)]
    if not lists or not all(each.dims for each in lists):
        raise HipclaimError("PyTorch records no shapes for a list of more than 30 tensors")
    if len(lists) == 3 and isinstance(call.args[-1], Tensor):
        raise HipclaimError("the trace lacks the values of its factors, which are in a tensor")
    types = {found[1] for kernel in call.kernels if (found := _KERNEL_TYPE.search(kernel))}
    if len(types) != 1:
        raise HipclaimError("the type of a list's tensors is recorded only with the GPU's activity")
    [type], count = types, len(lists[0].dims)
    calls = (tuple(_item(each, at, count, type) for each in call.args) for at in range(count))
    for args in dict.fromkeys(calls):
        yield from convert(Call(call.name, args))


def _item(argument: Argument, at: int, count: int, type: str) -> Argument:
    items: tuple[Argument, ...]
    if isinstance(argument, Tensors):
        pairs = zip(argument.dims, argument.strides, strict=True)
        items = tuple(Tensor(dims, strides, type) for dims, strides in pairs)
    elif isinstance(argument, tuple):
        items = argument
    else:
        return argument
    if len(items) != count:
        raise HipclaimError("its lists are recorded with different lengths")
    return items[at]


CONVERTERS: dict[str, Converter] = {
    f"aten::_foreach_{name}": partial(_for_each, convert)
    for name, convert in _OF_ONE_TENSOR.items()
}
