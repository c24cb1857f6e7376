"""TORCH_ENGINE: the vendors' libraries, through PyTorch."""

from hipclaim import Device, Graph, Plan, Target
from hipclaim.util.pytorch import why_unusable

__all__ = ["Engine"]


class Engine:
    name = "TORCH_ENGINE"

    def __init__(self) -> None:
        # Every other module here imports PyTorch, which is optional and slow to load.
        if why := why_unusable():
            raise ModuleNotFoundError(why)
        from hipclaim_engines.pytorch import backend, sequence

        self._backend, self._sequence = backend, sequence

    def open(self, device: Device) -> None:
        if device.kind == "host" and not self._backend.is_cpu(device.target):
            raise ValueError("PyTorch's kernels are precompiled, so none can be emulated")
        self._kind = device.kind
        self._backend.prepare(device.kind)

    def versions(self) -> dict[str, str]:
        return self._backend.versions(self._kind)

    def arch(self, target: Target) -> str:
        """PyTorch runs no HIP on the host, so the width of a wavefront means nothing there."""
        return "cpu" if self._backend.is_cpu(target) else target.arch

    def check(self, graph: Graph, target: Target) -> None:
        self._sequence.steps_of(graph, target)

    def build(self, graph: Graph, device: Device) -> Plan:
        return self._sequence.plan_of(graph, device)
