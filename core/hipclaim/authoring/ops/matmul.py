"""Products of matrices. The storage word `transposed` makes an operand column-major."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any

from hipclaim.authoring.form import Arguments, Dice, Form, Setting, dims
from hipclaim.authoring.problem import Operand, Problem, Step, in_id, scalar, sizes
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.graph.node import Dims
from hipclaim.ops.matmul import product_dims
from hipclaim.util.errors import HipclaimError

Activation = tuple[str, Mapping[str, float]]  # A pointwise mode, and its attributes.


def matmul(a: Dims, b: Dims) -> Problem:
    if not 2 <= len(a) == len(b):
        raise HipclaimError(f"{list(a)} and {list(b)} need one rank, of 2 or more")
    c = Operand(product_dims(a, b), holds_sums=True)
    operands = {"a": Operand(a), "b": Operand(b), "c": c}
    return Problem.of_op("Matmul", f"{sizes(a)}_by_{sizes(b)}", operands, {})


def matrices(
    rows: int,
    columns: int,
    ld: int,
    *,
    transposed: bool = False,
    batch: int = 1,
    stride: int = 0,
    dtype: str | None = None,
) -> Operand:
    """BLAS's op(X), which has these sizes, for a column-major X with the leading dimension `ld`."""
    shape, strides = (rows, columns), (ld, 1) if transposed else (1, ld)
    if batch == 1:
        return Operand(shape, dtype, strides=strides)
    return Operand((batch, *shape), dtype, strides=(stride, *strides))


def gemm(
    a: Operand,
    b: Operand,
    d: Operand | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 0.0,
    c: Operand | None = None,
    bias: Operand | None = None,
    scales: Mapping[str, Operand] = MappingProxyType({}),
    scale_c: Operand | None = None,
    scale_d: Operand | None = None,
    activation: Sequence[Activation] = (),
    e: Operand | None = None,
    compute: str = "float",
) -> Problem:
    """d = scale_d * activation(alpha * scales * a b + beta * scale_c * c + bias).

    It has only the nodes that change the result, so c is not read if beta is 0. By default d is
    packed, and c is stored like d. What is added or multiplied may broadcast. `e` is a second
    output, which holds the activation's input.
    """
    plain = matmul(a.dims, b.dims)
    shape = plain.operands["c"].dims
    d = replace(d or Operand(shape), holds_sums=True)
    chain = _Chain(shape, compute, plain.label)
    last = chain.product(a, b)
    for name, factor in scales.items():
        last = chain.node("mul", last, chain.add(name, factor))
    last = chain.times(last, "alpha", alpha)
    if beta != 0:
        term = chain.add("c", c or d)
        if scale_c:
            term = chain.node("mul", term, chain.add("scale_c", scale_c))
        last = chain.node("add", last, chain.times(term, "beta", beta))
    if bias:
        last = chain.node("add", last, chain.add("bias", bias))
    before = last
    for mode, attrs in activation:
        last = chain.node(mode, last, **attrs)
        chain.words += [mode.removesuffix("_fwd"), *map(_spelled, attrs.values())]
    if scale_d:
        last = chain.node("mul", last, chain.add("scale_d", scale_d))
    if e:
        last = chain.node("identity", last) if last == before else last
        chain.store(chain.node("identity", before), "e", e)
        chain.words.append("with_e")
    chain.store(last, "c" if last == "product" else "d", d)
    return chain.problem()


def weighted_sum(
    a: Operand, b: Operand | None, d: Operand, alpha: float, beta: float, compute: str = "float"
) -> Problem:
    """d = alpha * a + beta * b, which reads no b if beta is 0."""
    chain = _Chain(d.dims, compute, f"sum_{sizes(d.dims)}")
    last = chain.times(chain.add("a", a), "alpha", alpha)
    if b and beta != 0:
        last = chain.node("add", last, chain.times(chain.add("b", b), "beta", beta))
    chain.store(chain.node("identity", last) if last == "a" else last, "d", d)
    return chain.problem()


class _Chain:
    """Nodes whose results have one shape. Operands go by name, and are virtual until stored."""

    def __init__(self, shape: Dims, compute: str, label: str) -> None:
        self._partial = Operand(shape, compute, virtual=True)
        self._compute = compute
        self._operands: dict[str, Operand] = {}
        self._steps: list[Step] = []
        self.words = [label]

    def product(self, a: Operand, b: Operand) -> str:
        self._operands |= {"a": a, "b": b, "product": self._partial}
        self._steps.append(Step("Matmul", {"a": "a", "b": "b", "c": "product"}, {}))
        self.words += [*_own_type("a", a), *_own_type("b", b)]
        return "product"

    def add(self, name: str, operand: Operand) -> str:
        self._operands[name] = operand
        is_whole = operand.dims == self._partial.dims
        self.words += _own_type(name, operand) or [name]
        self.words += [] if is_whole else [sizes(operand.dims)]
        return name

    def node(self, mode: str, *inputs: str, **attrs: Any) -> str:
        out = f"{mode}_{len(self._steps)}"
        self._operands[out] = self._partial
        ports = {f"in_{position}": name for position, name in enumerate(inputs)} | {"out_0": out}
        self._steps.append(Step("Pointwise", ports, {"operation": mode, **attrs}))
        return out

    def times(self, operand: str, name: str, factor: float) -> str:
        if factor == 1:
            return operand
        self._operands[name] = scalar(factor, dtype=self._compute)
        self.words.append(name + _spelled(factor))
        return self.node("mul", operand, name)

    def store(self, result: str, name: str, output: Operand) -> None:
        del self._operands[result]
        self._operands[name] = output
        self.words += _own_type(name, output)
        self._steps = [
            replace(step, ports={p: name if n == result else n for p, n in step.ports.items()})
            for step in self._steps
        ]

    def problem(self) -> Problem:
        problem = Problem("_".join(self.words), tuple(self._steps), self._operands)
        return problem if self._compute == "float" else problem.computed_in(self._compute)


def _own_type(name: str, operand: Operand) -> list[str]:
    return [name, DATA_TYPES[operand.dtype].label] if operand.dtype else []


def _spelled(value: float) -> str:
    return in_id(repr(value).removesuffix(".0"))


def _draw(dice: Dice) -> Arguments:
    if b := dice.given.get("b"):
        return {"a": (*b[:-2], dice.size(), *b[-2:-1])}
    a = dice.dims("a", 2, 2, 3, 4)
    batch = (dice.pick((size, size, 1)) for size in a[:-2])
    return {"a": a, "b": (*batch, a[-1], dice.size())}


_SETTINGS = {
    "a": Setting(dims, "any batch sizes, then M and K", required=True),
    "b": Setting(dims, "as many batch sizes, then K and N", required=True),
}
FORMS = [Form("Matmul", matmul, _SETTINGS, "a=2x5x7 b=2x7x3", _draw, {"gemm": {}})]
