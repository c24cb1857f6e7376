"""The ops that hipclaim knows. Each module here lists its own in `OPS`; no central list does."""

import os
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module
from typing import Any, ClassVar

import msgspec

from hipclaim.errors import FieldError, HipclaimError
from hipclaim.graph import Node
from hipclaim.spelling import did_you_mean
from hipclaim.tensor import Tensor

PORT_SUFFIX = "_tensor_uid"
# How the files of users' own ops are passed on to child processes.
FILES_VARIABLE = "_HIPCLAIM_OPS"
HOW_TO_LOAD = "if that is an op of your own, name its file with --ops FILE"

Dims = tuple[int, ...]
Catalogue = Mapping[str, tuple[str, ...]]


class Op(ABC):
    """One node type: its ports, its attributes, its shape rules and its options."""

    name: ClassVar[str]
    group: ClassVar[str]  # Its row in the overview's summary.
    inputs: ClassVar[tuple[str, ...]]
    outputs: ClassVar[tuple[str, ...]]
    optional: ClassVar[tuple[str, ...]] = ()
    types: ClassVar[Mapping[str, str]] = {}  # Of the ports that keep one type in all new cases.
    Attributes: ClassVar[type[Any]] = msgspec.defstruct("NoAttributes", [])
    # Every choice that the op offers, by axis, whether or not a case uses it.
    catalogue: ClassVar[Catalogue]

    # How upstream's JSON nests this node's fields.
    ports_are_nested: ClassVar[bool] = True
    attributes_section: ClassVar[str | None] = None
    unused_are_null: ClassVar[bool] = False
    has_false_ports: ClassVar[bool] = True  # It writes `axis` as `axis_tensor_uid`.

    @property
    def type(self) -> str:
        return f"{self.name}Attributes"

    @abstractmethod
    def check(self, node: Node) -> None:
        """Raise `FieldError` if the node's shapes or attributes contradict the op."""

    @abstractmethod
    def options(self, node: Node) -> Iterator[tuple[str, str]]:
        """The choices from the catalogue that a valid node makes, as (axis, value)."""

    def output_dims(self, inputs: Mapping[str, Dims], attrs: Mapping[str, Any]) -> dict[str, Dims]:
        """By port, for `add` to use if the op has no form there. By default, the first input's."""
        return dict.fromkeys(self.outputs, inputs[self.inputs[0]])

    def work(self, node: Node) -> int:
        """About how many multiply-adds a valid node takes."""
        return max(tensor.size for tensor in node.ports.values())


def require(condition: bool, field: str, cause: str) -> None:
    if not condition:
        raise FieldError(field, cause)


class WrongDims(FieldError):
    """A tensor's dims follow from the rest of its node. `shrink` resizes it to `wanted`."""

    uid: int
    wanted: Dims


def require_dims(port: str, tensor: Tensor, wanted: Dims) -> None:
    if tensor.dims != wanted:
        error = WrongDims(port, f"dims are {list(tensor.dims)}, but must be {list(wanted)}")
        error.uid, error.wanted = tensor.uid, wanted
        raise error


def known_ops() -> dict[str, Op]:
    """Every op, by its JSON type: hipclaim's, then the user's own."""
    return _known_with(os.environ.get(FILES_VARIABLE))


@cache
def _known_with(_files: str | None) -> dict[str, Op]:
    from hipclaim.own_ops.loading import own_ops

    built_in = built_in_ops()
    return {op.type: op for op in (*built_in, *own_ops(built_in))}


def built_in_ops() -> list[Op]:
    modules = [import_module(f"{__name__}.{info.name}") for info in pkgutil.iter_modules(__path__)]
    return [op for module in modules for op in getattr(module, "OPS", ())]


def op_named(name: str) -> Op:
    ops = known_ops()
    if op := ops.get(name) or next((op for op in ops.values() if op.name == name), None):
        return op
    meant = did_you_mean(name, (op.name for op in ops.values()))
    raise HipclaimError(f"no op is called {name!r}{meant}; {HOW_TO_LOAD}")
