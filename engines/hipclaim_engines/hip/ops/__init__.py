"""The engine's ops. Each module here names the nodes that it takes; no central list does."""

import pkgutil
from functools import cache
from importlib import import_module
from typing import Protocol

from hipclaim import Declined, Device, Node, Plan, Target


class Implementation(Protocol):
    """What a module of this package defines. It sees only nodes whose shapes are consistent.

    One that sets `IN_PLACE = True` also sees a last node with an output that is one of its inputs.
    One that takes ragged tensors lists their ports in `RAGGED_PORTS`, and one that takes
    tensors at any byte sets `ANY_ALIGNMENT = True`.
    """

    NODE_TYPES: tuple[str, ...]

    def check(self, node: Node, target: Target) -> None:
        """Raise `Declined`, or promise a correct result."""

    def build(self, node: Node, device: Device) -> Plan:
        """A plan for this node alone, which finds its tensors' buffers by uid."""


def implementation_of(node: Node) -> Implementation:
    name = node.type.removesuffix("Attributes")
    if node.type not in _by_node_type():
        raise Declined(f"no kernel for {name}")
    if node.op is None or node.op.is_users:
        raise Declined(f"no kernel for a user's own {name}")
    return _by_node_type()[node.type]


def implemented_types() -> set[str]:
    return set(_by_node_type())


@cache
def _by_node_type() -> dict[str, Implementation]:
    modules = [import_module(f"{__name__}.{info.name}") for info in pkgutil.iter_modules(__path__)]
    return {name: module for module in modules for name in getattr(module, "NODE_TYPES", ())}
