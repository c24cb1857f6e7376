"""`define_op`, and all that can be checked of a definition before any case uses it."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from inspect import Parameter, isfunction
from typing import Any

import msgspec

from hipclaim.graph.dtypes import ALIASES, DATA_TYPES
from hipclaim.graph.node import PORT_SUFFIX
from hipclaim.ops.user.calls import OpError, parameters_of
from hipclaim.ops.user.op import Bound, Range, UserOp, as_range
from hipclaim.util.spelling import did_you_mean

# Keys to which a node's JSON gives a meaning of its own.
_NO_ATTRIBUTES = ("type", "name", "compute_data_type")
_NO_PORTS = ("axis", "peer_stats")


def define_op(
    name: str,
    *,
    bound: Bound | Mapping[str, Bound],
    outputs: str | Sequence[str] = "y",
    shapes: Callable[..., Any] | None = None,
    domains: Mapping[str, Range | Callable[..., Range]] | None = None,
    types: Mapping[str, str] | None = None,
) -> Callable[[Callable[..., Any]], UserOp]:
    """Make an op of a NumPy function. Its parameters are the inputs; after `*`, the attributes.

    `shapes` gives the outputs' dims, which are otherwise the inputs' broadcast together. It takes,
    by name, any inputs' dims and any attributes. `domains` has an input's lowest and highest value.
    `types` has the data type of each port whose type is not the case's, such as an index.
    """

    def decorate(function: Callable[..., Any]) -> UserOp:
        try:
            return _defined(name, function, bound, outputs, shapes, domains or {}, types or {})
        except ValueError as error:
            raise OpError(f"op {name}", str(error)) from None

    return decorate


def _defined(
    name: str,
    function: Callable[..., Any],
    bound: Bound | Mapping[str, Bound],
    outputs: str | Sequence[str],
    shapes: Callable[..., Any] | None,
    domains: Mapping[str, Range | Callable[..., Range]],
    types: Mapping[str, str],
) -> UserOp:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*(?<!Attributes)", str(name)):
        raise ValueError("a name is letters and digits, such as MyOp, with no 'Attributes' last")
    if not isfunction(function):
        raise ValueError(f"define_op decorates a Python function, not {function!r}")
    parameters = parameters_of(function).values()
    attributes = [_attribute(p) for p in parameters if p.kind is Parameter.KEYWORD_ONLY]
    ports = [p for p in parameters if p.kind is not Parameter.KEYWORD_ONLY]
    inputs = _inputs(ports)
    outputs = (outputs,) if isinstance(outputs, str) else tuple(outputs)
    _check_ports(inputs, outputs)
    bounds = dict(bound) if isinstance(bound, Mapping) else dict.fromkeys(outputs, bound)
    if set(bounds) != set(outputs) or not all(isinstance(b, Bound) for b in bounds.values()):
        wanted = f"such as Bound.exact(), or a dict with one for each of {', '.join(outputs)}"
        raise ValueError(f"bound must be a Bound, {wanted}")
    if shapes is not None and not callable(shapes):
        raise ValueError(f"shapes must be a function, such as lambda {inputs[0]}: {inputs[0]}")
    _check_domains(domains, inputs)
    for given in (
        shapes,
        *domains.values(),
        *(f for b in bounds.values() for f in vars(b).values()),
    ):
        _check_asks(given, [p.name for p in parameters])
    members = {
        "name": name,
        "group": name,
        "inputs": inputs,
        "outputs": outputs,
        "optional": tuple(p.name for p in ports if p.default is None),
        "types": _data_types(types, (*inputs, *outputs)),
        "Attributes": msgspec.defstruct(f"{name}Attributes", attributes),
    }
    op: UserOp = type(name, (UserOp,), members)(function, shapes, bounds, domains)
    return op


def _inputs(ports: Sequence[Parameter]) -> tuple[str, ...]:
    for port in ports:
        if port.kind is not Parameter.POSITIONAL_OR_KEYWORD:
            raise ValueError(f"each input needs a plain parameter of its own, unlike {port}")
        if port.default is not None and port.default is not Parameter.empty:
            raise ValueError(f"{port} is no input; an attribute follows a star: (x, *, {port})")
    if not ports or ports[0].default is None:
        raise ValueError("its function needs an input that is not optional")
    return tuple(port.name for port in ports)


def _attribute(parameter: Parameter) -> tuple[str, Any, Any]:
    """Its name, its type and its default."""
    name, default = parameter.name, parameter.default
    if name in _NO_ATTRIBUTES or name.endswith(PORT_SUFFIX):
        raise ValueError(f"a node's JSON keeps {name!r} for itself; rename that attribute")
    if type(default) in (bool, int, float, str):
        return name, type(default), default
    if type(default) is tuple and (kinds := set(map(type, default))) <= {int, float}:
        return name, tuple[float, ...] if float in kinds else tuple[int, ...], default
    kinds_allowed = "a bool, an int, a float, a str or a tuple of numbers"
    raise ValueError(f"the attribute {name} needs a default, which gives its type: {kinds_allowed}")


def _check_ports(inputs: Sequence[str], outputs: Sequence[str]) -> None:
    if not outputs or not all(isinstance(port, str) and port.isidentifier() for port in outputs):
        raise ValueError(f'outputs must be names, such as ["y", "mean"], not {list(outputs)}')
    ports = [*inputs, *outputs]
    for port in ports:
        if ports.count(port) > 1:
            raise ValueError(f'two ports are called {port}; name the output with outputs="out"')
        if port in _NO_PORTS:
            raise ValueError(f"{port} is no port; an attribute follows a star: (x, *, {port}=0)")


def _check_domains(domains: Mapping[str, Any], inputs: Sequence[str]) -> None:
    if not isinstance(domains, Mapping):
        raise ValueError(f'domains must be a dict, such as {{"{inputs[0]}": (0, 1)}}')
    for port, domain in domains.items():
        if port not in inputs:
            raise ValueError(f"domains: no input is called {port!r}{did_you_mean(port, inputs)}")
        if not callable(domain):
            as_range(domain)


def _data_types(types: Mapping[str, str], ports: Sequence[str]) -> dict[str, str]:
    if not isinstance(types, Mapping):
        raise ValueError(f'types must be a dict, such as {{"{ports[0]}": "int32"}}')
    spelt = {port: ALIASES.get(str(dtype), str(dtype)) for port, dtype in types.items()}
    for port, dtype in spelt.items():
        if port not in ports:
            raise ValueError(f"types: no port is called {port!r}{did_you_mean(port, ports)}")
        if dtype not in DATA_TYPES:
            raise ValueError(f"types: unknown data type {dtype!r}{did_you_mean(dtype, DATA_TYPES)}")
    return spelt


def _check_asks(function: object, offered: Collection[str]) -> None:
    for name, parameter in parameters_of(function).items() if callable(function) else ():
        if name not in offered and parameter.default is Parameter.empty:
            choices = ", ".join(offered)
            raise ValueError(f"a function asks for {parameter}, but may name only: {choices}")
