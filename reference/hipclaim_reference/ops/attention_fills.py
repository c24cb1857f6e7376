"""Attention's inputs: ranges aimed at the scores, and what no range can give.

`integers` keeps the scores close together, so that a lost key shows. `same-sign` gives each
gradient's terms one sign, which exposes narrow accumulators. `extreme` and `edges` have very
negative scores, masked tiles and empty rows. They find padding scored as 0, a maximum that is not
subtracted or starts too high, and NaN after a masked tile. Lengths include 0, 1, negative ones and
ones past the end. The backward pass gets its o and stats from a forward pass over the same fill.
"""

from collections.abc import Mapping
from itertools import product
from math import copysign, log, sqrt

import numpy as np

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values
from hipclaim.graph.node import Node
from hipclaim.ops.attention import features, score_dims
from hipclaim.suite.metadata import Fill
from hipclaim_reference.fills import (
    Recipe,
    around,
    constant,
    largest_in,
    power_of_two_below,
    tiny_in,
)
from hipclaim_reference.ops.attention_features import Dropout, alibi, kept_keys, sink_scores
from hipclaim_reference.ops.attention_numpy import attribute_scale, log_sum_exp, probabilities
from hipclaim_reference.ops.attention_structures import changeable, structures
from hipclaim_reference.ops.base import Inputs
from hipclaim_reference.ragged import SIDES

# Its exponential is 0 in fp32, so a score of 0 that does not belong takes all the weight.
_EXTREME_SCORE = -120
_DEEPEST_SCORE = -(2.0**17)
_FAR_PAST_THE_END = 2**20  # In 16 bits, it is 0.
_FILLED_SCALE = 0.25
_LARGEST_FACTOR = 64.0
_LARGEST_VALUE = 2.0**40
_LARGEST_DP = 2.0**12
_SCORES_AT_ONCE = 2**18
# None is 1 or the inverse of another, so that a kernel which leaves any out is wrong.
_FP8_SCALES = dict.fromkeys(("descale_q", "descale_k", "descale_v"), Recipe(0.5, 0.875))
_OWN = {
    **{"scale": Recipe(0.1, 1), "o": Recipe(0, 1), "stats": Recipe(0, 1)},
    **{"scale_s": constant(64), "descale_s": Recipe(1 / 48, 1 / 32), "scale_o": Recipe(1.25, 1.75)},
    **{"dropout_mask": Recipe(1, 1, kept_share=0.75), "dropout_scale": Recipe(1.25, 1.5)},
    **dict.fromkeys(("seed", "offset"), Recipe(0, 2**23)),
    **_FP8_SCALES,
}


def recipes(node: Node, fill: Fill, numerics: Numerics) -> dict[str, Recipe]:
    if fill == "own":
        return _OWN | {"sink_token": _sinks(node, 0)}
    size, unit = node.ports["q"].dims[3], _unit(node)
    if fill == "integers":
        k, v = (Recipe(1, most, whole=True, random_sign=True) for most in (1, 3))
        # Few enough terms that no one key takes all the weight.
        share = min(1.0, size * unit**4)
        q = Recipe(1, 1, whole=True, random_sign=True, kept_share=share)
    elif fill == "same-sign":
        q, k, v = Recipe(unit / 4, unit / 2), Recipe(unit / 2, unit), Recipe(0.5, 1)
    elif fill == "constant":
        q = k = constant(power_of_two_below(unit))
        v = constant(1)
    else:
        (q, k), v = _scoring(node, _EXTREME_SCORE), _extreme_values(node, numerics)
    do = _same_sign_gradients(node) if fill == "same-sign" else v
    by_port = {"q": q, "k": k, "v": v, "do": do, "scale": constant(_FILLED_SCALE)}
    sinks = _sinks(node, _EXTREME_SCORE if fill == "extreme" else 0)
    return by_port | _FP8_SCALES | {"sink_token": sinks}


def edges(node: Node, numerics: Numerics) -> dict[str, Recipe]:
    """Scores below where a running maximum might start. `derived` adds masks and lengths."""
    ports = node.ports
    if "do" in ports:
        has_edges = {"attn_mask", "seq_len_q"} & ports.keys() or ports["q"].ragged
        return {"do": Recipe()} if has_edges else {}
    tiny = 2**8 * tiny_in(numerics, ports["v"], ports["o"])
    by_port = {"v": around(tiny), "scale": constant(_FILLED_SCALE)}
    # Rounded operands would leave such scores no digit.
    if not numerics.rounded_operands and ports["q"] != ports["k"]:
        by_port["q"], by_port["k"] = _scoring(node, _depth(node))
    return {port: recipe for port, recipe in by_port.items() if port in ports}


