"""What a bundle's files show at a glance, many times quicker than loading its cases.

Nothing is stored, so nothing goes stale. A bundle in any unusual form has no outline: load it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import msgspec

from hipclaim.graph.node import Dims
from hipclaim.suite.bundle import TEMPLATE_FILE, Bundle
from hipclaim.util.files import skim_json


class _Node(msgspec.Struct):
    type: str


class _Tensor(msgspec.Struct):
    uid: int
    dims: Dims | Literal["${case.dims}"]


class _Graph(msgspec.Struct):
    nodes: list[_Node]
    tensors: list[_Tensor]


class _Sized(msgspec.Struct, gc=False):
    dims: Dims = ()


class _Values(msgspec.Struct, gc=False):
    tensors: tuple[_Sized, ...] = ()


class _Patch(msgspec.Struct, gc=False):
    set: _Sized = msgspec.field(default_factory=_Sized)


class _Case(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    id: str
    values: _Values = msgspec.field(default_factory=_Values)
    tensor_patches: tuple[_Patch, ...] | None = None
    metadata: msgspec.Raw = msgspec.Raw()
    golden: msgspec.Raw = msgspec.Raw()
    absent_tensors: msgspec.Raw = msgspec.Raw()


class _Sweep(msgspec.Struct):
    cases: list[_Case]
    version: Literal[1, 2] = 1


@dataclass(frozen=True)
class Outline:
    bundle: Bundle
    node_types: tuple[str, ...]
    template: bytes  # Or the single graph.
    _shared_dims: frozenset[Dims]

    @classmethod
    def of(cls, bundle: Bundle) -> "Outline | None":
        path = bundle.path.with_name(TEMPLATE_FILE) if bundle.is_sweep else bundle.path
        graph, text = skim_json(path, _Graph)
        if graph is None or any("$" in node.type for node in graph.nodes):
            return None
        dims = frozenset(t.dims for t in graph.tensors if isinstance(t.dims, tuple))
        return cls(bundle, tuple(node.type for node in graph.nodes), text, dims)

    def cases(self) -> Iterator[tuple[str, frozenset[Dims]]] | None:
        """Each id, with a set that has the dims of all that case's tensors, and perhaps more."""
        if not self.bundle.is_sweep:
            return iter([(self.bundle.path.stem, self._shared_dims)])
        sweep, _ = skim_json(self.bundle.path, _Sweep)
        return None if sweep is None else ((case.id, self._dims(case)) for case in sweep.cases)

    def _dims(self, case: _Case) -> frozenset[Dims]:
        own = [tensor.dims for tensor in case.values.tensors]
        if case.tensor_patches:
            own += [patch.set.dims for patch in case.tensor_patches]
        return self._shared_dims.union(own)
