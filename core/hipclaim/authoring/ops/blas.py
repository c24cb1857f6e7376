"""BLAS's routines, as a product of matrices with pointwise nodes around it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType

from hipclaim.authoring.ops.composing import Composer, Term
from hipclaim.authoring.ops.matmul import matmul
from hipclaim.authoring.problem import Operand, Problem, exactly, scalar, sizes
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.graph.node import Dims

Activation = tuple[str, Mapping[str, float]]  # A pointwise mode, and its attributes.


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
    routine = _Routine(shape, compute, plain.label, *_own_type("a", a), *_own_type("b", b))
    factors = {"a": routine.given("a", a), "b": routine.given("b", b)}
    last = product = routine.between(shape, name="product")
    routine.node("Matmul", {**factors, "c": product})
    for name, factor in scales.items():
        last *= routine.read(name, factor)
    last = routine.times(last, "alpha", alpha)
    if beta != 0:
        term = routine.read("c", c or d)
        if scale_c:
            term *= routine.read("scale_c", scale_c)
        last += routine.times(term, "beta", beta)
    if bias:
        last += routine.read("bias", bias)
    before = last
    for mode, attrs in activation:
        last = last.apply(mode, **attrs)
        routine.words += [mode.removesuffix("_fwd"), *map(exactly, attrs.values())]
    if scale_d:
        last *= routine.read("scale_d", scale_d)
    if e:
        last = last.apply("identity") if last == before else last
        routine.keep(before.apply("identity"), "e", e)
        routine.words += [*_own_type("e", e), "with_e"]
    return routine.writing(last, "c" if last == product else "d", d)


def weighted_sum(
    a: Operand, b: Operand | None, d: Operand, alpha: float, beta: float, compute: str = "float"
) -> Problem:
    """d = alpha * a + beta * b, which reads no b if beta is 0."""
    routine = _Routine(d.dims, compute, f"sum_{sizes(d.dims)}")
    last = routine.times(routine.read("a", a), "alpha", alpha)
    if b and beta != 0:
        last += routine.times(routine.read("b", b), "beta", beta)
    return routine.writing(last, "d", d)


class _Routine(Composer):
    """Its results have one shape, and it gathers the words of its label as it goes."""

    def __init__(self, shape: Dims, compute: str, *words: str) -> None:
        super().__init__(compute)
        self._shape, self.words = shape, list(words)

    def result_of(self, operation: str, inputs: Sequence[Term]) -> Term:
        return self.between(self._shape, name=f"{operation}_{len(self._steps)}")

    def read(self, name: str, operand: Operand) -> Term:
        self.words += _own_type(name, operand) or [name]
        self.words += [] if operand.dims == self._shape else [sizes(operand.dims)]
        return self.given(name, operand)

    def times(self, term: Term, name: str, factor: float) -> Term:
        if factor == 1:
            return term
        self.words.append(name + exactly(factor))
        return term * self.given(name, scalar(factor, dtype=self.working))

    def writing(self, result: Term, name: str, output: Operand) -> Problem:
        self.keep(result, name, output)
        problem = self.problem("_".join([*self.words, *_own_type(name, output)]))
        return problem if self.working == "float" else problem.computed_in(self.working)


def _own_type(name: str, operand: Operand) -> list[str]:
    return [name, DATA_TYPES[operand.dtype].label] if operand.dtype else []
