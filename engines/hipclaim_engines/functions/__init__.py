"""An engine that is a table of functions on PyTorch's tensors."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from inspect import unwrap

from hipclaim import Buffer, Declined, Device, Graph, Node, Numerics, Plan, Target
from hipclaim.engine.supervision import DeclinedOnSight, Workspace
from hipclaim.util.pytorch import why_unusable
from hipclaim.util.spelling import did_you_mean
from hipclaim_engines.functions import triton_kernels
from hipclaim_engines.functions.binding import Binding, Function, bind
from hipclaim_engines.functions.gradients import Backward, backward
from hipclaim_engines.node_by_node import joined_numerics

__all__ = ["FunctionEngine", "backward"]


class FunctionEngine:
    """A subclass gives `name`, and `functions`: a callable for each op, by the op's name.

    Each takes the op's parameters, and returns its outputs or takes them as `out`.
    """

    name: str
    functions: Mapping[str, Function] = {}
    numerics: Numerics | Mapping[str, Numerics] = Numerics()  # For all ops, or by their names.
    deterministic: bool = True
    _device: Device | None = None
    _latest: triton_kernels.Launches | None = None  # Of the last plan with no solver forced.

    def open(self, device: Device) -> None:
        # Most modules here import PyTorch, which is optional and slow to load.
        if why := why_unusable():
            raise ModuleNotFoundError(why)
        from hipclaim_engines.pytorch import backend

        self._require_valid()
        self._device = device
        self._gpu = device.kind if device.kind in ("amd", "nvidia") else None
        if self._gpu:
            backend.require_gpu(self._gpu)

    def versions(self) -> dict[str, str]:
        from hipclaim_engines.pytorch import backend

        return backend.versions(self._gpu or "host") | triton_kernels.versions()

    def arch(self, target: Target) -> str:
        """No HIP runs on the plain host, so the width of a wavefront means nothing there."""
        return "cpu" if target.arch.startswith("host-wave") else target.arch

    def check(self, graph: Graph, target: Target) -> None:
        self._bindings(graph)

    def solvers(self, graph: Graph, target: Target) -> list[str]:
        """Each configuration of each autotuned Triton kernel. Only a call can show which."""
        if self._device is None or "triton" not in sys.modules:
            return []
        from hipclaim_engines.functions.calling import Calls

        # Each request brings its own copy of the graph, and copies of a stock op are not equal.
        latest = self._latest
        if not (latest and latest.has_run and latest.graph.document == graph.document):
            latest = self._latest = triton_kernels.Launches(graph, self._device, None, timed=False)
            with _declining_on_sight():
                calls = Calls(graph, self._bindings(graph), self._device)
                latest.rehearse(calls.rehearse, launches=False)
        return latest.configurations

    def solver_met(self, graph: Graph) -> str | None:
        """The configuration that the last plan of this graph took, if it took just one."""
        is_its = self._latest and self._latest.graph is graph
        return self._latest.taken if self._latest and is_its else None

    def build(
        self, graph: Graph, device: Device, solver: str | None = None, timed: bool = True
    ) -> Plan:
        from hipclaim_engines.functions.calling import Calls
        from hipclaim_engines.pytorch.backend import release_cache

        release_cache(self._gpu or "host")
        calls = Calls(graph, self._bindings(graph), device)
        launches = triton_kernels.Launches(graph, device, solver, timed)
        self._latest = self._latest if solver else launches
        if device.kind == "offline":  # It records each launch, and makes none.
            with _declining_on_sight():
                launches.rehearse(calls.rehearse, launches=True)

        def run(buffers: Mapping[int, Buffer], workspace: Buffer) -> None:
            assert isinstance(workspace, Workspace)
            # It may not choose among fills, nor hide a wrong result.
            with nullcontext() if launches.has_run else _declining_on_sight(), launches.watched():
                try:
                    calls.run(buffers, workspace.lender)
                except Exception as error:
                    if advice := launches.advice_on(error):
                        workspace.lender.warn(advice)
                    raise

        numerics = joined_numerics(map(self._numerics_of, graph.nodes))
        return Plan(run, solver=solver, deterministic=self.deterministic, numerics=numerics)

    def _bindings(self, graph: Graph) -> list[Binding]:
        from hipclaim_engines.pytorch.sequence import check_storage

        for name in (node.op_name for node in graph.nodes):
            if name not in self.functions:
                raise Declined(f"no function for {name}, only for {', '.join(self.functions)}")
        if not all(node.op for node in graph.nodes):
            raise Declined("an op that is not defined")
        if graph.contradiction():
            raise Declined("the graph contradicts itself")
        check_storage(graph)
        return [_bound(node, self.functions[node.op_name]) for node in graph.nodes]

    def _numerics_of(self, node: Node) -> Numerics:
        if isinstance(self.numerics, Mapping):
            return self.numerics.get(node.op_name, Numerics())
        return self.numerics

    def _require_valid(self) -> None:
        functions, numerics = self.functions, self.numerics
        if not isinstance(functions, Mapping) or not all(
            isinstance(name, str) and callable(function) for name, function in functions.items()
        ):
            raise TypeError('functions must be a dict such as {"MyOp": my_kernel}')
        by_op = numerics if isinstance(numerics, Mapping) else dict.fromkeys(functions, numerics)
        if not all(isinstance(each, Numerics) for each in by_op.values()):
            raise TypeError("numerics must be a Numerics, or a dict of them by the op's name")
        for name in by_op.keys() - functions.keys():
            raise ValueError(f"numerics: no function is for {name}{did_you_mean(name, functions)}")


@contextmanager
def _declining_on_sight() -> Iterator[None]:
    try:
        yield
    except Declined as declined:
        raise DeclinedOnSight(str(declined)) from None


def _bound(node: Node, function: Function) -> Binding:
    inner = unwrap(function)
    return inner.bind(node, function) if isinstance(inner, Backward) else bind(node, function)
