"""Products of matrices. The storage word `transposed` makes an operand column-major."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any

from hipclaim.authoring.form import Arguments, Dice, Form, Setting, dims
from hipclaim.authoring.problem import Operand, Problem, Step, scalar, sizes
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.graph.node import Dims
from hipclaim.graph.tensor import strides_for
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
    compute: str = "float",
) -> Problem:
    """d = scale_d * activation(alpha * scales * a b + beta * scale_c * c + bias).

    It has only the nodes that change the result, so c is not read if beta is 0. By default d is
    packed, and c is stored like d. What is added or multiplied may broadcast.
    """
    plain = matmul(a.dims, b.dims)
    shape = plain.operands["c"].dims
    d = replace(d or Operand(shape), holds_sums=True)
    chain = _Chain(a, b, Operand(shape, compute, virtual=True))
    for name, factor in scales.items():
        chain.apply("mul", chain.add(name, factor))
    if alpha != 1:
        chain.apply("mul", chain.add("alpha", scalar(alpha, dtype=compute)))
    if beta != 0:
        term = chain.add("c", c or d)
        if scale_c:
            term = chain.node("mul", term, chain.add("scale_c", scale_c))
        if beta != 1:
            term = chain.node("mul", term, chain.add("beta", scalar(beta, dtype=compute)))
        chain.apply("add", term)
    if bias:
        chain.apply("add", chain.add("bias", bias))
    for mode, attrs in activation:
        chain.apply(mode, **attrs)
        chain.words += [mode.removesuffix("_fwd"), *map(_spelled, attrs.values())]
    if scale_d:
        chain.apply("mul", chain.add("scale_d", scale_d))
    problem = chain.ending_in(d, plain.label)
    return problem if compute == "float" else problem.computed_in(compute)


class _Chain:
    """A product, and the pointwise nodes that follow it."""

    def __init__(self, a: Operand, b: Operand, partial: Operand) -> None:
        self._partial = partial
        self._last = "product"
        self._operands = {"a": a, "b": b, self._last: partial}
        self._steps = [Step("Matmul", {"a": "a", "b": "b", "c": self._last}, {})]
        self.words = [*_storage_words("a", a), *_storage_words("b", b)]

    def add(self, name: str, operand: Operand) -> str:
        self._operands[name] = operand
        if operand.value is None:
            self.words += [name, sizes(operand.dims), *_storage_words("", operand)]
        else:
            self.words.append(name + _spelled(operand.value))
        return name

    def node(self, mode: str, *inputs: str, **attrs: Any) -> str:
        out = f"{mode}_{len(self._steps)}"
        self._operands[out] = self._partial
        ports = {f"in_{position}": name for position, name in enumerate(inputs)} | {"out_0": out}
        self._steps.append(Step("Pointwise", ports, {"operation": mode, **attrs}))
        return out

    def apply(self, mode: str, *others: str, **attrs: Any) -> None:
        self._last = self.node(mode, self._last, *others, **attrs)

    def ending_in(self, output: Operand, label: str) -> Problem:
        *steps, last = self._steps
        name, port = ("d", "out_0") if steps else ("c", "c")
        operands = {key: value for key, value in self._operands.items() if key != self._last}
        steps.append(replace(last, ports={**last.ports, port: name}))
        label = "_".join([label, *self.words, *_storage_words(name, output)])
        return Problem(label, tuple(steps), operands | {name: output})


def _storage_words(name: str, operand: Operand) -> Iterator[str]:
    """What sets it apart from a packed operand of the common type, after its name."""
    words = [DATA_TYPES[operand.dtype].label] if operand.dtype else []
    if operand.strides not in (None, strides_for(operand.dims)):
        words.append(f"s{sizes(operand.strides or ())}")
    return filter(None, [name, *words] if words else [])


def _spelled(value: float) -> str:
    return repr(value).removesuffix(".0").replace("-", "m").replace(".", "p").replace("+", "")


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
