"""A plan as a list of launches, whose arguments name the tensors that each run brings."""

import ctypes
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hipclaim import Buffer, Plan, Run, Tensor
from hipclaim_engines.hip.launch import Launch
from hipclaim_engines.hip.matrix import Operand

Call = tuple[Launch, Sequence[object]]  # With its arguments.


class Workspace(NamedTuple):
    """As an argument, the address so many bytes into the workspace."""

    offset: int = 0

    @classmethod
    def parts(cls, sizes: Sequence[int]) -> list["Workspace"]:
        return [cls(sum(sizes[:at])) for at in range(len(sizes))]


def run_of(*calls: Call) -> Run:
    """A `Tensor` is passed as its address, an int as an `Index`, and a float as a `float`."""

    def run(buffers: Mapping[int, Buffer], workspace: Buffer) -> None:
        for launch, arguments in calls:
            launch([_passed(argument, buffers, workspace) for argument in arguments])

    return run


def plan_of(*calls: Call, workspace_bytes: int = 0) -> Plan:
    return Plan(run_of(*calls), workspace_bytes)


def _passed(argument: object, buffers: Mapping[int, Buffer], workspace: Buffer) -> object:
    if isinstance(argument, Tensor):
        return buffers[argument.uid]
    if isinstance(argument, Operand):
        return argument.within(buffers)
    if isinstance(argument, Workspace):
        return ctypes.c_void_p(workspace.address + argument.offset)
    if isinstance(argument, int):
        return ctypes.c_int64(argument)
    return ctypes.c_float(argument) if isinstance(argument, float) else argument
