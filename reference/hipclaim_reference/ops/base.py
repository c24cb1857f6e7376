"""What every op's references offer, and finding those of an op."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Protocol

import numpy as np

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values
from hipclaim.graph.node import Node, Op
from hipclaim.graph.tensor import Tensor
from hipclaim.ops.user.op import UserOp
from hipclaim.suite.metadata import Fill
from hipclaim_reference.bounds.estimate import Estimate, Texture
from hipclaim_reference.bounds.ties import Ties
from hipclaim_reference.fills import Recipe
from hipclaim_reference.gpu.structures import Gpu, Result, View


@dataclass(frozen=True)
class Problem:
    """One node, with all but the values that decides its bounds."""

    node: Node
    textures: Mapping[str, Texture]
    numerics: Numerics
    # By uid, for the reference to fill: the elements that have several right values.
    ties: dict[int, Ties] = field(default_factory=dict)


@dataclass(frozen=True)
class Batch:
    """The node is `count` separate problems, side by side along these axes of these ports."""

    count: int
    axes: Mapping[str, int]
    # A sample keeps fewer of these only in exchange for as many outputs along another axis.
    is_for_trade: bool = False


class Inputs(Protocol):
    """A node's inputs on one fill, for an op that derives some of them from the others."""

    @property
    def numerics(self) -> Numerics: ...

    @property
    def is_alone(self) -> bool:
        """Whether the node is the whole graph."""

    def random(self, tensor: Tensor) -> np.random.Generator:
        """Seeded by the case, the fill and the tensor."""

    def values(self, port: str) -> Values | None:
        """None if another node computes it."""

    def is_given(self, port: str) -> bool:
        """Whether the bundle says what it holds, by a file or a recipe."""

    def draw(self, tensor: Tensor, recipe: Recipe) -> Values:
        """Seeded values for a tensor that need not be in the graph."""


class Reference(ABC):
    # Whether a declared transform may move error from one element to another.
    may_be_transformed = False
    is_elementwise = False  # Then it has no sums, and their declarations pass it by.
    has_inner_operands = False  # It multiplies values that it has computed, and may round them.
    has_twins = True  # `on_cpu` and `on_gpu` share no code, so each is a check on the other.
    takes_ragged = False  # It then gets dense copies, and the node has ports for the offsets.

    @property
    def has_kernels(self) -> bool:
        """Whether it has an `on_gpu`. With none, NumPy alone judges, and only small cases."""
        return type(self).on_gpu is not Reference.on_gpu

    def lacks_device(self, kind: str) -> str | None:
        """What keeps `on_gpu` off this kind of device, if anything does."""
        return None

    def lacks(self, node: Node) -> str | None:
        """What keeps these references from computing a valid node, if anything does."""
        return None

    def lacks_kernels(self, node: Node) -> str | None:
        """What keeps `on_gpu` alone from computing it."""
        return None

    @abstractmethod
    def recipes(self, node: Node, fill: Fill, numerics: Numerics) -> Mapping[str, Recipe]:
        """By port, for any fill but `edges`. For the own fill, the op's defaults; a port left out
        keeps the own fill."""

    def edges(self, node: Node, numerics: Numerics, seed: int) -> Mapping[str, Recipe | Values]:
        """By port, for the `edges` fill, if the node has values at which kernels break and which
        `recipes` do not reach. Listed values are cycled."""
        return {}

    def fused_edges(self, node: Node, numerics: Numerics) -> Mapping[str, Recipe]:
        """The same beside other nodes, whose inputs are then those of the `integers` fill."""
        return {}

    def special_ports(self, node: Node) -> tuple[str, ...]:
        """The inputs in which NaN and the infinities have one right result."""
        return ()

    def derived(self, node: Node, fill: Fill, inputs: Inputs) -> Mapping[str, Values]:
        """Inputs that no range can give, such as a forward pass's results. They replace those of
        `recipes`; on the own fill, what the bundle gives is kept."""
        return {}

    def normalises(self, node: Node) -> bool:
        """Whether its results are of ordinary size even on the extreme fill."""
        return False

    def scales(self, node: Node) -> bool:
        """Whether it multiplies an input by factors that are known before that input is."""
        return False

    def texture(self, problem: Problem, usual: Texture) -> Texture:
        """That of an output, for the nodes that read it, if the op knows better than `usual`."""
        return usual

    def cpu_cost(self, node: Node) -> int:
        """The time and memory that `on_cpu` takes, in multiply-adds of a product of matrices."""
        return node.op.work(node) if node.op else 0

    def sole_cpu_cost(self, node: Node, numerics: Numerics) -> int:
        """If the references derive their bounds in different ways, the cost of a graph up to which
        `on_cpu` alone judges it."""
        return 0

    def batches(self, node: Node) -> list[Batch]:
        """The ways in which a part of the node can be computed alone."""
        return []

    @abstractmethod
    def on_cpu(self, problem: Problem, inputs: Mapping[str, Estimate]) -> Mapping[str, Estimate]:
        """Each output in fp64, with its error before it is rounded to its type."""

    def on_gpu(
        self, problem: Problem, inputs: Mapping[str, View], outputs: Mapping[str, Result], gpu: Gpu
    ) -> None:
        """The same from HIP kernels, which share no code with `on_cpu`."""
        raise LookupError(f"{problem.node.type} has no GPU reference")


@cache
def reference_for(op: Op | None) -> Reference | None:
    """From the module here that has the name of the op's own module."""
    if op is None:
        return None
    if isinstance(op, UserOp) and op.using == "torch":
        from hipclaim_reference.ops.user_torch import TorchReference

        return TorchReference(op)
    if not isinstance(op, UserOp):
        return _references_in(type(op).__module__).get(op.name)
    from hipclaim_reference.ops.user import UserReference

    own = {} if op.is_users else _references_in(op.function.__module__)
    return own.get(op.name) or UserReference(op)


def _references_in(ops_module: str) -> Mapping[str, Reference]:
    module = f"{__package__}.{ops_module.rpartition('.')[2]}"
    return import_module(module).REFERENCES if find_spec(module) else {}
