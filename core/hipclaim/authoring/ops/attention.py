"""Attention, forward and backward."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Literal

from hipclaim.authoring.form import (
    Arguments,
    Dice,
    Form,
    Setting,
    dims,
    integer,
    number,
    positive,
    yes_or_no,
)
from hipclaim.authoring.ops.attention_features import FORWARD_SETTINGS, SETTINGS, Features
from hipclaim.authoring.problem import Operand, Passing, Problem, scalar, sizes
from hipclaim.graph.node import Dims
from hipclaim.util.errors import HipclaimError


def attention(
    op: str,
    q: Dims,
    keys: int | None = None,
    *,
    k_heads: int | None = None,
    v_heads: int | None = None,
    v_size: int | None = None,
    scale: float | Literal["usual"] | None = "usual",
    scale_as: Passing | None = None,
    causal: bool = False,
    left: int | None = None,
    right: int | None = None,
    bottom_right: bool = False,
    mask: Dims | None = None,
    lengths: bool | tuple[Sequence[int], Sequence[int]] = False,
    stats: bool = False,
    dbias: bool = False,
    **extras: Any,
) -> Problem:
    """`op` is `Sdpa` or `SdpaBackward`. Sizes that are left out follow q's, and v's heads k's.

    The usual scale is one over the root of the head size; it is an attribute, unless `scale_as`
    makes it a tensor. `lengths` lists those of the queries and of the keys; true draws them.
    `extras` are the fields of `Features`.
    """
    if len(q) != 4:
        raise HipclaimError(f"q needs batches, heads, queries and a head size, not {list(q)}")
    if dbias and not mask:
        raise HipclaimError("dbias needs a mask")
    features = Features(**extras)
    if features.alibi and (bottom_right or right):
        raise HipclaimError("alibi needs a causal mask from the top left: no bottom_right or right")
    lengths = lengths or bool(features.page)
    causal = causal or features.alibi
    batches, heads, queries, size = q
    k = (batches, k_heads or heads, keys or queries, size)
    v = (batches, v_heads or k[1], k[2], v_size or size)
    operands = {"q": Operand(q), "k": Operand(k), "v": Operand(v), "o": Operand((*q[:3], v[3]))}
    if stats or op == "SdpaBackward":
        operands["stats"] = Operand((*q[:3], 1), "float")
    if op == "SdpaBackward":
        operands |= {f"d{port}": operands[port] for port in "oqkv"}
    if mask:
        operands |= dict.fromkeys(
            ("attn_mask", "dbias") if dbias else ("attn_mask",), Operand(mask)
        )
    if lengths:
        operands |= _lengths(batches, (None, None) if lengths is True else lengths)
    value = size**-0.5 if scale == "usual" else scale
    if scale_as:
        operands["scale"] = scalar(1.0 if value is None else value, scale_as, rank=4)
    attrs: dict[str, Any] = {
        "attn_scale_value": None if scale_as else value,
        "causal_mask": causal and not bottom_right,
        "causal_mask_bottom_right": causal and bottom_right,
        "left_bound": left,
        "right_bound": right,
        # The flag is enough by itself.
        "diagonal_alignment": "BOTTOM_RIGHT" if bottom_right and not causal else "TOP_LEFT",
        "padding_mask": bool(lengths),
    }
    if op == "Sdpa":
        attrs["generate_stats"] = stats
    words = {
        sizes(q): True,
        f"kv{k[2]}": k[2] != queries,
        f"hk{k[1]}": k[1] != heads,
        f"hv{v[1]}": v[1] != k[1],
        f"dv{v[3]}": v[3] != size,
        f"scale{_word(scale)}": scale != "usual",
        f"{scale_as}scale": scale_as,
        "causal": causal,
        f"left{_word(left)}": left is not None,
        f"right{_word(right)}": right is not None,
        "bottomright": bottom_right,
        f"mask{sizes(mask or ())}": mask,
        "lengths" if lengths is True else "givenlengths": lengths,
        "stats": stats,
        "dbias": dbias,
    }
    label = "_".join(word for word, applies in words.items() if applies)
    return features.added(op, label, operands, attrs)


def _lengths(batches: int, listed: Sequence[Sequence[int] | None]) -> Mapping[str, Operand]:
    recipes = (None if own is None else {"kind": "values", "values": list(own)} for own in listed)
    return {
        port: Operand((batches, 1, 1, 1), "int32", recipe=recipe)
        for port, recipe in zip(("seq_len_q", "seq_len_kv"), recipes, strict=True)
    }


def _word(value: object) -> str:
    return str(value).lower().replace("-", "minus").replace(".", "p")


def _draw(dice: Dice) -> Arguments:
    lengths = (1, 2, 3, 7, 15, 17, 31, 33, 65)
    drawn = (
        dice.pick((1, 2)),
        dice.pick((1, 2, 3, 4)),
        dice.pick(lengths),
        dice.pick((3, 8, 16, 17)),
    )
    q = dice.given.get("q", drawn)
    k_heads = dice.pick((None, None, 1))
    return {"q": q, "keys": dice.pick(lengths), "k_heads": k_heads, "causal": dice.flip()}


_SETTINGS = {
    "q": Setting(dims, "batches, heads, queries and head size", required=True),
    "keys": Setting(positive, "how many; default: as many as queries"),
    "k_heads": Setting(positive, "default: q's"),
    "v_heads": Setting(positive, "default: k's"),
    "v_size": Setting(positive, "default: q's head size"),
    "scale": Setting(number, "default: one over the root of the head size"),
    "causal": Setting(yes_or_no, "yes or no (default)"),
    "left": Setting(positive, "how many keys a query sees, up to the diagonal"),
    "right": Setting(integer, "how many it sees past the diagonal"),
    "bottom_right": Setting(yes_or_no, "yes ends the diagonal at the last key; default no"),
    "mask": Setting(dims, "the sizes of an additive mask"),
    "lengths": Setting(yes_or_no, "yes gives each batch its own lengths; default no"),
    **SETTINGS,
}
_FORWARD = {
    "stats": Setting(yes_or_no, "yes also writes each row's log-sum-exp; default no"),
    **FORWARD_SETTINGS,
}
_DBIAS = {"dbias": Setting(yes_or_no, "yes also writes the mask's gradient; default no")}
_EXAMPLE = "q=2x4x17x16 keys=33 k_heads=2 causal=no,yes"
FORMS = [
    Form(
        "Sdpa", partial(attention, "Sdpa"), _SETTINGS | _FORWARD, _EXAMPLE, _draw, {"attention": {}}
    ),
    Form(
        "SdpaBackward",
        partial(attention, "SdpaBackward"),
        _SETTINGS | _DBIAS,
        _EXAMPLE,
        _draw,
        {"attention_bwd": {}, "sdpa_bwd": {}},
    ),
]
