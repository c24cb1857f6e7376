"""The inputs of attention that must fit one another: lengths, offsets, page tables and masks.

What a bundle gives of them is kept on every fill, and the rest is made to suit it.
"""

from collections.abc import Mapping

import numpy as np

from hipclaim.graph.arrays import Values
from hipclaim.graph.node import Node
from hipclaim.graph.ragged import OFFSETS_SUFFIX, ROWS
from hipclaim.graph.tensor import Tensor
from hipclaim.ops.attention import PAGES, score_dims
from hipclaim.suite.metadata import Fill
from hipclaim_reference.ops.attention_features import page_places
from hipclaim_reference.ops.base import Inputs
from hipclaim_reference.ragged import SIDES, Counts, as_one_batch, room_of, row_span

_KEPT_TILES = 0.75


def structures(node: Node, fill: Fill, inputs: Inputs) -> dict[str, Values]:
    ports = node.ports
    names = [p for p in ports if p in (*SIDES, *PAGES.values()) or p.endswith(OFFSETS_SUFFIX)]
    read = {port: inputs.values(port) for port in names}
    if any(values is None for values in read.values()):
        return {}  # Another node computes one.
    given = {p: values for p, values in read.items() if values is not None and inputs.is_given(p)}
    lengths = {side: _lengths(node, side, fill, inputs, given) for side in SIDES}
    if "seq_len_q" in ports and ports["seq_len_q"] == ports["seq_len_kv"]:
        lengths = dict.fromkeys(SIDES, np.minimum(*lengths.values()))
    made = {side: np.resize(lengths[side], ports[side].dims) for side in SIDES if side in ports}
    rows = {port: lengths[side] for side, of_side in SIDES.items() for port in of_side}
    for name in (name for name in PAGES.values() if name in ports):
        caches = [ports[port] for port, table in PAGES.items() if ports.get(table) == ports[name]]
        rows[name] = -(-lengths["seq_len_kv"] // min(cache.dims[2] for cache in caches))
        pages = min(cache.dims[0] for cache in caches)
        made[name] = _page_table(ports[name], pages, rows[name], fill, inputs)
    made |= _offsets(node, rows, fill, inputs)
    found = {port: values.astype(float) for port, values in made.items() if port not in given}
    return found | _poisoned_caches(node, found | given, inputs) | _masks(node, inputs)


def changeable(node: Node, port: str, inputs: Inputs) -> Values | None:
    """The port's values, if each can be changed without changing any other."""
    tensor = node.ports.get(port)
    is_alone = tensor and tensor.nested and list(node.ports.values()).count(tensor) == 1
    return inputs.values(port) if is_alone else None


def _lengths(
    node: Node, side: str, fill: Fill, inputs: Inputs, given: Mapping[str, Values]
) -> Counts:
    batches, _, *longest = score_dims(node)
    full = np.full(batches, dict(zip(SIDES, longest, strict=True))[side])
    if side in given:
        return np.asarray(np.clip(given[side].ravel()[:batches], 0, full), np.int64)
    rooms = [
        room_of(node.ports[port], given[port + OFFSETS_SUFFIX])
        for port in SIDES[side]
        if port + OFFSETS_SUFFIX in given
    ]
    most: Counts = np.min([full, *rooms], axis=0)
    if fill == "constant" or (rooms and side not in node.ports):
        return most
    least = np.minimum(most, 1) if fill == "integers" else (most + 1) // 2
    lengths: Counts = inputs.random(node.ports[SIDES[side][0]]).integers(least, most + 1)
    is_of_keys = side == "seq_len_kv"
    if fill == "same-sign" and is_of_keys and PAGES["k"] in node.ports:
        size = node.ports["k"].dims[2]  # A full last page, or one key on it.
        lengths = np.minimum(np.maximum(lengths // size, 1) * size + np.arange(batches) % 2, most)
    if fill == "edges":
        lengths[int(not is_of_keys) :: 3] = 0
        lengths[2::3] = np.minimum(most[2::3], 1)
    return lengths


def _page_table(table: Tensor, pages: int, used: Counts, fill: Fill, inputs: Inputs) -> Counts:
    """In no order. One page is spared, and sequences share the others if they are too few."""
    spare, *others = inputs.random(table).permutation(pages)
    entries = np.full((table.dims[0], table.dims[2]), spare if fill == "own" else -1)
    is_used = np.arange(table.dims[2]) < used[:, None]
    entries[is_used] = np.resize(others or [spare], np.count_nonzero(is_used))
    return entries.reshape(table.dims)


def _offsets(
    node: Node, rows: Mapping[str, Counts], fill: Fill, inputs: Inputs
) -> dict[str, Counts]:
    """Where lengths are given as well, all fills but the own leave dead rows between batches."""
    names = {port: port + OFFSETS_SUFFIX for port in rows if port + OFFSETS_SUFFIX in node.ports}
    gaps: dict[int, Counts] = {}
    for port, name in names.items():
        tensor, offsets, count = node.ports[port], node.ports[name], rows[port]
        stride, most = tensor.strides[ROWS], tensor.dims[ROWS]
        if fill != "own" and "seq_len_q" in node.ports:
            count = np.minimum(count + inputs.random(offsets).integers(0, 3, count.size), most)
        needed = count * stride
        if not as_one_batch(tensor, most * count.size).nested:  # No batch can be cut short.
            needed = np.full_like(count, (most - 1) * stride + row_span(tensor))
        steps = -(-needed // tensor.ragged_multiplier)
        gaps[offsets.uid] = np.maximum(gaps.get(offsets.uid, steps), steps)
    return {name: np.cumsum([0, *gaps[node.ports[name].uid]]) for name in names.values()}


def _poisoned_caches(node: Node, values: Mapping[str, Values], inputs: Inputs) -> dict[str, Values]:
    """With NaN in each row that holds no live key."""
    made = {}
    for port in (port for port, table in PAGES.items() if table in node.ports):
        if (cache := changeable(node, port, inputs)) is not None:
            places, is_live = page_places(node, port, values)
            pages, _, size, _ = cache.shape
            is_used = np.isin(np.arange(pages * size), places[is_live])
            made[port] = np.where(is_used.reshape(pages, 1, size, 1), cache, np.nan)
    return made


def _masks(node: Node, inputs: Inputs) -> dict[str, Values]:
    """The block mask, and dropout's scales."""
    made = {}
    if tiles := node.ports.get("block_mask"):
        bits = inputs.random(tiles).random((*tiles.dims, tiles.type.bits)) < _KEPT_TILES
        bits.flat[0] = True
        words = np.packbits(bits, axis=-1, bitorder="little").view(tiles.type.numpy_name)
        made["block_mask"] = words.astype(float)
    scale = inputs.values("dropout_scale") if "dropout_scale" in node.ports else None
    p = node.attrs["dropout_probability"]
    if scale is not None and p and p < 1 and not inputs.is_given("dropout_scale"):
        scale = made["dropout_scale"] = np.array([1 / (1 - p)])
    if "dropout_scale_inv" in node.ports:
        inverse = 1 - (p or 0) if scale is None else 1 / (scale.item() or 1)
        made["dropout_scale_inv"] = np.array([inverse])
    return {port: values for port, values in made.items() if not inputs.is_given(port)}
