"""The reference of an op whose formula is PyTorch's. It is imported only for such an op."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hipclaim.graph.arrays import Values
from hipclaim.ops.user.calls import OpError
from hipclaim.ops.user.op import UserOp
from hipclaim.ops.user.results import Marks
from hipclaim.ops.user.torch_calls import OnDevice, default_settings
from hipclaim_reference.bounds.derive import Derived, derive
from hipclaim_reference.bounds.estimate import Estimate
from hipclaim_reference.bounds.noise import Noise
from hipclaim_reference.bounds.setting import Setting
from hipclaim_reference.gpu.structures import Gpu, Result, View
from hipclaim_reference.ops.base import Problem
from hipclaim_reference.ops.user import UserReference
from hipclaim_reference.ops.user_inputs import op_of
from hipclaim_reference.ops.user_numpy import ByPort, Function
from hipclaim_reference.pytorch.formula import Formula, working_on
from hipclaim_reference.pytorch.tape import mapped

SOURCE = Path(__file__).with_suffix(".hip")
_CPU = torch.device("cpu")
_GPU_BUILDS = {"amd": torch.version.hip, "nvidia": torch.version.cuda}


class TorchFunction(Function):
    """On the CPU."""

    def marked(self, inputs: ByPort) -> tuple[dict[str, Values], dict[str, Marks]]:
        with working_on(_CPU, self.op):
            formula, results = Formula(self.op, self.node, _tensors(inputs), {}), {}
            for port, result in formula(Noise(torch, Setting())).items():
                is_float = self.node.ports[port].type.is_float
                results[port] = (result.double() if is_float else result.double().trunc()).numpy()
            return results, mapped(Tensor.numpy, Tensor, formula.marks)

    def in_float32(self, inputs: ByPort) -> dict[str, Values]:
        arguments = self._arguments(inputs, np.float32)
        try:
            with default_settings(), OnDevice("cpu"):
                returned, _ = self.op.call(arguments)
                return {
                    p: torch.as_tensor(r).detach().double().numpy() for p, r in returned.items()
                }
        except OpError:
            return dict.fromkeys(self.op.outputs, np.array(np.nan))

    def derived(
        self, problem: Problem, inputs: Mapping[str, Estimate], ports: Collection[str]
    ) -> dict[str, Derived]:
        with working_on(_CPU, self.op):
            values = _tensors({port: known.value for port, known in inputs.items()})
            errors = _tensors({p: known.error for p, known in inputs.items() if not known.is_exact})
            found = _derived(problem, ports, values, errors)
            return {p: Derived(v.numpy(), e.numpy(), ties) for p, (v, e, ties) in found.items()}

    def _arguments(self, inputs: ByPort, real: type = np.float64) -> dict[str, Any]:
        arrays = super()._arguments(inputs, real)
        return arrays | {port: torch.from_numpy(arrays[port]) for port in inputs}


class TorchReference(UserReference):
    has_twins = False

    def __init__(self, op: UserOp) -> None:
        super().__init__(op)
        self._op = op

    @property
    def has_kernels(self) -> bool:
        """A bound that the op gives itself is worked out in NumPy."""
        return not self._op.bounds

    def lacks_device(self, kind: str) -> str | None:
        if kind == "host" or (_GPU_BUILDS.get(kind) and torch.cuda.is_available()):
            return None
        return f"PyTorch {torch.__version__} cannot run its formula on this GPU"

    def on_gpu(
        self, problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
    ) -> None:
        def compute() -> None:
            """Its tensors are free by the time that `working_on` gives memory back."""
            found = _derived(problem, outputs, *_unpacked(inputs, gpu, device))
            for port, (value, error, ties) in found.items():
                packed, result = (value.contiguous(), error.contiguous()), outputs[port]
                gpu.launch(SOURCE, "store", result.size, *map(_address, packed), result)
                if ties:
                    problem.ties[problem.node.ports[port].uid] = ties

        device = _CPU if gpu.kind == "host" else torch.device("cuda", 0)
        with working_on(device, self._op):
            compute()


def _derived(
    problem: Problem,
    ports: Collection[str],
    values: Mapping[str, Tensor],
    errors: Mapping[str, Tensor],
) -> dict[str, Derived]:
    node, found = problem.node, {}
    formula = Formula(op_of(node), node, values, errors)
    setting = Setting.of(node, problem.numerics, problem.textures)
    types = {port: node.ports[port].type for port in ports}
    for port, (value, error, ties) in derive(formula, torch, setting, types).items():
        for at, mark in formula.marks[port]:
            value, error = value.masked_fill(at, mark), error.masked_fill(at, torch.inf)
        found[port] = Derived(value, error, ties)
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


def _address(tensor: Tensor | None) -> np.uint64:
    return np.uint64(0 if tensor is None else tensor.data_ptr())