def _sinks(node: Node, score: float) -> Recipe:
    """From a small share of a row of such scores to about half of it."""
    weight = score + log(score_dims(node)[3])
    return Recipe(weight - 3, weight)


def _unit(node: Node) -> float:
    """With q and k all of this size, every score is 1."""
    return min(1 / sqrt(node.ports["q"].dims[3] * (abs(_known_scale(node)) or 1)), _LARGEST_FACTOR)


def _scoring(node: Node, score: float) -> tuple[Recipe, Recipe]:
    """Of q and k, for scores near this negative one."""
    factor = _unit(node) * sqrt(-score)
    return _near(factor), _near(-copysign(factor, _known_scale(node)))


def _depth(node: Node) -> float:
    """Of a score, and of a mask: the stats must hold both together."""
    stats = node.ports.get("stats")
    return max(_DEEPEST_SCORE, stats.type.lowest / 3) if stats else _DEEPEST_SCORE


def _same_sign_gradients(node: Node) -> Recipe:
    """Larger where few queries are spread over many keys, or dk and dv would underflow in fp16."""
    *_, queries, keys = score_dims(node)
    size = max(1, min(keys / queries, _LARGEST_DP / node.ports["v"].dims[3]))
    return Recipe(size / 2, size)


def _known_scale(node: Node) -> float:
    if tensor := node.ports.get("scale"):
        return _FILLED_SCALE if tensor.value is None else tensor.value
    return attribute_scale(node)


def _near(value: float) -> Recipe:
    return Recipe(value - abs(value) / 8, value + abs(value) / 8)


def _extreme_values(node: Node, numerics: Numerics) -> Recipe:
    if "do" in node.ports:
        return Recipe()
    largest = min(largest_in(numerics, node.ports["v"], node.ports["o"]) / 2, _LARGEST_VALUE)
    if numerics.narrow_partial_sums:
        largest /= node.ports["v"].dims[2]  # A partial sum need not be normalised.
    return Recipe(largest / 2, largest)


def derived(node: Node, fill: Fill, inputs: Inputs) -> dict[str, Values]:
    # Only plain attention gives a meaning to lengths that are out of range.
    made = (structures if features(node) else _lengths)(node, fill, inputs)
    if fill == "extreme":
        made |= _mask_with_holes(node, inputs)
    if fill == "edges":
        made |= _mask_with_lone_keys(node, inputs)
    if fill == "same-sign" and "do" in node.ports:
        made |= _alternating_keys(node, inputs)
    if "do" in node.ports and not (fill == "own" and all(map(inputs.is_given, ("o", "stats")))):
        ports = node.inputs.keys() - {"o", "do", "stats"}
        read = {port: inputs.values(port) for port in ports - set(made)}
        known = {port: values for port, values in read.items() if values is not None}
        if len(known) == len(read):
            with np.errstate(all="ignore"):
                made |= _forward_pass(node, known | made)
    return made


