"""What a derived bound needs to know of a node, a plan and a fill."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from hipclaim.engine.plan import Numerics
from hipclaim.graph.dtypes import DataType
from hipclaim.graph.node import Node
from hipclaim_reference.bounds.estimate import Texture
from hipclaim_reference.bounds.narrowing import SINGLE
from hipclaim_reference.bounds.sums import accumulator, narrow_type


@dataclass(frozen=True)
class Setting:
    """All but the formula and the values that decides a node's bounds."""

    numerics: Numerics = field(default_factory=Numerics)
    accumulator: DataType = SINGLE
    narrow: DataType | None = None  # The coarsest 16-bit type among the tensors.
    texture: Texture = field(default_factory=Texture)
    has_few_values: bool = False
    updated: frozenset[str] = frozenset()  # The outputs that are inputs.

    @classmethod
    def of(cls, node: Node, numerics: Numerics, textures: Mapping[str, Texture]) -> "Setting":
        large = [textures[p] for p, t in node.inputs.items() if t.size > 1 and t.type.is_float]
        few = any(texture.repeats or texture.step >= 1 for texture in large)
        special = any(texture.special for texture in textures.values())
        texture = replace(Texture.mixed(large), special=special)
        updated = frozenset(node.inputs.keys() & node.outputs.keys())
        return cls(numerics, accumulator(node), narrow_type(node), texture, few, updated)
