"""Reductions, in passes that each shorten the rows, until one value is left of each."""

import ctypes
from collections.abc import Mapping
from enum import IntEnum
from itertools import accumulate

from hipclaim import Buffer, Declined, Device, Node, Plan, Target, Tensor
from hipclaim_engines.hip.elements import FLOATS, check_floats
from hipclaim_engines.hip.launch import BUSY_THREADS, Kernels, tiles_in
from hipclaim_engines.hip.matrix import Operand

NODE_TYPES = ("ReductionAttributes",)

_THREAD_TERMS = 64
_WHOLE = frozenset({"boolean", "int8", "int32", "int64"})
_MODES_OF_INTEGERS = ("add", "norm1", "min", "max", "amax")

# Each in the order of its twin in reduction.hip.
_Prepare = IntEnum("_Prepare", "AS_IT_IS MAGNITUDE SQUARE ONE_IF_ZERO", start=0)
_Combine = IntEnum("_Combine", "ADD MULTIPLY LEAST GREATEST", start=0)
_Finish = IntEnum("_Finish", "KEEP DIVIDE ROOT", start=0)

_MODES = {
    "add": (_Prepare.AS_IT_IS, _Combine.ADD, _Finish.KEEP),
    "avg": (_Prepare.AS_IT_IS, _Combine.ADD, _Finish.DIVIDE),
    "norm1": (_Prepare.MAGNITUDE, _Combine.ADD, _Finish.KEEP),
    "norm2": (_Prepare.SQUARE, _Combine.ADD, _Finish.ROOT),
    "mul": (_Prepare.AS_IT_IS, _Combine.MULTIPLY, _Finish.KEEP),
    "mul_no_zeros": (_Prepare.ONE_IF_ZERO, _Combine.MULTIPLY, _Finish.KEEP),
    "min": (_Prepare.AS_IT_IS, _Combine.LEAST, _Finish.KEEP),
    "max": (_Prepare.AS_IT_IS, _Combine.GREATEST, _Finish.KEEP),
    "amax": (_Prepare.MAGNITUDE, _Combine.GREATEST, _Finish.KEEP),
}


class _Pass(ctypes.Structure):
    _fields_ = (
        ("rows", ctypes.c_int64),
        ("columns", ctypes.c_int64),
        ("parts", ctypes.c_int64),
        ("prepare", ctypes.c_int32),
        ("combine", ctypes.c_int32),
        ("finish", ctypes.c_int32),
        ("terms", ctypes.c_float),
    )


def check(node: Node, target: Target) -> None:
    x, y = node.ports["in"], node.ports["out"]
    is_whole = x.dtype in _WHOLE and node.attrs["mode"] in _MODES_OF_INTEGERS
    if not (is_whole and y.dtype in _WHOLE | FLOATS):
        check_floats(node)
    if node.attrs["mode"] not in _MODES:
        raise Declined(f"mode is {node.attrs['mode']}")


def build(node: Node, device: Device) -> Plan:
    x, y = node.ports["in"], node.ports["out"]
    rows, kept = y.size, [axis for axis, size in enumerate(y.dims) if size > 1]
    passes = _passes(node.attrs["mode"], rows, x.size // rows)
    kernels = Kernels(device, __file__)
    kernel, partial_type = ("fold", "float") if x.type.is_float else ("fold_integers", "int64")
    launches = [kernels.over(kernel, rows * each.parts) for each in passes]
    # What each pass but the last writes. Their uids are their places in this list.
    partials = [
        Tensor(uid, "", (rows, each.parts), (each.parts, 1), partial_type)
        for uid, each in enumerate(passes[:-1])
    ]
    offsets = [0, *accumulate(tensor.nbytes for tensor in partials)]
    first, last = Operand(x, x.dims, kept), Operand(y, y.dims, kept)
    between = [Operand(tensor, tensor.dims, [0]) for tensor in partials]

    def run(buffers: Mapping[int, Buffer], workspace: Buffer) -> None:
        own = {t.uid: Buffer(workspace.address + offsets[t.uid], t.nbytes) for t in partials}
        chain = [first.within(buffers), *(each.within(own) for each in between)]
        chain.append(last.within(buffers))
        for number, launch in enumerate(launches):
            launch([chain[number], chain[number + 1], passes[number]])

    return Plan(run, workspace_bytes=offsets[-1])


def _passes(mode: str, rows: int, terms: int) -> list[_Pass]:
    """They depend on the sizes alone, so that every device combines in the same order."""
    prepare, combine, finish = _MODES[mode]
    passes, columns = [], terms
    while columns > 1:
        parts = max(1, min(tiles_in(columns, _THREAD_TERMS), BUSY_THREADS // rows))
        ending = finish if parts == 1 else _Finish.KEEP
        passes.append(_Pass(rows, columns, parts, prepare, combine, ending, terms))
        columns, prepare = parts, _Prepare.AS_IT_IS
    return passes