def _mask_with_holes(node: Node, inputs: Inputs) -> dict[str, Values]:
    mask = changeable(node, "attn_mask", inputs)
    if mask is None or mask.shape[-1] == 1 or inputs.is_given("attn_mask"):
        return {}
    keys = mask.shape[-1]
    rows = np.where(mask < -0.5, -np.inf, mask).reshape(-1, keys)
    ends = max(4, keys // 32)
    rows[::3, ends : keys - ends] = -np.inf  # Whole tiles, between keys that count.
    rows[1::3, : 2 * keys // 3] = -np.inf  # Whole tiles, before the first key.
    return {"attn_mask": rows.reshape(mask.shape)}


def _mask_with_lone_keys(node: Node, inputs: Inputs) -> dict[str, Values]:
    """Rows take turns to keep only their last key, every key, none, and only the first."""
    mask = changeable(node, "attn_mask", inputs)
    if mask is None or inputs.is_given("attn_mask"):
        return {}
    keys, queries = mask.shape[-1], score_dims(node)[2]
    rows, key = mask.reshape(-1, keys), np.arange(keys)
    last = np.full((len(rows), 1), keys - 1)
    if keys > 1 and mask.shape[-2:-1] == (queries,):
        in_band = kept_keys(node, {}, slice(None))[0, 0]
        last = np.resize((in_band * key).max(axis=1), last.shape)
    turns = np.arange(len(rows))[:, None] % 4
    is_kept = np.select([turns == 0, turns == 1, turns == 3], [key == last, True, key == 0], False)
    if "do" not in node.ports and not inputs.numerics.rounded_operands:
        # Models often mask with their type's lowest value.
        lowest = node.ports["attn_mask"].type.lowest
        rows = np.maximum(rows + (turns < 2) * max(_depth(node), lowest), lowest)
    return {"attn_mask": np.where(is_kept, rows, -np.inf).reshape(mask.shape)}


def _alternating_keys(node: Node, inputs: Inputs) -> dict[str, Values]:
    """A row of dS sums to 0, so the terms of dq have one sign only if k's signs follow dS's."""
    k, v = (changeable(node, port, inputs) for port in "kv")
    if k is None or v is None:
        return {}
    signs = (-1.0) ** np.arange(k.shape[2])[:, None]
    return {"k": k * signs, "v": v * signs}


def _lengths(node: Node, fill: Fill, inputs: Inputs) -> dict[str, Values]:
    if "seq_len_q" not in node.ports:
        return {}
    longest = dict(zip(SIDES, score_dims(node)[2:], strict=True))
    if node.ports["seq_len_q"] == node.ports["seq_len_kv"]:
        longest = dict.fromkeys(longest, min(longest.values()))
    made = {}
    for port, most in longest.items():
        if not inputs.is_given(port) and inputs.values(port) is not None:
            least = {"integers": 1, "constant": most}.get(fill, (most + 1) // 2)
            made[port] = inputs.draw(node.ports[port], Recipe(least, most, whole=True))
            if node.ports[port].nested:
                _plant_lengths(made[port].reshape(-1)[: score_dims(node)[0]], port, most, fill)
    return made


def _plant_lengths(lengths: Values, port: str, most: int, fill: Fill) -> None:
    """Lengths are clamped, so each of these has a meaning. NaN keeps the one that was drawn."""
    if fill == "edges":
        keep = np.nan
        edges = (0, keep, -3, keep, 1) if port == "seq_len_kv" else (keep, 0, keep, -3, 1)
        planted = np.resize(edges, lengths.size)
        lengths[:] = np.where(np.isnan(planted), lengths, planted)
    elif fill == "integers" and lengths.size > 1:
        lengths[-1] = -1
    elif fill == "same-sign":
        lengths[-1] = most + 3
    elif fill == "constant":
        lengths[0] = max(most, _FAR_PAST_THE_END)


def _forward_pass(node: Node, values: Mapping[str, Values]) -> dict[str, Values]:
    """With no bounds, and a few scores at a time, so that large cases can afford it."""
    batches, heads, queries, keys = dims = score_dims(node)
    scale = values["scale"].item() if "scale" in values else attribute_scale(node)
    mask = np.broadcast_to(values.get("attn_mask", 0.0), dims)
    sinks = sink_scores(node, values) if "sink_token" in values else None
    dropout = Dropout.of(node, values)
    factors = np.broadcast_to(dropout.factors, dims) if dropout else None
    o, stats = np.empty(node.ports["o"].dims), np.empty((*dims[:3], 1))
    row_step = max(1, _SCORES_AT_ONCE // keys)
    head_step = max(1, row_step // queries)
    for row in range(0, queries, row_step):
        rows = slice(row, row + row_step)
        kept = kept_keys(node, values, rows)
        slanted = alibi(node, rows) if node.attrs["alibi_mask"] else None
        for batch, head in product(range(batches), range(0, heads, head_step)):
            own = np.arange(head, min(head + head_step, heads))
            k, v = (values[port][batch, own * values[port].shape[1] // heads] for port in "kv")
            part = batch, slice(head, head + head_step), rows
            scores = scale * values["q"][part] @ k.swapaxes(1, 2) + mask[part]
            scores = scores if slanted is None else scores + slanted[own]
            scores = np.where(kept[batch % len(kept)], scores, -np.inf)
            stats[part] = log_sum_exp(scores)
            if sinks is not None:
                stats[part] = np.logaddexp(stats[part], sinks[part])
            p = probabilities(scores, stats[part])
            o[part] = (p if factors is None else p * factors[part]) @ v
    return {"o": o, "stats": stats}
