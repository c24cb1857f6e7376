"""Making an op of any callable, for a caller that names its inputs and has no ops file."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from inspect import Parameter, Signature
from typing import Any

from hipclaim.graph.node import Dims
from hipclaim.ops.user.bound import Bound
from hipclaim.ops.user.calls import Adapter, OpError
from hipclaim.ops.user.define import op_from
from hipclaim.ops.user.domains import Given
from hipclaim.ops.user.op import Definition, UserOp, Using
from hipclaim.ops.user.shapes import returned_by
from hipclaim.util.signatures import declared_parameters
from hipclaim.util.spelling import did_you_mean

_NAMED = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)


class Called(Adapter):
    """Passes the inputs by name if the callable has those names, and else in order."""

    def __init__(
        self, inner: Callable[..., Any], inputs: Sequence[str], attributes: Mapping[str, Any]
    ) -> None:
        named = _named_parameters(inner)
        self.inner = inner
        self.in_order = () if set(inputs) <= set(named) else tuple(inputs)
        defaults = {n: p.default for n, p in named.items() if n not in inputs and _is_plain(p)}
        given = {name: tuple(v) if isinstance(v, list) else v for name, v in attributes.items()}
        values = given if self.in_order else defaults | given
        self.__signature__ = Signature(
            [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in inputs]
            + [Parameter(n, Parameter.KEYWORD_ONLY, default=value) for n, value in values.items()]
        )

    def __call__(self, /, **arguments: Any) -> Any:
        in_order = [arguments.pop(name) for name in self.in_order]
        return self.inner(*in_order, **arguments)


def op_of(
    formula: Callable[..., Any] | UserOp,
    inputs: Mapping[str, Dims],
    attributes: Mapping[str, Any],
    *,
    using: Using = "numpy",
    name: str = "Formula",
    bound: Bound | Mapping[str, Bound] | None = None,
    outputs: str | Sequence[str] | None = None,
    domains: Mapping[str, Given] | None = None,
    types: Mapping[str, str] | None = None,
) -> UserOp:
    """With no `outputs`, the formula runs once on these dims, to show what it returns."""
    if isinstance(formula, UserOp):
        return formula
    if not callable(formula):
        raise OpError(f"op {name}", f"a formula is a function, not {formula!r}")
    named = _named_parameters(formula)
    if strangers := [port for port in inputs if port not in named]:
        # Position would silently override a name that the formula has elsewhere.
        places = zip(inputs, named, strict=False)
        if any(port in named and port != there for port, there in places):
            meant = did_you_mean(strangers[0], named)
            raise OpError(f"op {name}", f"its function has no parameter {strangers[0]}{meant}")
    function = Called(formula, list(inputs), attributes)
    definition = Definition(name, function, using, bound, outputs, None, domains or {}, types or {})
    if outputs is None:
        types_in = {port: dtype for port, dtype in definition.types.items() if port in inputs}
        trial = op_from(replace(definition, bound=None, types=types_in))
        definition = replace(definition, outputs=_names(returned_by(trial, inputs), inputs))
    return op_from(definition)


def _names(returned: Any, inputs: Mapping[str, Dims]) -> list[str] | None:
    if isinstance(returned, Mapping):
        return list(returned)
    if not isinstance(returned, tuple | list) or len(returned) == 1:
        return None
    fields = list(getattr(returned, "_fields", getattr(returned, "__match_args__", ())))
    if len(fields) == len(returned) and inputs.keys().isdisjoint(fields):
        return fields
    stem = next(s for s in ("y", "out", "result") if not any(p[:-1] == s for p in inputs))
    return [f"{stem}{at}" for at in range(len(returned))]


def _named_parameters(function: Callable[..., Any]) -> dict[str, Parameter]:
    return {name: p for name, p in declared_parameters(function).items() if p.kind in _NAMED}


def _is_plain(parameter: Parameter) -> bool:
    return type(parameter.default) in (bool, int, float, str) and parameter.name != "name"
