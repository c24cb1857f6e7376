"""Problems of several nodes, written as formulas: `(x - x.reduced("max", axes)).apply("exp")`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from math import isfinite, isnan
from typing import Any, TypeVar, Union

from hipclaim.authoring.problem import Operand, Problem, Step, scalar
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.graph.node import Dims

Value = Union["Term", float]
_Scalable = TypeVar("_Scalable", "Term", Value)


def broadcast(shapes: Iterable[Dims]) -> Dims:
    return tuple(map(max, zip_longest(*(dims[::-1] for dims in shapes), fillvalue=1)))[::-1]


class Composer:
    """Collects a problem's nodes. Numbers pass between them in the type `working`."""

    def __init__(self, working: str = "float") -> None:
        self.working = working
        self.operands: dict[str, Operand] = {}
        self._steps: list[Step] = []
        self._kept: dict[str, str] = {}

    def given(self, name: str, operand: Operand) -> "Term":
        self.operands[name] = operand
        return Term(self, name)

    def term(self, value: Value) -> "Term":
        """A number is baked into the graph. JSON has only finite ones, so a node makes the rest."""
        if isinstance(value, Term):
            return value
        if isnan(value):
            return self.apply("sqrt", -1)
        if not isfinite(value):
            return self.apply("log", 0) if value < 0 else -self.apply("log", 0)
        number = float(value) if DATA_TYPES[self.working].is_float else int(value)
        return self.given(f"c{len(self.operands)}", scalar(number, dtype=self.working))

    def between(self, dims: Dims, dtype: str | None = None, name: str = "") -> "Term":
        """A virtual tensor, for a node to write."""
        operand = Operand(dims, dtype or self.working, virtual=True)
        return self.given(name or f"t{len(self.operands)}", operand)

    def node(self, op: str, ports: Mapping[str, "Term"], **attrs: Any) -> None:
        if self.working != "float":
            attrs["compute_data_type"] = self.working
        self._steps.append(Step(op, {port: term.name for port, term in ports.items()}, attrs))

    def apply(self, operation: str, *inputs: Value, **parameters: float) -> "Term":
        ports = {f"in_{at}": self.term(value) for at, value in enumerate(inputs)}
        out = self.result_of(operation, list(ports.values()))
        self.node("Pointwise", {**ports, "out_0": out}, operation=operation, **parameters)
        return out

    def result_of(self, operation: str, inputs: Sequence["Term"]) -> "Term":
        dims = broadcast(term.dims for term in inputs)
        return self.between(dims, "boolean" if operation.startswith(("cmp_", "logical_")) else None)

    def keep(self, value: Value, name: str, operand: Operand) -> None:
        """Makes it an output. With an input's name, it is written over that input."""
        term = self.term(value)
        is_read = any(term.name in step.ports.values() for step in self._steps[:-1])
        may_grow = not is_read and self._steps and self._steps[-1].op == "Pointwise"
        is_free = self.operands[term.name].virtual and term.name not in self._kept
        if not (is_free and (may_grow or term.dims == operand.dims)):
            term = self.apply("identity", term)
        self._kept[term.name] = name
        self.operands.setdefault(name, operand)

    def reads_to_make(self, result: Value, source: "Term") -> bool:
        """Whether the last node makes the one from the other, so that it could work in place."""
        names = self._steps[-1].ports if self._steps else {}
        is_last = isinstance(result, Term) and names.get("out_0") == result.name
        return is_last and source.name in names.values()

    def problem(self, label: str) -> Problem:
        """Inputs that no node reads are left out."""
        steps = tuple(
            replace(step, ports={port: self._kept.get(n, n) for port, n in step.ports.items()})
            for step in self._steps
        )
        used = {name for step in steps for name in step.ports.values()}
        return Problem(label, steps, {n: o for n, o in self.operands.items() if n in used})


@dataclass(frozen=True)
class Term:
    """A tensor in a formula."""

    composer: Composer
    name: str

    @property
    def dims(self) -> Dims:
        return self.composer.operands[self.name].dims

    def apply(self, operation: str, *others: Value, **parameters: float) -> "Term":
        return self.composer.apply(operation, self, *others, **parameters)

    def choose(self, if_true: Value, if_false: Value) -> "Term":
        return self.composer.apply("binary_select", if_true, if_false, self)

    def reduced(self, mode: str, axes: Dims) -> "Term":
        dims = tuple(1 if axis in axes else size for axis, size in enumerate(self.dims))
        if dims == self.dims:  # A `Reduction` node must reduce something.
            return self.apply("abs") if mode in ("amax", "norm1", "norm2") else self
        out = self.composer.between(dims)
        self.composer.node("Reduction", {"in": self, "out": out}, mode=mode, is_deterministic=False)
        return out

    def __neg__(self) -> "Term":
        return self.apply("neg")

    def __add__(self, other: Value) -> "Term":
        return self.apply("add", other)

    def __sub__(self, other: Value) -> "Term":
        return self.apply("sub", other)

    def __rsub__(self, other: Value) -> "Term":
        return self.composer.apply("sub", other, self)

    def __mul__(self, other: Value) -> "Term":
        return self.apply("mul", other)

    def __truediv__(self, other: Value) -> "Term":
        return self.apply("div", other)

    def __lt__(self, other: Value) -> "Term":
        return self.apply("cmp_lt", other)

    def __gt__(self, other: Value) -> "Term":
        return self.apply("cmp_gt", other)

    def __le__(self, other: Value) -> "Term":
        return self.apply("cmp_le", other)

    def __and__(self, other: Value) -> "Term":
        return self.apply("logical_and", other)


def scaled(x: _Scalable, factor: float) -> _Scalable:
    """With no node for a factor of 1."""
    return x if factor == 1 else x * factor


def standardised(x: Term, axes: Dims, epsilon: float) -> tuple[Term, dict[str, Term]]:
    """x with a mean of 0 and a variance of 1 along these axes, and the statistics by name."""
    mean = x.reduced("avg", axes)
    centred = x - mean
    inverse = ((centred * centred).reduced("avg", axes) + epsilon).apply("rsqrt")
    return centred * inverse, {"mean": mean, "inv_variance": inverse}
