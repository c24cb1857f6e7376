"""The engine's ops. Each module here has `STEPS`, by node type; no central list does."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module

import torch

from hipclaim import Declined, Node, Numerics, Target

Tensors = Mapping[str, torch.Tensor]


@dataclass(frozen=True)
class Step:
    """One node. `compute` gets its inputs and its stored outputs by port, and returns every
    output's elements in logical order, in any shape and type."""

    function: str  # PyTorch's, for the report.
    compute: Callable[[Tensors], Tensors]
    numerics: Numerics = Numerics()  # noqa: RUF009 (it is frozen)
    deterministic: bool = True


def step_for(node: Node, target: Target) -> Step:
    """Raises `Declined`. It touches no device, and sees only nodes whose shapes are consistent."""
    if node.type not in _by_node_type():
        raise Declined(f"PyTorch has no {node.type.removesuffix('Attributes')}")
    return _by_node_type()[node.type](node, target)


@cache
def _by_node_type() -> dict[str, Callable[[Node, Target], Step]]:
    modules = [import_module(f"{__name__}.{info.name}") for info in pkgutil.iter_modules(__path__)]
    return {name: step for module in modules for name, step in getattr(module, "STEPS", {}).items()}
