"""PyTorch's rules for the type and the strides of a result, which a trace does not record."""

from collections.abc import Sequence
from dataclasses import replace

from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.graph.node import Dims
from hipclaim.graph.tensor import Tensor as GraphTensor
from hipclaim.graph.tensor import channels_last, strides_for
from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.traces.calls import Call, Scalar, Tensor

STRIDES_ASSUMED = "the output has the strides that PyTorch's rule gives it"
BOOLEAN, INT64, FLOAT = "bool", "long int", "float"
# By their numbers in `c10::ScalarType`.
_TYPES = {
    **dict(enumerate(("unsigned char", "signed char", "short int", "int", INT64))),
    **{5: "c10::Half", 6: FLOAT, 7: "double", 11: BOOLEAN, 15: "c10::BFloat16"},
    **{23: "c10::Float8_e5m2", 24: "c10::Float8_e4m3fn"},
    **{25: "c10::Float8_e5m2fnuz", 26: "c10::Float8_e4m3fnuz"},
}


def type_asked(call: Call, index: int, default: str) -> str:
    """By an optional argument such as `dtype`, in whose place another form has `out`."""
    if index >= len(call.args) or isinstance(call.args[index], Tensor | None):
        return default
    if (number := call.integer(index)) not in _TYPES:
        raise HipclaimError(f"no conversion to PyTorch's type number {number}")
    return _TYPES[number]


def dtype_of(type: str) -> str:
    return Tensor((), (), type).dtype


def is_float(type: str) -> bool:
    return DATA_TYPES[dtype_of(type)].is_float


def working_type(type: str) -> str:
    """What PyTorch's kernels compute in, for operands of this recorded type."""
    dtype = dtype_of(type)
    if is_float(type) or dtype == "boolean":
        return "double" if dtype == "double" else "float"
    return "int64" if dtype in ("int64", "uint32") else "int32"


def promoted(operands: Sequence[Tensor | Scalar]) -> str:
    """As `torch.result_type`: a tensor with no dims, and then a number, counts only if it is of a
    higher kind (boolean, integer, float) than those before."""
    tensors = [each for each in operands if isinstance(each, Tensor)]
    numbers = {type(each) for each in operands}
    ranks = (
        [tensor.type for tensor in tensors if tensor.dims],
        [tensor.type for tensor in tensors if not tensor.dims],
        [own for kind, own in ((bool, BOOLEAN), (int, INT64), (float, FLOAT)) if kind in numbers],
    )
    return max((_common(types) for types in ranks if types), key=_kind)


def _kind(type: str) -> int:
    return 2 if is_float(type) else int(type != BOOLEAN)


def _common(types: Sequence[str]) -> str:
    sizes = {type: (_kind(type), DATA_TYPES[dtype_of(type)].bits) for type in types}
    widest = [type for type, size in sizes.items() if size == max(sizes.values())]
    if len(widest) == 1:
        return widest[0]
    return FLOAT if is_float(widest[0]) else "short int"  # fp16 with bf16, or int8 with uint8.


def is_dense(x: Tensor) -> bool:
    return GraphTensor(0, "", x.dims, x.strides, "float").packed


def empty_like(x: Tensor) -> Tensor:
    return x if is_dense(x) else replace(x, strides=_following([x], x.dims))


def elementwise_strides(inputs: Sequence[Tensor], dims: Dims) -> Dims:
    """As `TensorIterator` chooses them."""
    if all(x.dims == dims for x in inputs):
        orders = [None, channels_last(4)] if len(dims) == 4 else [None]
        for strides in (strides_for(dims, order) for order in orders):
            if all(_steps(x.strides, dims) == _steps(strides, dims) for x in inputs):
                return strides
        if len({x.strides for x in inputs}) == 1 and is_dense(inputs[0]):
            return inputs[0].strides
    return _following(inputs, dims)


def _steps(strides: Dims, dims: Dims) -> list[int]:
    return [stride for stride, size in zip(strides, dims, strict=True) if size > 1]


def _following(inputs: Sequence[Tensor], dims: Dims) -> Dims:
    """Packed, with each pair of axes in the order of the first input that tells them apart."""
    stretched = [_stretched(x, dims) for x in inputs]

    def is_slower(one: int, other: int) -> bool | None:
        for strides in stretched:
            if strides[one] and strides[other]:
                if strides[one] != strides[other]:
                    return strides[one] > strides[other]
                if dims[one] > dims[other]:
                    return True
        return None

    fastest_first = list(reversed(range(len(dims))))
    for start in range(1, len(dims)):
        at = start
        for before in reversed(range(start)):
            slower = is_slower(fastest_first[before], fastest_first[at])
            if slower is False:
                break
            if slower:
                fastest_first[before], fastest_first[at] = fastest_first[at], fastest_first[before]
                at = before
    return strides_for(dims, fastest_first[::-1])


def _stretched(x: Tensor, dims: Dims) -> Dims:
    missing = len(dims) - len(x.dims)
    own = zip(x.strides, x.dims, dims[missing:], strict=True)
    return (0,) * missing + tuple(stride * (size == full) for stride, size, full in own)


def axis_of(dim: int, x: Tensor) -> int:
    rank = len(x.dims) or 1
    if not -rank <= dim < rank:
        raise HipclaimError("a dim is out of the tensor's range")
    return dim % rank


def permuted(x: Tensor, order: Sequence[int]) -> Tensor:
    return Tensor(tuple(x.dims[a] for a in order), tuple(x.strides[a] for a in order), x.type)


def unsqueezed(x: Tensor, dims: Dims) -> Tensor:
    """The same elements, with dims of size 1 added or taken away."""
    if x.dims == dims:
        return x
    if _steps(x.dims, x.dims) != _steps(dims, dims):
        raise HipclaimError("the sizes of its tensors do not agree")
    steps, strides, reach = _steps(x.strides, x.dims), [], 1
    for size in reversed(dims):
        strides.append(steps.pop() if size > 1 else reach)
        reach = strides[-1] * size
    return Tensor(dims, tuple(reversed(strides)), x.type)
