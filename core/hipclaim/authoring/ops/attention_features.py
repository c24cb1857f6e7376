"""What an attention problem may have beyond masks, lengths and statistics."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from hipclaim.authoring.form import Setting, one_of, positive, yes_or_no
from hipclaim.authoring.problem import Operand, Problem, scalar
from hipclaim.graph.node import Dims
from hipclaim.ops.attention import TILE
from hipclaim.util.errors import HipclaimError

_DROPPED = 0.25
_SPARE_PAGES = 2
_ONE = (1, 1, 1, 1)
_BY_QUERY = ("q", "o", "do", "dq", "stats")
_BY_KEY = ("k", "v", "dk", "dv")

Operands = dict[str, Operand]


@dataclass(frozen=True)
class Features:
    page: int | None = None
    ragged: bool = False
    dropout: Literal["mask", "seed"] | None = None
    sink: bool = False
    alibi: bool = False
    block_mask: bool = False
    row_outputs: bool = False
    fp8: str | None = None
    per_head: bool = False
    scales: bool = False

    def added(self, op: str, label: str, plain: Operands, attrs: Mapping[str, Any]) -> Problem:
        """The problem that has these features, as well as the plain operands and attributes."""
        if (self.per_head or self.scales) and not self.fp8:
            raise HipclaimError(f"{'scales' if self.scales else 'per_head'} needs fp8")
        scores = (*plain["q"].dims[:3], plain["k"].dims[2])
        operands = plain | dict(self._more_ports(scores, is_backward="do" in plain))
        if self.fp8:
            operands |= self._in_fp8(operands)
        if self.page:
            operands |= _paged(operands, self.page)
        if self.ragged:
            operands |= _ragged(operands, _BY_QUERY, "q_offsets")
        if self.ragged and not self.page:
            operands |= _ragged(operands, _BY_KEY, "kv_offsets")
        more: dict[str, Any] = {
            "alibi_mask": self.alibi,
            "dropout_probability": _DROPPED if self.dropout == "seed" else None,
            "max_seq_len_kv": self.page and scores[3],
        }
        attrs = {**attrs, **{key: value for key, value in more.items() if value}}
        return Problem.of_op(op, "_".join([label, *self._words()]), operands, attrs)

    def _words(self) -> Iterator[str]:
        for name, value in vars(self).items():
            if value:
                yield f"{name}{'' if value is True else value}".replace("_", "")

    def _more_ports(self, scores: Dims, is_backward: bool) -> Iterator[tuple[str, Operand]]:
        batches, heads, queries, keys = scores
        if self.dropout == "mask":
            yield "dropout_mask", Operand(scores, "float")
            yield "dropout_scale", scalar(1 / (1 - _DROPPED), "tensor", rank=4)
            if is_backward:
                yield "dropout_scale_inv", scalar(1 - _DROPPED, "tensor", rank=4)
        if self.dropout == "seed":
            yield from ((port, Operand(_ONE, "int64")) for port in ("seed", "offset"))
            yield "rng_dump", Operand(scores, "float")
        if self.sink:
            for port in ("sink_token", "dsink_token") if is_backward else ("sink_token",):
                yield port, Operand((1, heads, 1, 1), "float")
        if self.block_mask:
            tiles = (-(-queries // TILE), -(-keys // (8 * TILE)))
            yield "block_mask", Operand((batches, heads, *tiles), "uint8")
        if self.row_outputs:
            yield from ((port, Operand((*scores[:3], 1), "float")) for port in ("max", "sum_exp"))

    def _in_fp8(self, operands: Operands) -> Operands:
        made = {port: replace(operands[port], dtype=f"fp8_{self.fp8}") for port in "qkv"}
        if "attn_mask" in operands:
            made["attn_mask"] = replace(operands["attn_mask"], dtype="float")
        for port, heads_of in zip("qkv", "kkv", strict=True):
            dims = (*operands[heads_of].dims[:2], 1, 1) if self.per_head else _ONE
            made[f"descale_{port}"] = Operand(dims, "float")
        if self.scales:
            ports = ("scale_s", "descale_s", "scale_o", "amax_s", "amax_o")
            made |= dict.fromkeys(ports, Operand(_ONE, "float"))
        return made


def _paged(operands: Operands, page: int) -> Operands:
    made = {}
    for port in "kv":
        batches, heads, keys, size = operands[port].dims
        pages = -(-keys // page)
        dims = (batches * pages + _SPARE_PAGES, heads, page, size)
        made[port] = replace(operands[port], dims=dims)
        made[f"page_table_{port}"] = Operand((batches, 1, pages, 1), "int32")
    return made


def _ragged(operands: Operands, ports: tuple[str, ...], offsets: str) -> Operands:
    made = {port: replace(operands[port], offsets=offsets) for port in ports if port in operands}
    return made | {offsets: Operand((operands["q"].dims[0] + 1, 1, 1, 1), "int32")}


SETTINGS = {
    "ragged": Setting(yes_or_no, "yes puts the batches end to end, at offsets; default no"),
    "dropout": Setting(one_of(("mask", "seed")), "mask, or seed with an rng_dump; default none"),
    "sink": Setting(yes_or_no, "yes gives each head a sink; default no"),
    "alibi": Setting(yes_or_no, "yes adds ALiBi's slopes, and implies causal; default no"),
}
FORWARD_SETTINGS = {
    "page": Setting(positive, "how many keys a page of k and v holds; implies lengths"),
    "block_mask": Setting(yes_or_no, "yes masks whole tiles of 128x128 scores; default no"),
    "row_outputs": Setting(yes_or_no, "yes also writes max and sum_exp; default no"),
    "fp8": Setting(
        one_of(("e4m3", "e5m2", "e4m3_fnuz", "e5m2_fnuz")),
        "e4m3, e5m2, e4m3_fnuz or e5m2_fnuz: the type of q, k and v, which get descales",
    ),
    "per_head": Setting(yes_or_no, "yes gives each batch and head its own descales; default no"),
    "scales": Setting(yes_or_no, "yes adds fp8's scales of P and o, and their maxima; default no"),
}
