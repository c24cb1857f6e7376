"""DLPack capsules for device memory.

NumPy makes each one, and so owns its lifetime. It knows neither GPUs nor narrow floats, so it is
shown unsigned integers at that address, which it never reads, and two fields are then corrected.
"""

import ctypes
from collections.abc import Sequence
from types import SimpleNamespace

import numpy as np

# DLDeviceType, by the kind of device.
DEVICE_TYPES = {"host": 1, "nvidia": 2, "amd": 10}
# DLDataTypeCode, by hipDNN's name.
_TYPE_CODES = {
    **dict.fromkeys(("int8", "int16", "int32", "int64"), 0),
    **dict.fromkeys(("uint8", "uint16", "uint32"), 1),
    **dict.fromkeys(("half", "float", "double"), 2),
    "bfloat16": 4,
    "boolean": 6,
    "fp8_e4m3": 10,
    "fp8_e4m3_fnuz": 11,
    "fp8_e5m2": 12,
    "fp8_e5m2_fnuz": 13,
    "fp8_e8m0": 14,
}
# Where the DLTensor lies in each kind of capsule.
_OFFSETS = {b"dltensor": 0, b"dltensor_versioned": 32}

_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _TensorHead(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
    )


def capsule(
    address: int,
    dims: Sequence[int],
    strides: Sequence[int],
    dtype: str,
    item_bytes: int,
    kind: str,
    max_version: tuple[int, int] | None,
) -> object:
    if dtype not in _TYPE_CODES:
        raise BufferError(f"{dtype} is narrower than a byte: share buffer.as_bytes() instead")
    interface = {
        "version": 3,
        "data": (address or 1, False),  # NumPy refuses a null pointer, even to no bytes.
        "shape": tuple(dims),
        "strides": tuple(stride * item_bytes for stride in strides),
        "typestr": f"<u{item_bytes}",
    }
    array = np.asarray(SimpleNamespace(__array_interface__=interface))
    made = array.__dlpack__(max_version=max_version) if max_version else array.__dlpack__()
    name = _name_of(made)
    head = _TensorHead.from_address(_pointer_of(made, name) + _OFFSETS[name])
    head.device_type, head.type_code = DEVICE_TYPES[kind], _TYPE_CODES[dtype]
    return made
