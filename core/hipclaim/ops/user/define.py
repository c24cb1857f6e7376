"""`define_op`, and all that can be checked of a definition before any case uses it."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from inspect import Parameter, isfunction
from typing import Any, get_args

import msgspec

from hipclaim.graph.dtypes import ALIASES, DATA_TYPES
from hipclaim.graph.node import PORT_SUFFIX
from hipclaim.ops.user.bound import Bound
from hipclaim.ops.user.calls import Adapter, OpError, parameters_of, type_name
from hipclaim.ops.user.domains import GENERATOR, Domain, Given, as_range
from hipclaim.ops.user.op import INDEX_TYPES, Definition, UserOp, Using
from hipclaim.util.pytorch import why_unusable
from hipclaim.util.spelling import did_you_mean

# Keys to which a node's JSON gives a meaning of its own.
_NO_ATTRIBUTES = ("type", "name", "compute_data_type")
_NO_PORTS = ("axis", "peer_stats")
Attribute = tuple[str, Any, Any]  # Its name, its type and its default.


def define_op(
    name: str,
    *,
    using: Using = "numpy",
    bound: Bound | Mapping[str, Bound] | None = None,
    outputs: str | Sequence[str] | None = None,
    shapes: Callable[..., Any] | None = None,
    domains: Mapping[str, Given] | None = None,
    types: Mapping[str, str] | None = None,
) -> Callable[[Callable[..., Any]], UserOp]:
    """Make an op of a NumPy function, or with `using="torch"` of a PyTorch one.

    Its parameters are the inputs, and those with a default other than None are the attributes.
    `outputs` names what it returns; one with an input's name is that input, updated in place.
    `domains` has an input's lowest and highest value, or a `Domain`. `types` has the data type of
    each port whose type is not the case's, such as an index. The outputs' dims and error bounds
    come from running the function, unless `shapes` and `bound` give them.
    """
    if callable(name):
        raise OpError("define_op", 'it needs the op\'s name, as in @define_op("MyOp")')

    def decorate(function: Callable[..., Any]) -> UserOp:
        given = (using, bound, outputs, shapes, domains or {}, types or {})
        return op_from(Definition(name, function, *given))

    return decorate


def op_from(
    definition: Definition,
    base: type[UserOp] = UserOp,
    attributes: Sequence[Attribute] | None = None,
) -> UserOp:
    """With no `attributes`, the function's defaults give their types."""
    try:
        return _defined(definition, base, attributes)
    except ValueError as error:
        raise OpError(f"op {definition.name}", str(error)) from None


def _defined(
    definition: Definition, base: type[UserOp], attributes: Sequence[Attribute] | None
) -> UserOp:
    name, function, domains = definition.name, definition.function, definition.domains
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*(?<!Attributes)", str(name)):
        raise ValueError("a name is letters and digits, such as MyOp, with no 'Attributes' last")
    if definition.using not in get_args(Using):
        raise ValueError(f'using must be "numpy" or "torch", not {definition.using!r}')
    if definition.using == "torch" and (why := why_unusable()):
        raise ValueError(f'using="torch": {why}')
    if not isfunction(function) and not isinstance(function, Adapter):
        raise ValueError(f"define_op decorates a Python function, not {function!r}")
    parameters = parameters_of(function).values()
    if attributes is None:
        attributes = [_attribute(p) for p in parameters if not _is_port(p)]
    ports = [p for p in parameters if _is_port(p)]
    inputs = _inputs(ports)
    outputs = _outputs(definition.outputs, inputs)
    for port in ports:
        if port.default is None and port.name in outputs:
            raise ValueError(f"{port.name} is updated in place, so it cannot be optional")
    bounds = _bounds(definition.bound, outputs)
    if definition.shapes is not None and not callable(definition.shapes):
        raise ValueError(f"shapes must be a function, such as lambda {inputs[0]}: {inputs[0]}")
    _check_domains(domains, inputs)
    offered = [p.name for p in parameters]
    for given in (definition.shapes, *(f for b in bounds.values() for f in vars(b).values())):
        _check_asks(given, offered)
    for domain in domains.values():
        for given in domain.given if isinstance(domain, Domain) else [domain]:
            _check_asks(given, [*offered, GENERATOR] if isinstance(domain, Domain) else offered)
    members = {
        "name": name,
        "group": name,
        "inputs": inputs,
        "outputs": outputs,
        "optional": (*(p.name for p in ports if p.default is None), *definition.only_with),
        "types": _implied_types(definition) | _data_types(definition.types, (*inputs, *outputs)),
        "Attributes": msgspec.defstruct(f"{name}Attributes", attributes, kw_only=True),
    }
    op: UserOp = type(name, (base,), members)(definition, bounds)
    return op


