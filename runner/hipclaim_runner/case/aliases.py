"""A case's `aliases`: inputs that are views of another input's memory."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hipclaim.graph.tensor import Tensor
from hipclaim.suite.case import Case
from hipclaim_reference.bounds.estimate import Texture
from hipclaim_runner.case.kernels.generator import InputSource


@dataclass(frozen=True, eq=False)
class _ViewSource(InputSource):
    owner: InputSource = field(kw_only=True)

    @cached_property
    def texture(self) -> Texture:
        """The owner's, which knows how the values were drawn."""
        own = self.owner.texture
        return own if self.tensor.nested else Texture(own.step, True, own.ordered, 1, own.special)


def views_of(case: Case, sources: Mapping[int, InputSource]) -> dict[int, InputSource]:
    """What each view holds, by uid: its owner's values, and zero in the holes between those."""
    views: dict[int, InputSource] = {}
    for alias in case.metadata.aliases:
        view, owner = case.graph.tensors[alias.uid], sources[alias.of]
        memory = np.zeros(owner.tensor.span)
        memory[element_offsets(owner.tensor)] = owner.values().ravel()
        values = memory[alias.byte_offset // view.type.item_bytes + element_offsets(view)]
        views[view.uid] = _ViewSource(view, values, listed_whole=True, owner=owner)
    return views


def element_offsets(tensor: Tensor) -> NDArray[np.int64]:
    steps = (np.arange(n) * stride for n, stride in zip(tensor.dims, tensor.strides, strict=True))
    return np.ravel(sum(np.ix_(*steps)))
