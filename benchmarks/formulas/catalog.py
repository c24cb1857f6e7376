"""How an op lists its kernels, and how a few lines of PyTorch become a kernel."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

import torch

from hipclaim import Numerics, define_op

Function = Callable[..., Any]
PLAIN = Numerics()
NARROW = Numerics(narrow_intermediates=True)
TYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
OPS: dict[str, "Op"] = {}


@dataclass(frozen=True)
class Kernel:
    build: Callable[[], Function]
    numerics: Numerics = PLAIN
    faulty: bool = False
    triton: bool = False


@dataclass
class Op:
    name: str
    formula: Function
    inputs: Mapping[str, str]  # Each dim is a number, or a name from `sizes.py`.
    in_torch: Function  # The formula itself, unless that is NumPy's.
    outputs: Sequence[str] = ("y",)
    domains: Mapping[str, Any] = field(default_factory=dict)
    types: Mapping[str, str] = field(default_factory=dict)
    defined: Any = None  # An op of hipclaim's, for a gradient.
    kernels: dict[str, Kernel] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # By kernel, a type or a device.

    def honest(self, numerics: Numerics = PLAIN, /, **functions: Function) -> None:
        """Kernels that compute in fp32, and round each result once."""
        for name, function in functions.items():
            self.kernels[name] = replace(self._kernel(function, in_fp32=True), numerics=numerics)

    def library(self, function: Function, numerics: Numerics = PLAIN) -> None:
        self.kernels["library"] = Kernel(lambda: self._positional(function), numerics)

    def triton(self, numerics: Numerics = PLAIN) -> None:
        def build() -> Function:
            tiles = import_module("benchmarks.formulas.ops.tiles")
            return self._positional(getattr(tiles, self.name))

        self.kernels["triton"] = Kernel(build, numerics, triton=True)

    def faulty(self, **functions: Function) -> None:
        for name, function in functions.items():
            self.kernels[name] = replace(self._kernel(function, in_fp32=True), faulty=True)

    def faulty_store(self, **stores: Function) -> None:
        """Kernels that compute the right values, and store them wrongly."""
        for name, store in stores.items():
            self.kernels[name] = replace(self._kernel(self.in_torch, True, store), faulty=True)

    def type_of(self, port: str, dtype: Any) -> Any:
        return getattr(torch, self.types[port]) if port in self.types else dtype

    def _kernel(
        self, function: Function, in_fp32: bool, store: Function = torch.Tensor.to
    ) -> Kernel:
        return Kernel(lambda: self._storing(function, in_fp32, store))

    def _storing(self, function: Function, in_fp32: bool, store: Function) -> Function:
        names, outputs = list(self.inputs), self.outputs
        fixed = {port: self.type_of(port, None) for port in self.types}

        def kernel(*inputs: Any) -> Any:
            given = dict(zip(names, inputs, strict=True))
            dtype = next(tensor.dtype for name, tensor in given.items() if name not in fixed)
            values = function(*(t.float() if in_fp32 and t.dtype == dtype else t for t in inputs))
            stored = [
                given[port].copy_(value) if port in given else store(value, fixed.get(port, dtype))
                for port, value in zip(outputs, several(values), strict=True)
            ]
            return stored[0] if len(stored) == 1 else tuple(stored)

        return self._positional(kernel)

    def _positional(self, function: Function) -> Function:
        names = list(self.inputs)

        def kernel(**inputs: Any) -> Any:
            return function(*(inputs[name] for name in names))

        return kernel

    def _register(self, narrow: str, compiled: Callable[[], Function]) -> "Op":
        declared = {kind: NARROW if kind in narrow else PLAIN for kind in ("eager", "compiled")}
        self.kernels["eager"] = Kernel(
            lambda: self._storing(self.in_torch, False, torch.Tensor.to), declared["eager"]
        )
        self.kernels["compiled"] = Kernel(
            lambda: self._storing(compiled(), False, torch.Tensor.to), declared["compiled"]
        )
        self.honest(in_fp32=self.in_torch)
        OPS[self.name] = self
        return self


def op(
    *,
    in_torch: Function | None = None,
    narrow: str = "",
    outputs: Sequence[str] = ("y",),
    domains: Mapping[str, Any] | None = None,
    types: Mapping[str, str] | None = None,
    **inputs: str,
) -> Callable[[Function], Op]:
    """The formula is also three kernels: as it is, compiled, and run in fp32.

    `narrow` names those of "eager" and "compiled" that round intermediates which it does not cast.
    """

    def decorate(formula: Function) -> Op:
        assert list(inspect.signature(formula).parameters) == list(inputs)
        made = Op(
            formula.__name__,
            formula,
            inputs,
            in_torch or formula,
            outputs,
            domains or {},
            types or {},
        )
        return made._register(narrow, lambda: _compiled(made.in_torch))

    return decorate


def gradient(forward: Op, dy: str, narrow: str = "eager") -> Op:
    name = f"{forward.name}_backward"
    formula = _by_autograd(forward.formula)
    made = Op(name, formula, {**forward.inputs, "dy": dy}, formula)
    made.outputs = [f"d{port}" for port in forward.inputs]
    made.defined = define_op("Forward", using="torch")(forward.formula).gradient("Backward")
    return made._register(narrow, lambda: _by_autograd(_compiled(forward.formula)))


def several(values: Any) -> tuple[Any, ...]:
    return tuple(values) if isinstance(values, tuple | list) else (values,)


def _by_autograd(forward: Function) -> Function:
    def backward(*inputs: Any) -> Any:
        leaves = [tensor.detach().requires_grad_() for tensor in inputs[:-1]]
        with torch.enable_grad():
            return torch.autograd.grad(forward(*leaves), leaves, inputs[-1])

    return backward


def _compiled(function: Function) -> Any:
    # With `fullgraph`, what cannot be compiled is an error, and does not quietly run as eager.
    return torch.compile(function, fullgraph=True)
