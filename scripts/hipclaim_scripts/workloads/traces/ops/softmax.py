"""Calls of softmax and log-softmax, and of their gradients."""

from collections.abc import Iterator
from functools import partial
from math import inf

from hipclaim.authoring.ops.softmax import softmax, softmax_backward, softmax_of
from hipclaim.authoring.problem import between, sizes
from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.traces.calls import Call, Converter, Tensor
from hipclaim_scripts.workloads.traces.memory import packed, stored
from hipclaim_scripts.workloads.traces.ops._composed import Composed
from hipclaim_scripts.workloads.traces.ops._results import (
    FLOAT,
    STRIDES_ASSUMED,
    axis_of,
    permuted,
    type_asked,
    unsqueezed,
    working_type,
)
from hipclaim_scripts.workloads.wanted import Assuming

_BY_PADDING = 1  # The `mask_type` of a mask with a row for each batch, not for each query.


def _tensor(call: Call, index: int) -> Tensor:
    x = call.tensor(index)
    return unsqueezed(x, x.dims or (1,))


def _output(call: Call, index: int, new: Tensor) -> tuple[Tensor, tuple[str, ...]]:
    out = call.optional_tensor(index)
    return (out, ()) if out and out.dims == new.dims else (new, (STRIDES_ASSUMED,))


def _softmax(call: Call, *, log: bool) -> Iterator[Assuming]:
    x = _tensor(call, 0)
    yield _forward(call, x, FLOAT if call.flag(2) else x.type, log)


def _safe_softmax(call: Call) -> Iterator[Assuming]:
    """It gives zeros for a row of -inf, as the `Softmax` op does."""
    x = _tensor(call, 0)
    yield _forward(call, x, type_asked(call, 2, x.type), log=False)


def _forward(call: Call, x: Tensor, type: str, log: bool) -> Assuming:
    axis, (y, assumed) = axis_of(call.integer(1), x), _output(call, 3, packed(x.dims, type))
    if not log:  # The op takes the last dim, and its tensors may have any strides.
        order = [*(other for other in range(len(x.dims)) if other != axis), axis]
        x, y, axis = permuted(x, order), permuted(y, order), len(order) - 1
    problem = softmax(x.dims, (axis,), log=log, working=working_type(type))
    return Assuming(stored(problem, x=x, y=y), assumed)


def _backward(call: Call, *, log: bool) -> Iterator[Assuming]:
    dy, y = _tensor(call, 0), _tensor(call, 1)
    # A GPU's kernel narrows fp32 to an fp16 input's type. Any other cast is a call of its own.
    input_type = type_asked(call, 3, dy.type)
    type = input_type if (dy.dtype, input_type) == ("float", "c10::Half") else dy.type
    dx, assumed = _output(call, 4, packed(y.dims, type))
    axes = (axis_of(call.integer(2), y),)
    problem = softmax_backward(y.dims, axes, log=log, working=working_type(y.type))
    yield Assuming(stored(problem, dy=dy, y=y, dx=dx), assumed)


def _masked_softmax(call: Call) -> Iterator[Assuming]:
    x, mask = _tensor(call, 0), _tensor(call, 1)
    if mask.dims != x.dims:
        if (len(x.dims), len(mask.dims)) != (4, 2):
            raise HipclaimError("its mask has neither the input's dims nor two")
        rows, keys = mask.dims
        is_padding = call.integer(3) == _BY_PADDING
        mask = unsqueezed(mask, (rows, 1, 1, keys) if is_padding else (1, 1, rows, keys))
    graph = Composed(x.type)
    logits = graph.given("x", x, between(-8, 8))
    masked = graph.given("mask", mask).choose(-inf, logits)
    graph.keep("y", softmax_of(masked, (axis_of(call.integer(2, -1), x),)), packed(x.dims, x.type))
    yield graph.case(f"maskedsoftmax_{sizes(x.dims)}_mask{sizes(mask.dims)}")


CONVERTERS: dict[str, Converter] = {
    "aten::_softmax": partial(_softmax, log=False),
    "aten::_log_softmax": partial(_softmax, log=True),
    "aten::_safe_softmax": _safe_softmax,
    "aten::_masked_softmax": _masked_softmax,
    "aten::_softmax_backward_data": partial(_backward, log=False),
    "aten::_log_softmax_backward_data": partial(_backward, log=True),
}