def _is_port(parameter: Parameter) -> bool:
    has_value = parameter.default is not None and parameter.default is not Parameter.empty
    return parameter.kind is not Parameter.KEYWORD_ONLY and not has_value


def _inputs(ports: Sequence[Parameter]) -> tuple[str, ...]:
    for port in ports:
        if port.kind is not Parameter.POSITIONAL_OR_KEYWORD:
            raise ValueError(f"each input needs a plain parameter of its own, unlike {port}")
        _check_port_name(port.name)
    if not ports or ports[0].default is None:
        raise ValueError("its function needs an input that is not optional")
    return tuple(port.name for port in ports)


def _outputs(given: str | Sequence[str] | None, inputs: Sequence[str]) -> tuple[str, ...]:
    if given is None:
        given = next(name for name in ("y", "out", "result", "y0") if name not in inputs)
    names = [given] if isinstance(given, str) else list(given)
    if not names or not all(isinstance(name, str) and name.isidentifier() for name in names):
        raise ValueError(f'outputs must be names, such as ["y", "mean"], not {names}')
    for name in names:
        _check_port_name(name)
        if names.count(name) > 1:
            raise ValueError(f"two ports are called {name}")
    return tuple(names)


def _bounds(given: object, outputs: Sequence[str]) -> dict[str, Bound]:
    """By port, those that are not to be derived."""
    if given is None:
        return {}
    by_name: dict[str, Any] = (
        dict(given) if isinstance(given, Mapping) else dict.fromkeys(outputs, given)
    )
    if set(by_name) != set(outputs) or not all(isinstance(b, Bound) for b in by_name.values()):
        wanted = f"such as Bound.exact(), or a dict with one for each of {', '.join(outputs)}"
        raise ValueError(f"bound must be a Bound, {wanted}")
    return by_name


def _implied_types(definition: Definition) -> dict[str, str]:
    index = INDEX_TYPES[definition.using]
    domains = definition.domains.items()
    return {port: index for port, d in domains if isinstance(d, Domain) and d.is_whole}


def _attribute(parameter: Parameter) -> Attribute:
    name, default = parameter.name, parameter.default
    if name in _NO_ATTRIBUTES or name.endswith(PORT_SUFFIX):
        raise ValueError(f"a node's JSON keeps {name!r} for itself; rename that attribute")
    if type(default) in (bool, int, float, str):
        return name, type(default), default
    if type(default) is tuple and (kinds := set(map(type, default))) <= {int, float}:
        return name, tuple[float, ...] if float in kinds else tuple[int, ...], default
    kinds_allowed = "a bool, an int, a float, a str or a tuple of numbers"
    raise ValueError(f"the attribute {name} needs a default, which gives its type: {kinds_allowed}")


def _check_port_name(port: str) -> None:
    if port in _NO_PORTS:
        raise ValueError(f"{port} is no port; an attribute has a default: (x, {port}=0)")


def _check_domains(domains: Mapping[str, Any], inputs: Sequence[str]) -> None:
    if not isinstance(domains, Mapping):
        raise ValueError(f'domains must be a dict, such as {{"{inputs[0]}": (0, 1)}}')
    for port, domain in domains.items():
        if port not in inputs:
            raise ValueError(f"domains: no input is called {port!r}{did_you_mean(port, inputs)}")
        if not callable(domain) and not isinstance(domain, Domain):
            as_range(domain)


def _data_types(types: Mapping[str, str], ports: Sequence[str]) -> dict[str, str]:
    if not isinstance(types, Mapping):
        raise ValueError(f'types must be a dict, such as {{"{ports[0]}": "int32"}}')
    names = {port: type_name(dtype) for port, dtype in types.items()}
    spelt = {port: ALIASES.get(name, name) for port, name in names.items()}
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
