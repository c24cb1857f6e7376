"""The gradient of a PyTorch formula, as an op of its own."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from inspect import Parameter, Signature
from typing import Any

from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.ops.user.calls import Adapter, OpError, parameters_of
from hipclaim.ops.user.define import op_from
from hipclaim.ops.user.op import Definition, UserOp
from hipclaim.util.spelling import did_you_mean


class Gradient(Adapter):
    """Takes the forward op's inputs, and the gradient of each output that has one."""

    def __init__(self, op: UserOp, of: Sequence[str], seeds: Mapping[str, str]) -> None:
        self.inner, self.op, self.of, self.seeds = op.function, op, tuple(of), dict(seeds)
        forward = parameters_of(op.function)
        first, *others = seeds.values()
        plain = Parameter.POSITIONAL_OR_KEYWORD
        self.__signature__ = Signature(
            [
                *(forward[port] for port in op.inputs if port not in op.optional),
                Parameter(first, plain),
                *(forward[port] for port in op.optional),
                *(Parameter(name, plain, default=None) for name in others),
                *(
                    forward[name].replace(kind=Parameter.KEYWORD_ONLY)
                    for name in op.Attributes.__struct_fields__
                ),
            ]
        )

    def __call__(self, /, **arguments: Any) -> tuple[Any, ...]:
        torch = import_module("torch")
        seeds = {port: arguments.pop(name) for port, name in self.seeds.items()}
        with torch.enable_grad():
            present = [port for port in self.of if arguments[port] is not None]
            leaves = {port: arguments[port].detach().requires_grad_() for port in present}
            # The formula may change its arguments, which autograd forbids of a leaf.
            results, _ = self.op.call(arguments | {p: leaf.clone() for p, leaf in leaves.items()})
            pairs = [(results[port], seed) for port, seed in seeds.items() if seed is not None]
            ends = [result.reshape(1) if result.ndim == 0 else result for result, _ in pairs]
            found = torch.autograd.grad(
                ends, list(leaves.values()), [seed for _, seed in pairs], materialize_grads=True
            )
        return tuple(map(dict(zip(leaves, found, strict=True)).get, self.of))


def gradient_op(op: UserOp, name: str, of: str | Sequence[str] | None) -> UserOp:
    if op.using != "torch":
        raise OpError(f"op {name}", f'a gradient needs autograd: define {op.name} using="torch"')

    def is_real(port: str) -> bool:
        return DATA_TYPES[op.types.get(port, "float")].is_float

    real = [port for port in op.inputs if is_real(port)]
    wanted = real if of is None else [of] if isinstance(of, str) else list(of)
    for port in wanted:
        if port not in op.inputs or not is_real(port):
            meant = did_you_mean(port, op.inputs)
            raise OpError(f"op {name}", f"{op.name} has no floating input {port!r}{meant}")
    seeds = {p: f"d{p}" + "_out" * (p in op.updated) for p in op.outputs if is_real(p)}
    if not seeds or not wanted:
        raise OpError(f"op {name}", f"{op.name} needs an input and an output that are floating")
    outputs = [f"d{port}" for port in wanted]
    for port in {*outputs, *seeds.values()}.intersection(op.inputs):
        raise OpError(f"op {name}", f"a gradient is called {port}, as is an input; rename that")
    types = {port: dtype for port, dtype in op.types.items() if port in op.inputs}
    types |= {f"d{port}": op.types[port] for port in wanted if port in op.types}
    types |= {seed: op.types[port] for port, seed in seeds.items() if port in op.types}
    function, domains = Gradient(op, wanted, seeds), op.definition.domains
    only_with = {f"d{port}": port for port in wanted if port in op.optional}
    return op_from(
        Definition(name, function, "torch", None, outputs, None, domains, types, only_with)
    )
