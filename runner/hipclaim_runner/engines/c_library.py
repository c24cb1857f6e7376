"""A shared library as an engine."""

from collections.abc import Mapping
from ctypes import c_double, c_int64, c_void_p
from math import nan
from pathlib import Path
from typing import Any, cast

from hipclaim.engine.device import Buffer, Device, Target
from hipclaim.engine.plan import Numerics, Plan
from hipclaim.graph.graph import Graph
from hipclaim.util.errors import Declined
from hipclaim_runner.devices.base import Backend
from hipclaim_runner.engines import c_abi, hip_runtime


class CompiledEngine:
    def __init__(self, path: Path) -> None:
        self._library = c_abi.opened(path)
        self._functions = c_abi.load_functions(self._library)
        self._plans: list[c_void_p] = []
        self._kind = ""
        self._disguise = 0  # The bits to flip in a buffer's address.
        self.name = _text(self._functions["name"]())
        if "solver" in self._functions:
            self.solvers = self._list_solvers

    def open(self, device: Device) -> None:
        self._kind = device.kind

    def fit_to(self, device: Backend) -> None:
        """Raises `LibraryError` if its kernels cannot run there."""
        if device.on_cpu:
            self._disguise = hip_runtime.fit(self._library, device.target.arch, device.is_emulated)

    def versions(self) -> dict[str, str]:
        return {self.name: _text(self._functions["version"]())}

    def check(self, graph: Graph, target: Target) -> None:
        self._call("check", self._problem(graph, target))

    def build(self, graph: Graph, device: Device, solver: str | None = None) -> Plan:
        handle, info, problem = c_void_p(), c_abi.PlanInfo(), self._problem(graph, device.target)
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
            rounded_operands=cast(Any, _text(info.rounded_operands) or None),
            approximate_functions=bool(info.approximate_functions),
            one_pass_variance=bool(info.one_pass_variance),
        )
        built_by = _text(info.solver) or None
        return Plan(run, info.workspace_bytes, built_by, not info.nondeterministic, numerics)

    def release_plans(self) -> None:
        """None of those built so far may be run again."""
        while self._plans:
            self._functions["release"](self._plans.pop())

    def _list_solvers(self, graph: Graph, target: Target) -> list[str]:
        problem, names = self._problem(graph, target), list[str]()
        while name := _text(self._functions["solver"](problem, len(names))):
            if name in names:
                raise c_abi.LibraryError(f"{c_abi.PREFIX}solver lists {name} twice")
            names.append(name)
        return names

    def _problem(self, graph: Graph, target: Target) -> c_abi.Problem:
        return c_abi.Problem(
            graph_json=graph.document,
            device=self._kind.encode(),
            arch=target.arch.encode(),
            platform=target.platform.encode(),
            wave_size=target.wave_size,
            max_block_threads=target.max_block_threads,
            max_shared_bytes=target.max_shared_bytes,
        )

    def _call(self, name: str, *arguments: object) -> None:
        if (status := self._functions[name](*arguments)) == c_abi.OK:
            return
        message = _text(self._functions["message"]()) or "no reason given"
        if status == c_abi.DECLINED:
            raise Declined(message)
        how = "failed" if status == c_abi.ERROR else f"returned the unknown status {status}"
        raise c_abi.LibraryError(f"{c_abi.PREFIX}{name} {how}: {message}")


def _execution(
    buffers: Mapping[int, Buffer], workspace: Buffer, stream: int, disguise: int
) -> c_abi.Execution:
    uids, count = sorted(buffers), len(buffers)
    values = (buffers[uid].value for uid in uids)
    return c_abi.Execution(
        count=count,
        uids=(c_int64 * count)(*uids),
        buffers=(c_void_p * count)(*(buffers[uid].address ^ disguise for uid in uids)),
        scalars=(c_double * count)(*(nan if value is None else value for value in values)),
        workspace=workspace.address and workspace.address ^ disguise,
        stream=stream,
    )


def _text(given: bytes | None) -> str:
    return (given or b"").decode(errors="replace")
