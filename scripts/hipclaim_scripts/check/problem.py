"""From the arguments of a check to its op, and to a case for each choice of sizes."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from math import prod
from numbers import Integral, Real
from typing import Any

from hipclaim.authoring.problem import Problem
from hipclaim.authoring.registry import problem_of
from hipclaim.graph.node import Dims
from hipclaim.ops.registry import knowing
from hipclaim.ops.user.adopt import op_of
from hipclaim.ops.user.calls import OpError
from hipclaim.ops.user.op import UserOp
from hipclaim.suite.case import Case
from hipclaim.suite.graph_json import parse_graph
from hipclaim.suite.metadata import parse_metadata
from hipclaim.util.errors import HipclaimError
from hipclaim.util.spelling import did_you_mean
from hipclaim_scripts.check.options import Options, parameters_in
from hipclaim_scripts.check.sizes import Sizes, Space, evaluated, names_in

_TOLERANCES = ("rtol", "atol")


class Unsuitable(ValueError):
    """There is no case of these sizes, most often since the formula does not take them."""


class Problems:
    def __init__(
        self, formula: Callable[..., Any] | UserOp, given: Mapping[str, Any], options: Options
    ) -> None:
        self._formula, self._options = formula, options
        self._parameters = parameters_in(formula)
        _refuse_misuse(formula, options)
        for name, value in given.items():
            if hasattr(type(value), "shape") and not isinstance(value, Real):
                dims = tuple(value.shape)
                raise TypeError(f"check makes the values itself, so give the dims: {name}={dims}")
        # What no case can hold, such as None or a data type, is bound to both functions.
        self.constants = {name: value for name, value in given.items() if _is_constant(value)}
        given = {name: value for name, value in given.items() if name not in self.constants}
        used = {name for value in given.values() for name in _variables_in(value)}
        inputs = {
            name: (value,) if isinstance(value, range) else value
            for name, value in given.items()
            if name not in used and self._is_input(name, value)
        }
        named = {
            name: value
            for name, value in given.items()
            if name in used or (name not in inputs and isinstance(value, range))
        }
        self._attributes = {
            name: value
            for name, value in given.items()
            if name not in inputs and (name not in used or name in self._parameters)
        }
        self._named, self.attribute_names = named.keys(), self._attributes.keys()
        if inputs.keys() <= self._parameters.keys():  # A kernel may take them by position.
            inputs = {name: inputs[name] for name in self._parameters if name in inputs}
        self._refuse_wrong_names(inputs)
        self.space = Space({port: dims or (1,) for port, dims in inputs.items()}, named)

    def _is_input(self, name: str, value: object) -> bool:
        parameter = self._parameters.get(name)
        if isinstance(self._formula, UserOp):
            if name in self._formula.inputs and not isinstance(value, tuple | list | range):
                raise TypeError(f"{name} is an input, so give its dims, such as {name}=(37, 4099)")
            return name in self._formula.inputs
        return isinstance(value, tuple | list | range) and not (
            parameter and _is_attribute(parameter)
        )

    def _refuse_wrong_names(self, inputs: Mapping[str, Any]) -> None:
        parameters, given = self._parameters, (*inputs, *self._attributes, *self.constants)
        is_open = any(p.kind in (p.VAR_KEYWORD, p.VAR_POSITIONAL) for p in parameters.values())
        is_op = isinstance(self._formula, UserOp)
        for name in given if is_op else given[len(inputs) :]:
            if name not in parameters and (name in _TOLERANCES or (parameters and not is_open)):
                meant = did_you_mean(name, (*parameters, *Options.__dataclass_fields__))
                hint = ": check derives each bound from the formula" * (name in _TOLERANCES)
                raise TypeError(
                    f"{name} is no option, nor a parameter of the formula{meant or hint}"
                )
        for name, value in self.constants.items() if is_op else ():
            if value is not None:
                raise TypeError(f"{name} must be dims, a number, a bool or a str, not {value!r}")
        if not inputs:
            first = next(iter(parameters), "x")
            raise TypeError(f"give each input's dims as a tuple, such as {first}=(37, 4099)")
        if is_op or (inspect.isfunction(self._formula) and set(inputs) <= set(parameters)):
            for name, each in parameters.items():
                is_variadic = each.kind in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
                if each.default is each.empty and name not in given and not is_variadic:
                    raise TypeError(f"the formula needs {name}: give its dims, or its value")

    def elements(self, sizes: Sizes) -> int:
        return sum(prod(dims) for dims in self.space.dims(sizes).values())

    def cost(self, sizes: Sizes) -> int:
        """The sizes' product stands for outputs and sums, which only the formula knows."""
        return max(self.elements(sizes), prod(sizes.values()))

    def attributes(self, sizes: Sizes) -> dict[str, Any]:
        return {
            name: sizes[name] if name in self._named else _plain(evaluated(value, sizes))
            for name, value in self._attributes.items()
        }

    def case(self, sizes: Sizes) -> Case:
        dims, attributes = self.space.dims(sizes), self.attributes(sizes)
        try:
            if min(map(min, dims.values())) < 1:
                raise HipclaimError("a dim is less than 1")
            op = self._op(dims, attributes)
            with knowing(op):
                problem, words = self._laid_out(problem_of(op, **dims, **attributes), op)
                layout = self._options.layout if isinstance(self._options.layout, str) else ""
                common = {"": self._options.dtype} | dict.fromkeys(dims, layout)
                words = {n: f"{common.get(n, '')} {words.get(n, '')}" for n in common | words}
                draft = problem.stored(words.pop(""), **words)
                graph = parse_graph(draft.graph)
            return Case("check", graph, parse_metadata(draft.metadata, graph, ""))
        except HipclaimError as error:
            cause = error.cause if isinstance(error, OpError) else str(error)
            raise Unsuitable(f"with {spelt(dims)}: {self._with_hint(cause)}") from None

    def _op(self, dims: Mapping[str, Dims], attributes: Mapping[str, Any]) -> UserOp:
        options, formula = self._options, self._formula
        return op_of(
            formula if isinstance(formula, UserOp) else bound_to(formula, self.constants),
            dims,
            attributes,
            using=options.using or "numpy",
            bound=options.bound,
            outputs=options.outputs,
            domains=options.domains,
            types=options.types,
        )

    def _laid_out(self, problem: Problem, op: UserOp) -> tuple[Problem, dict[str, str]]:
        """With any strides that were given as numbers, and the words for the other operands."""
        layout, types = self._options.layout, self._options.types
        by_port = {} if isinstance(layout, str) else layout
        for port in (*by_port, *types):
            if port not in problem.operands:
                raise HipclaimError(
                    f"no tensor is called {port}{did_you_mean(port, problem.operands)}"
                )
        words = {port: dtype for port, dtype in types.items() if op is self._formula}
        for port, given in by_port.items():
            if isinstance(given, str):
                words[port] = f"{words.get(port, '')} {given}"
            else:
                operand = replace(problem.operands[port], strides=tuple(map(int, given)))
                problem = problem.with_operands("", **{port: operand})
        return problem, words

    def _with_hint(self, cause: str) -> str:
        cause = cause.replace("its function", "the formula")
        is_torchs = any(word in cause for word in ("Tensor", "'dim'", "'keepdim'", "no attribute"))
        if is_torchs and not self._options.using and not isinstance(self._formula, UserOp):
            return f'{cause}\nIt was given NumPy arrays. If it is in PyTorch, add using="torch".'
        return cause


