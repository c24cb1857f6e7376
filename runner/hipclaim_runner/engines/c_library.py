"""An engine that is a shared library, through include/hipclaim_engine.h in ctypes."""

import ctypes
from collections.abc import Mapping
from ctypes import (
    POINTER,
    c_char_p,
    c_double,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
)
from math import nan
from typing import Any, ClassVar, cast

from hipclaim.engine.device import Buffer, Device, Target
from hipclaim.engine.plan import Numerics, Plan
from hipclaim.graph.graph import Graph
from hipclaim.util.errors import Declined
from hipclaim_runner.devices.base import Backend
from hipclaim_runner.engines.errors import EngineError, LibraryError, is_name
from hipclaim_runner.engines.shared_library import fit_to_device, text_of

ABI_VERSION = 1
OK, DECLINED, ERROR = range(3)
PREFIX = "hipclaim_engine_"


class Sized(ctypes.Structure):
    _fields_: ClassVar[Any] = (("size", c_size_t),)

    def __init__(self, **fields: object) -> None:
        super().__init__(size=ctypes.sizeof(self), **fields)


class Problem(Sized):
    _fields_ = (
        ("graph_json", c_char_p),
        ("device", c_char_p),
        ("arch", c_char_p),
        ("platform", c_char_p),
        ("wave_size", c_int32),
        ("max_block_threads", c_int32),
        ("max_shared_bytes", c_uint64),
        ("solver", c_char_p),
    )


class PlanInfo(Sized):
    _fields_ = (
        ("workspace_bytes", c_uint64),
        ("solver", c_char_p),
        ("nondeterministic", c_int32),
        ("narrow_partial_sums", c_int32),
        ("transform", c_int32),
        ("approximate_functions", c_int32),
        ("rounded_operands", c_char_p),
        ("one_pass_variance", c_int32),
    )


class Execution(Sized):
    _fields_ = (
        ("count", c_size_t),
        ("uids", POINTER(c_int64)),
        ("buffers", POINTER(c_void_p)),
        ("scalars", POINTER(c_double)),
        ("workspace", c_void_p),
        ("stream", c_void_p),
    )


# Each function's result, and its parameters. The version is first: another may have other names.
_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "abi_version": (c_uint32,),
    "name": (c_char_p,),
    "version": (c_char_p,),
    "message": (c_char_p,),
    "check": (c_int, POINTER(Problem)),
    "build": (c_int, POINTER(Problem), POINTER(c_void_p)),
    "describe": (c_int, c_void_p, POINTER(PlanInfo)),
    "execute": (c_int, c_void_p, POINTER(Execution)),
    "release": (None, c_void_p),
    "solver": (c_char_p, POINTER(Problem), c_size_t),
}
_OPTIONAL = ("solver",)


def _load_functions(library: ctypes.CDLL) -> dict[str, Any]:
    """By name, less the prefix."""
    functions = {}
    for name, (result, *parameters) in _FUNCTIONS.items():
        if (function := getattr(library, PREFIX + name, None)) is None:
            if name in _OPTIONAL:
                continue
            raise LibraryError(
                f"it does not export {PREFIX}{name}. Define it as hipclaim_engine.h declares it, "
                "and include that header, whose folder `hipclaim include-dir` prints."
            )
        function.restype, function.argtypes = result, parameters
        functions[name] = function
        if name == "abi_version" and (found := function()) != ABI_VERSION:
            raise LibraryError(
                f"it has ABI version {found}, and this hipclaim has {ABI_VERSION}. "
                "Build it again with the header in the folder that `hipclaim include-dir` prints."
            )
    return functions


class CompiledEngine:
    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library
        self._functions = _load_functions(self._library)
        self._plans: list[c_void_p] = []
        self._kind = ""
        self._disguise = 0  # The bits to flip in a buffer's address.
        self.name = text_of(self._functions["name"]())
        if not is_name(self.name):
            raise LibraryError(f"{PREFIX}name must return a name for its claims, not {self.name!r}")
        if "solver" in self._functions:
            self.solvers = self._list_solvers

    def open(self, device: Backend) -> None:
        self._kind = device.kind
        try:
            self._disguise = fit_to_device(self._library, device)
        except LibraryError as error:
            raise EngineError(self.name, str(error)) from None

    def versions(self) -> dict[str, str]:
        return {self.name: text_of(self._functions["version"]())}

    def check(self, graph: Graph, target: Target) -> None:
        self._call("check", self._problem(graph, target))

    def build(self, graph: Graph, device: Device, solver: str | None = None) -> Plan:
        handle, info, problem = c_void_p(), PlanInfo(), self._problem(graph, device.target)
        problem.solver = solver.encode() if solver else None
        self._call("build", problem, handle)
        self._plans.append(handle)
        self._call("describe", handle, info)

        def run(buffers: Mapping[int, Buffer], workspace: Buffer) -> None:
            self._call(
                "execute", handle, _execution(buffers, workspace, device.stream, self._disguise)
            )

        numerics = Numerics(
            narrow_partial_sums=bool(info.narrow_partial_sums),
            transform=bool(info.transform),
            rounded_operands=cast(Any, text_of(info.rounded_operands) or None),
            approximate_functions=bool(info.approximate_functions),
            one_pass_variance=bool(info.one_pass_variance),
        )
        built_by = text_of(info.solver) or None
        return Plan(run, info.workspace_bytes, built_by, not info.nondeterministic, numerics)

    def release_plans(self) -> None:
        """None of those built so far may be run again."""
        while self._plans:
            self._functions["release"](self._plans.pop())

    def _list_solvers(self, graph: Graph, target: Target) -> list[str]:
        problem, names = self._problem(graph, target), list[str]()
        while name := text_of(self._functions["solver"](problem, len(names))):
            if name in names:
                raise LibraryError(f"{PREFIX}solver lists {name} twice")
            names.append(name)
        return names

    def _problem(self, graph: Graph, target: Target) -> Problem:
        return Problem(
            graph_json=graph.document,
            device=self._kind.encode(),
            arch=target.arch.encode(),
            platform=target.platform.encode(),
            wave_size=target.wave_size,
            max_block_threads=target.max_block_threads,
            max_shared_bytes=target.max_shared_bytes,
        )

    def _call(self, name: str, *arguments: object) -> None:
        if (status := self._functions[name](*arguments)) == OK:
            return
        message = text_of(self._functions["message"]()) or "no reason given"
        if status == DECLINED:
            raise Declined(message)
        how = "failed" if status == ERROR else f"returned the unknown status {status}"
        raise LibraryError(f"{PREFIX}{name} {how}: {message}")


def _execution(
    buffers: Mapping[int, Buffer], workspace: Buffer, stream: int, disguise: int
) -> Execution:
    uids, count = sorted(buffers), len(buffers)
    values = (buffers[uid].value for uid in uids)
    return Execution(
        count=count,
        uids=(c_int64 * count)(*uids),
        buffers=(c_void_p * count)(*(buffers[uid].address ^ disguise for uid in uids)),
        scalars=(c_double * count)(*(nan if value is None else value for value in values)),
        workspace=workspace.address and workspace.address ^ disguise,
        stream=stream,
    )
