"""Matching a node's inputs, attributes and outputs to the parameters of a user's function."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from inspect import Parameter, unwrap
from typing import Any

from msgspec import structs

from hipclaim import Declined, Node
from hipclaim.engine.supervision import Mismatch
from hipclaim.util.signatures import kernel_parameters

Function = Callable[..., Any]

_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
_BY_POSITION = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)


@dataclass(frozen=True)
class Ports:
    """In an argument's place: the tensor of one port, or a tuple of those of several."""

    names: tuple[str, ...]

    def among(self, tensors: Mapping[str, Any]) -> Any:
        found = tuple(tensors[name] for name in self.names)
        return found if len(found) > 1 else found[0]


@dataclass(frozen=True)
class Binding:
    """How one node's function is called."""

    node: Node
    function: Function
    positional: tuple[object, ...]
    keywords: Mapping[str, object]
    outputs: tuple[str, ...]  # In the op's order.
    written: tuple[str, ...]  # Those that the function is given, as `out` or to update in place.

    def call(self, tensors: Mapping[str, Any]) -> object:
        def filled(argument: object) -> object:
            return argument.among(tensors) if isinstance(argument, Ports) else argument

        keywords = {name: filled(argument) for name, argument in self.keywords.items()}
        return self.function(*map(filled, self.positional), **keywords)


def bind(node: Node, function: Function, optional_outputs: bool = True) -> Binding:
    """Raises `Declined` if the function cannot be told all that the node asks."""
    assert node.op is not None
    outputs = tuple(port for port in node.op.outputs if port in node.outputs)
    updated = tuple(port for port in outputs if port in node.inputs)
    pure = tuple(port for port in outputs if port not in updated)
    call = _Call(node, function)
    call.pass_inputs(reserved={"out", *node.attrs} - set(node.op.inputs))
    written = call.pass_outputs(pure, optional_outputs)
    call.pass_attributes()
    return Binding(node, function, *call.arguments(), outputs, (*updated, *written))


class _Call:
    def __init__(self, node: Node, function: Function) -> None:
        assert node.op is not None
        self._node, self._op = node, node.op
        # What a partial has bound is part of the kernel, and is not for a case to replace.
        inner = unwrap(function, stop=lambda each: isinstance(each, partial))
        self._bound = inner.keywords if isinstance(inner, partial) else {}
        parameters = [p for p in kernel_parameters(function) if p.name not in self._bound]
        self._named = {p.name: p for p in parameters if p.kind not in _VARIADIC}
        self._takes_args = any(p.kind is p.VAR_POSITIONAL for p in parameters)
        self._takes_keywords = any(p.kind is p.VAR_KEYWORD for p in parameters)
        self._given: dict[str, object] = {}
        self._extra: list[object] = []  # For *args.

    def pass_inputs(self, reserved: set[str]) -> None:
        """By name if it names all that are required. The rest go, in order, to `free` places."""
        ports, present = self._op.inputs, self._node.inputs
        values = {port: Ports((port,)) if port in present else None for port in ports}
        required = (port for port in present if port not in self._op.optional)
        only_keywords = self._takes_keywords and not self._takes_args and not self._unfilled()
        if only_keywords or all(port in self._named for port in required):
            places = {port: port for port in ports if port in self._named or only_keywords}
        else:
            places = {}
        free = (
            name
            for name, p in self._named.items()
            if p.kind in _BY_POSITION
            and name not in {*reserved, *places}
            and (p.default is p.empty or p.default is None)
            and not (places and name in self._op.outputs)
        )
        last = max(map(ports.index, present))
        for position, port in enumerate(ports):
            if name := places.get(port) or (position <= last and next(free, None)):
                if port in present or name in self._unfilled():
                    self._given[name] = values[port]
            elif position <= last and self._takes_args:
                self._extra.append(values[port])
            elif port in self._op.optional and port in present:
                raise Declined(f"the function for {self._op.name} takes no {port}")
            elif port in present:
                raise self._mismatch(f"has no parameter for the input {port}")

    def pass_outputs(self, ports: tuple[str, ...], optional: bool) -> tuple[str, ...]:
        """Returns those that it takes."""
        free = self._named.keys() - self._given.keys() if optional else self._unfilled()
        if ports and "out" in free and "out" not in ports:
            self._given["out"] = Ports(ports)
            return ports
        taken = tuple(port for port in ports if port in free)
        self._given |= {port: Ports((port,)) for port in taken}
        absent = set(self._op.outputs) - self._node.ports.keys()
        self._given |= dict.fromkeys(absent.intersection(self._unfilled()))
        return taken

    def pass_attributes(self) -> None:
        attrs = self._node.attrs
        if "compute_data_type" in self._named:
            self._given["compute_data_type"] = attrs["compute_data_type"]
        # A wrapper of (*args, **kwargs) says nothing of what the function inside it takes.
        takes_all = self._takes_keywords and not self._takes_args
        fields = structs.fields(self._op.Attributes)
        known = {*(field.name for field in fields), *self._op.inputs, *self._op.outputs}
        others = iter([name for name in self._unfilled() if name not in known])
        for field in fields:
            name, value = field.name, attrs.get(field.name, field.default)
            is_default = value == field.default
            if name in self._bound:
                if not is_default and value != self._bound[name]:
                    raise self._cannot_be_told(name, value)
            elif place := name if name in self._named or takes_all else next(others, None):
                self._given[place] = value
            elif not is_default:
                if not self._takes_keywords:
                    raise self._cannot_be_told(name, value)
                self._given[name] = value

    def arguments(self) -> tuple[tuple[object, ...], dict[str, object]]:
        """By position as far as they go, since a wrapper may pass no keywords on."""
        for name in self._unfilled():
            if not set(self._op.optional) & set(self._op.inputs) - self._node.ports.keys():
                raise self._mismatch(f"asks for {name}")
            self._given[name] = None  # An absent input, under another name.
        keywords, positional = dict(self._given), []
        for name, p in self._named.items():
            if p.kind not in _BY_POSITION:
                break
            if name not in keywords and p.kind is not p.POSITIONAL_ONLY:
                break
            positional.append(keywords.pop(name, p.default))
        return (*positional, *self._extra), keywords

    def _unfilled(self) -> list[str]:
        return [n for n, p in self._named.items() if p.default is p.empty and n not in self._given]

    def _cannot_be_told(self, attribute: str, value: object) -> Declined:
        why = f"the function for {self._op.name} takes no {attribute}, which the case sets"
        return Declined(f"{why}\n{attribute} is {value!r}")

    def _mismatch(self, what: str) -> Mismatch:
        op = self._op
        offered = ", ".join((*op.inputs, *op.Attributes.__struct_fields__))
        whole = f"{op.name}({offered}) -> {', '.join(op.outputs)}"
        return Mismatch(f"the function for {op.name} {what}\nthe op is {whole}")
