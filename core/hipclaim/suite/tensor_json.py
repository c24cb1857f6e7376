"""Reading and making the JSON of one tensor of a graph."""

from typing import Any

import msgspec

from hipclaim.graph.dtypes import ALIASES, DATA_TYPES
from hipclaim.graph.tensor import Tensor
from hipclaim.util.errors import FieldError
from hipclaim.util.schema import Int64
from hipclaim.util.spelling import likely_choice

_VALUE_TYPES = {
    "double": "Float64Value",
    "float": "Float32Value",
    "half": "Float16Value",
    "bfloat16": "BFloat16Value",
    "int16": "Int32Value",
    "uint16": "Int32Value",
    "int32": "Int32Value",
    "uint32": "Int64Value",
    "int64": "Int64Value",
    "boolean": "BoolValue",
}
_ALIGNMENTS = frozenset({0, *(2**power for power in range(13))})  # 0 promises nothing.


class TensorJson(msgspec.Struct):
    uid: Int64
    name: str
    dims: tuple[Int64, ...]
    strides: tuple[Int64, ...]
    data_type: str
    virtual: bool
    alignment: int = 16
    value_type: str | None = None
    value: Int64 | float | bool | None = None
    is_runtime_pass_by_value: bool = False
    ragged_offset_tensor_uid: Int64 | None = None
    ragged_offset_multiplier: Int64 | None = None


def data_type(name: str, default: str, where: str) -> str:
    name = default if name == "unset" else name
    if name in DATA_TYPES:
        return name
    if name == "unset":
        raise FieldError(where, "is unset, and so is the graph's default for it")
    meant = likely_choice(ALIASES.get(name.lower(), name), [*DATA_TYPES, "unset"])
    raise FieldError(where, f"unknown data type {name!r}{meant}")


def read_tensor(read: TensorJson, default_type: str, at: int) -> Tensor:
    dtype, value = read.data_type, None
    if dtype not in DATA_TYPES:
        dtype = data_type(dtype, default_type, f"tensors[{at}].data_type")
    if read.alignment not in _ALIGNMENTS:
        cause = f"{read.alignment} is no power of two up to 4096"
        raise FieldError(f"tensors[{at}].alignment", cause)
    if read.value is not None or read.value_type is not None:
        value = _baked_value(read, dtype, f"tensors[{at}]")
    multiplier = read.ragged_offset_multiplier if read.ragged_offset_tensor_uid is not None else 1
    return Tensor(
        uid=read.uid,
        name=read.name,
        dims=read.dims,
        strides=read.strides,
        dtype=dtype,
        virtual=read.virtual,
        alignment=read.alignment or 1,
        value=value,
        runtime_scalar=read.is_runtime_pass_by_value,
        ragged_offsets=read.ragged_offset_tensor_uid,
        ragged_multiplier=1 if multiplier is None else multiplier,
    )


def _baked_value(read: TensorJson, dtype: str, where: str) -> float:
    if read.is_runtime_pass_by_value:
        raise FieldError(f"{where}.value", "a run-time scalar cannot have a baked value too")
    if read.value is None:
        raise FieldError(f"{where}.value", "is missing, though value_type is given")
    wanted = _VALUE_TYPES.get(dtype, "Float8Value")
    if read.value_type != wanted:
        raise FieldError(f"{where}.value_type", f"{dtype} needs {wanted}, not {read.value_type}")
    kind = DATA_TYPES[dtype]
    if wanted != "Float8Value":
        if not kind.is_float and not (
            kind.lowest <= read.value <= kind.largest and read.value % 1 == 0
        ):
            raise FieldError(f"{where}.value", f"{dtype} cannot hold {read.value}")
        return read.value
    if read.value not in range(256):
        raise FieldError(f"{where}.value", f"Float8Value holds a raw byte, not {read.value}")
    return kind.decode_byte(int(read.value))


def tensor_json(tensor: Tensor) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "uid": tensor.uid,
        "name": tensor.name,
        "dims": list(tensor.dims),
        "strides": list(tensor.strides),
        "data_type": tensor.dtype,
        "virtual": tensor.virtual,
    }
    if tensor.alignment != 16:
        entry["alignment"] = tensor.alignment
    if tensor.value is not None:
        entry.update(value_type=_VALUE_TYPES[tensor.dtype], value=tensor.value)
    if tensor.runtime_scalar:
        entry["is_runtime_pass_by_value"] = True
    if tensor.ragged:
        entry["ragged_offset_tensor_uid"] = tensor.ragged_offsets
        entry["ragged_offset_multiplier"] = tensor.ragged_multiplier
    return entry
