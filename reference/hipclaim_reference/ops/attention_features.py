"""Attention's optional features, as changes to its operands, its scores and its weights."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hipclaim.graph.arrays import Values
from hipclaim.graph.node import Node
from hipclaim.graph.ragged import OFFSETS_SUFFIX
from hipclaim.ops.attention import PAGES, TILE, Band, features, score_dims
from hipclaim.ops.user.calls import OpError
from hipclaim_reference.bounds.estimate import Estimate, exact
from hipclaim_reference.ragged import SIDES, Counts, lengths_of, room_of

Flags = NDArray[np.bool_]


def counts(node: Node, values: Mapping[str, Values]) -> tuple[Counts, Counts]:
    """Each batch's queries and keys, as [B or 1, 1, 1, 1]."""
    given = lengths_of(node, values)
    queries, keys = (
        np.clip(given.get(side, np.array(full)), 0, full).astype(np.int64).reshape(-1, 1, 1, 1)
        for side, full in zip(SIDES, score_dims(node)[2:], strict=True)
    )
    return queries, keys


def kept_keys(node: Node, values: Mapping[str, Values], rows: slice) -> Flags:
    """Which keys the band, the lengths and the block mask leave to these queries, as
    [B or 1, H or 1, rows, keys]."""
    *_, queries, keys = score_dims(node)
    own_queries, own_keys = counts(node, values)
    query, key = np.arange(queries)[rows, None], np.arange(keys)
    left, right, bottom_right = Band.of(node.attrs)
    diagonal = query + (own_keys - own_queries) * bottom_right
    kept: Flags = (query < own_queries) & (key < own_keys)
    if left is not None:
        kept &= key > diagonal - left
    if right is not None:
        kept &= key <= diagonal + right
    if "block_mask" in values:
        word, bit = np.divmod(key // TILE, node.ports["block_mask"].type.bits)
        words = values["block_mask"].astype(np.int64)[:, :, query // TILE, word]
        kept = kept & (words >> bit & 1 == 1)
    return kept


def alibi_slopes(heads: int) -> Values:
    """As [H, 1, 1]."""
    head, whole = np.arange(heads).reshape(-1, 1, 1), 2 ** (heads.bit_length() - 1)
    powers: Values = np.where(head < whole, 8 * (head + 1), 8 * (head - whole) + 4) / whole
    return np.exp2(-powers)


def alibi(node: Node, rows: slice) -> Values:
    _, heads, queries, keys = score_dims(node)
    return alibi_slopes(heads) * (np.arange(keys) - np.arange(queries)[rows, None])


def sink_scores(node: Node, values: Mapping[str, Values]) -> Values:
    """One more score for each live query, as [B, H, Sq, 1]."""
    dims = score_dims(node)
    is_live = np.arange(dims[2])[:, None] < counts(node, values)[0]
    return np.broadcast_to(np.where(is_live, values["sink_token"], -np.inf), (*dims[:3], 1))


class Dropout(NamedTuple):
    factors: Values  # Of P: the mask times the scale.
    of_delta: float  # What is left of the scale on rowsum(do * o): 1 for the true gradient.

    @classmethod
    def of(cls, node: Node, values: Mapping[str, Values]) -> "Dropout | None":
        if "dropout" not in features(node):
            return None
        is_seeded = "dropout_mask" not in node.ports
        kept = 1 - node.attrs["dropout_probability"] if is_seeded else 1.0
        scale = values.get("dropout_scale", np.array(kept and 1 / kept)).item()
        inverse = values.get("dropout_scale_inv", np.array(kept)).item()
        mask = dumped_mask(node, values) if is_seeded else values["dropout_mask"]
        return cls(mask * scale, scale * inverse)


def dumped_mask(node: Node, values: Mapping[str, Values]) -> Values:
    """Until a plan has dumped one, nothing is dropped."""
    return values.get("rng_dump", np.ones(score_dims(node)))


def page_places(node: Node, port: str, values: Mapping[str, Values]) -> tuple[Counts, Flags]:
    """For each batch and key: its place among the cache's rows, and whether it is live."""
    name, (pages, _, size, _) = PAGES[port], node.ports[port].dims
    table, key = node.ports[name], np.arange(score_dims(node)[3])
    is_live = key < counts(node, values)[1].reshape(-1, 1)
    page = values[name].reshape(table.dims[0], -1)[:, key // size].astype(np.int64)
    if table.ragged:
        page[key // size >= room_of(table, values[name + OFFSETS_SUFFIX])[:, None]] = -1
    for batch, at in np.argwhere(is_live & ((page < 0) | (page >= pages)))[:1]:
        cause = f"it gives none of the {pages} pages of {port} to key {at} of batch {batch}"
        raise OpError(table.label, cause)
    return np.where(is_live, page * size + key % size, 0), is_live


def plain_operands(node: Node, inputs: Mapping[str, Estimate], u: float) -> dict[str, Estimate]:
    """With k and v out of their pages, and q, k and v descaled, which rounds by `u`."""
    found, values = dict(inputs), {port: known.value for port, known in inputs.items()}
    for port in (port for port, table in PAGES.items() if table in inputs):
        places, is_live = page_places(node, port, values)
        pages, rows = np.divmod(places, node.ports[port].dims[2])
        value, error = (
            np.where(is_live[..., None, None], part[pages, :, rows], 0).swapaxes(1, 2)
            for part in inputs[port]
        )
        found[port] = exact(value) if inputs[port].is_exact else Estimate(value, error)
    for port in (port for port in "qkv" if f"descale_{port}" in inputs):
        (value, error), by = found[port], values[f"descale_{port}"]
        by = by.repeat(value.shape[1] // by.shape[1], axis=1) if by.size > 1 else by.reshape(())
        found[port] = Estimate(value * by, np.abs(by) * (error + u * np.abs(value)))
    return found
