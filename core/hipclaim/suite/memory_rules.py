"""Metadata about a case's buffers: which share memory, where they start, and which rows count."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec

from hipclaim.graph.graph import Graph
from hipclaim.graph.ragged import ROWS
from hipclaim.graph.tensor import Tensor
from hipclaim.util.errors import FieldError

START_ALIGNMENT = 256
RULE_KEYS = ("aliases", "start_offsets", "live_rows")
_UID_KEYS = ("uid", "of", "lengths", "like")


class _Rule(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    uid: int


class Alias(_Rule, frozen=True):
    """An input that has no memory of its own, and reads that of another."""

    of: int
    byte_offset: Annotated[int, msgspec.Meta(ge=0)]


class StartOffset(_Rule, frozen=True):
    start_offset: Annotated[int, msgspec.Meta(ge=1, lt=START_ALIGNMENT)]


class LiveRows(_Rule, frozen=True):
    """An output that may hold anything past each batch's length along one axis."""

    axis: int | None = None
    lengths: int | None = None
    like: int | None = None  # A ragged tensor, which gives both.


class MemoryRules(msgspec.Struct, frozen=True):
    aliases: tuple[Alias, ...] = ()
    start_offsets: tuple[StartOffset, ...] = ()
    live_rows: tuple[LiveRows, ...] = ()

    def rules_json(self) -> dict[str, Any]:
        """Those that it has, as metadata holds them."""
        given = {key: getattr(self, key) for key in RULE_KEYS}
        return {key: msgspec.to_builtins(list(rules)) for key, rules in given.items() if rules}


def with_uids(metadata: Mapping[str, Any], uids: Mapping[int, int]) -> dict[str, Any]:
    """The rules in some metadata's JSON, for the same graph with its tensors numbered anew."""
    return {
        key: [
            {name: uids[n] if name in _UID_KEYS else n for name, n in rule.items() if n is not None}
            for rule in metadata[key]
        ]
        for key in RULE_KEYS
        if metadata.get(key)
    }


def check_rules(rules: MemoryRules, graph: Graph) -> None:
    """Raises `FieldError` for one that this graph cannot follow."""
    views = {alias.uid for alias in rules.aliases} | graph.overwritten.keys()
    for key in RULE_KEYS:
        seen = set()
        for at, rule in enumerate(getattr(rules, key)):
            try:
                _require(rule.uid not in seen, f"the uid {rule.uid} has two entries")
                seen.add(rule.uid)
                _check(rule, _stored(graph, rule.uid), graph, views)
            except ValueError as error:
                raise FieldError(f"{key}[{at}]", str(error)) from None


def _check(rule: _Rule, tensor: Tensor, graph: Graph, views: set[int]) -> None:
    if isinstance(rule, Alias):
        _require(rule.of not in views, f"its owner, uid {rule.of}, is itself a view")
        _check_alias(tensor, _stored(graph, rule.of), rule.byte_offset, graph)
    elif isinstance(rule, StartOffset):
        _require(tensor.uid not in views, f"{tensor.label} is a view, which moves with its owner")
        _require_whole_bytes(tensor)
        _require_aligned(tensor, rule.start_offset)
    elif isinstance(rule, LiveRows):
        _check_live_rows(rule, tensor, graph)


def _check_alias(view: Tensor, owner: Tensor, offset: int, graph: Graph) -> None:
    for tensor in (view, owner):
        _require(tensor not in graph.outputs, f"{tensor.label} is an output")
        _require(tensor.uid not in graph.overwritten.values(), f"{tensor.label} is overwritten")
        _require(not tensor.ragged, f"{tensor.label} is ragged")
        _require_whole_bytes(tensor)
    _require(view.dtype == owner.dtype, f"{view.label} and {owner.label} differ in type")
    _require(offset % view.type.item_bytes == 0, f"byte {offset} is inside an element")
    _require_aligned(view, offset)
    _require(owner.alignment >= view.alignment, f"{owner.label} is less aligned than its view")
    reach, size = offset + view.nbytes, owner.nbytes
    _require(reach <= size, f"{view.label} reaches byte {reach}, but {owner.label} has {size}")


def _check_live_rows(rule: LiveRows, output: Tensor, graph: Graph) -> None:
    _require(output in graph.outputs and not output.ragged, f"{output.label} is no dense output")
    given = [value is not None for value in (rule.axis, rule.lengths, rule.like)]
    is_whole = given in ([True, True, False], [False, False, True])
    _require(is_whole, "needs axis and lengths, or like alone")
    if rule.like is not None:
        like = _stored(graph, rule.like)
        _require(like.ragged and len(like.dims) > ROWS, f"{like.label} is not ragged")
        sizes = [tensor.dims[: ROWS + 1 : ROWS] for tensor in (output, like)]
        _require(sizes[0] == sizes[1], f"{like.label} has other batches or rows than the output")
    if rule.lengths is not None:
        lengths, rank = _stored(graph, rule.lengths), len(output.dims)
        _require(rule.axis in range(1, rank), f"axis must be from 1 to {rank - 1}")
        is_index = lengths not in graph.outputs and lengths.dtype in ("int32", "int64")
        _require(is_index, f"{lengths.label} is no input of int32 or int64")
        has = f"{lengths.label} has {lengths.size} lengths for {output.dims[0]} batches"
        _require(lengths.size == output.dims[0], has)


def _stored(graph: Graph, uid: int) -> Tensor:
    _require(uid in graph.tensors, f"no tensor has the uid {uid}")
    tensor = graph.tensors[uid]
    _require(tensor.in_memory, f"{tensor.label} is virtual, or passed by value")
    return tensor


def _require_whole_bytes(tensor: Tensor) -> None:
    _require(tensor.type.bits >= 8, f"{tensor.label}'s elements are narrower than a byte")


def _require_aligned(tensor: Tensor, offset: int) -> None:
    cause = f"{tensor.label} declares an alignment of {tensor.alignment}, which {offset} breaks"
    _require(offset % tensor.alignment == 0, cause)


def _require(condition: bool, cause: str) -> None:
    if not condition:
        raise ValueError(cause)