def spelt(values: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in values.items())


def bound_to(function: Callable[..., Any], constants: Mapping[str, Any]) -> Callable[..., Any]:
    """With those that it takes, and does not have by default."""
    parameters = parameters_in(function)
    is_open = not parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    taken = {
        name: value
        for name, value in constants.items()
        if (parameters[name].default is not value if name in parameters else is_open)
    }
    return partial(function, **taken) if taken else function


def _is_constant(value: object) -> bool:
    return not (isinstance(value, Real | str | tuple | list | range) or inspect.isfunction(value))


def _is_attribute(parameter: inspect.Parameter) -> bool:
    """One whose default is None may be an optional input."""
    if parameter.default is parameter.empty:
        return parameter.kind is parameter.KEYWORD_ONLY
    return parameter.default is not None


def _variables_in(value: object) -> list[str]:
    if isinstance(value, tuple | list):
        return [name for dim in value for name in names_in(dim)]
    return [] if isinstance(value, str) else names_in(value)


def _plain(value: Any) -> Any:
    """NumPy's scalars and `torch.Size` are fine to type, but no attributes as they are."""
    if isinstance(value, tuple | list):
        return tuple(map(_plain, value))
    if isinstance(value, bool) or not isinstance(value, Real):
        return value
    return int(value) if isinstance(value, Integral) else float(value)


def _refuse_misuse(formula: object, options: Options) -> None:
    if not isinstance(formula, UserOp):
        if not callable(formula):
            what = type(formula).__name__
            raise TypeError(f"the formula must be a function or an op of define_op, not a {what}")
        return
    for name in ("outputs", "domains", "bound"):
        if getattr(options, name):
            raise TypeError(f"{formula.name} is an op already, so {name} belongs in its define_op")
    if options.using not in (None, formula.using):
        raise ValueError(f'{formula.name} was defined with using="{formula.using}"')
