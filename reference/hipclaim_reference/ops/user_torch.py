"""The reference of an op whose formula is PyTorch's. It is imported only for such an op."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from hipclaim.graph.arrays import Values
from hipclaim.ops.user.op import UserOp
from hipclaim_reference.bounds.derive import derive
from hipclaim_reference.bounds.estimate import Estimate
from hipclaim_reference.bounds.noise import Noise, Setting
from hipclaim_reference.gpu.structures import Gpu, Result, View
from hipclaim_reference.ops.base import Problem
from hipclaim_reference.ops.user import UserReference
from hipclaim_reference.ops.user_numpy import ByPort, Function
from hipclaim_reference.pytorch.formula import Formula, working_on

SOURCE = Path(__file__).with_suffix(".hip")
_CPU = torch.device("cpu")
_GPU_BUILDS = {"amd": torch.version.hip, "nvidia": torch.version.cuda}


class TorchFunction(Function):
    """On the CPU, for the fills and for a bound that the op gives itself."""

    def __call__(self, inputs: ByPort) -> dict[str, Values]:
        with working_on(_CPU, self.op):
            formula = Formula(self.op, self.node, _tensors(inputs), {})
            found = {p: t.double() for p, t in formula(Noise(torch, Setting())).items()}
            ports = self.node.ports
            return {
                p: (t if ports[p].type.is_float else t.trunc()).numpy() for p, t in found.items()
            }

    def in_float32(self, inputs: ByPort) -> dict[str, Values]:
        return self(inputs)


class TorchReference(UserReference):
    has_twins = False

    def __init__(self, op: UserOp) -> None:
        super().__init__(op)
        self._op = op

    @property
    def has_kernels(self) -> bool:
        return not self._op.bounds

    def lacks_device(self, kind: str) -> str | None:
        if kind == "host" or (_GPU_BUILDS.get(kind) and torch.cuda.is_available()):
            return None
        return f"PyTorch {torch.__version__} cannot run its formula on this GPU"

    def on_cpu(self, problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
        found = dict(super().on_cpu(problem, inputs)) if self._op.bounds else {}
        if found.keys() == set(self._op.outputs):
            return found
        with working_on(_CPU, self._op):
            values = _tensors({port: known.value for port, known in inputs.items()})
            errors = _tensors({p: known.error for p, known in inputs.items() if not known.is_exact})
            derived = self._derived(problem, values, errors)
            return found | {p: Estimate(v.numpy(), e.numpy()) for p, (v, e) in derived.items()}

    def on_gpu(
        self, problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
    ) -> None:
        device = _CPU if gpu.kind == "host" else torch.device("cuda", 0)
        with working_on(device, self._op):
            # No name holds a tensor here, so all are free when `working_on` gives memory back.
            _store(self._derived(problem, *_unpacked(inputs, gpu, device)), outputs, gpu)

    def _derived(
        self, problem: Problem, values: Mapping[str, Tensor], errors: Mapping[str, Tensor]
    ) -> dict[str, tuple[Tensor, Tensor]]:
        """The values and the errors of each output that has no bound of its own."""
        node, found = problem.node, {}
        formula = Formula(self._op, node, values, errors)
        setting = Setting.of(node, problem.numerics, problem.textures)
        types = {p: t.type for p, t in node.outputs.items() if p not in self._op.bounds}
        for port, (value, error, ties) in derive(formula, torch, setting, types).items():
            for mask, mark in formula.marks[port]:
                value, error = value.masked_fill(mask, mark), error.masked_fill(mask, torch.inf)
            if ties:
                problem.ties[node.ports[port].uid] = ties
            found[port] = value, error
        return found


def _tensors(arrays: ByPort) -> dict[str, Tensor]:
    return {
        port: torch.from_numpy(np.array(a, np.float64, order="C")) for port, a in arrays.items()
    }


def _unpacked(
    inputs: Mapping[str, View], gpu: Gpu, device: torch.device
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    values, errors = {}, {}
    for port, view in inputs.items():
        values[port] = torch.empty(view.dims[: view.rank], dtype=torch.float64, device=device)
        error = torch.empty_like(values[port]) if view.error else None
        arrays = _address(values[port]), _address(error)
        gpu.launch(SOURCE, "unpack", view.size, view.merged(), *arrays)
        if error is not None and error.any():
            errors[port] = error
    return values, errors


def _store(
    derived: Mapping[str, tuple[Tensor, Tensor]], outputs: Mapping[str, Result], gpu: Gpu
) -> None:
    for port, result in outputs.items():
        packed = [tensor.contiguous() for tensor in derived[port]]
        gpu.launch(SOURCE, "store", result.size, *map(_address, packed), result)


def _address(tensor: Tensor | None) -> np.uint64:
    return np.uint64(0 if tensor is None else tensor.data_ptr())
