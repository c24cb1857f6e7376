"""Scaled dot-product attention, forward and backward."""

from collections.abc import Iterator, Mapping
from math import prod
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import msgspec

from hipclaim.graph.dtypes import ALIASES, DATA_TYPES
from hipclaim.graph.node import Catalogue, Node, Op, require, require_dims
from hipclaim.graph.ragged import ROWS, sequence_axis
from hipclaim.ops._attention_ports import PAGES, TILE, check_features, score_dims
from hipclaim.ops._options import FLOATS, STRIDES, stride_options
from hipclaim.util.schema import Finite
from hipclaim.util.spelling import likely_choice

__all__ = ["OPS", "PAGES", "TILE", "Attention", "Band", "features", "score_dims"]

_NO_LIMIT = (None, -1)
_LENGTHS = ("seq_len_q", "seq_len_kv")
_DROPOUT = ("seed", "offset", "dropout_mask", "dropout_scale")
_FP8_SCALES = ("descale_q", "descale_k", "descale_v", "descale_s", "scale_s", "scale_o")
_EXTRA_OUTPUTS = ("max", "sum_exp", "rng_dump", "amax_s", "amax_o")
_FEATURE_PORTS = {
    "paging": tuple(PAGES.values()),
    "dropout": ("dropout_mask",),
    "fp8_scaling": _FP8_SCALES,
    "sinks": ("sink_token",),
    "block_mask": ("block_mask",),
    "extra_outputs": _EXTRA_OUTPUTS,
}
_LAYOUTS = {"bhsd": (0, 1, 2, 3), "bshd": (0, 2, 1, 3)}
_SHARED_OPTIONS: Catalogue = {
    "layout": (*_LAYOUTS, "other"),
    **STRIDES,
    "heads": ("equal", "grouped", "shared", "k_unlike_v"),
    "head_size": ("equal", "v_unlike_k"),
    "mask": ("none", "causal", "sliding_window", "additive", "lengths"),
    "alignment": ("top_left", "bottom_right"),
    "scale": ("none", "attribute", "tensor"),
    "dropout": ("mask", "seed"),
}


class Band(NamedTuple):
    """Query i keeps the keys j with d - left < j <= d + right. None is no limit.

    The diagonal d is i, or i + keys - queries if `bottom_right`.
    """

    left: int | None
    right: int | None
    bottom_right: bool

    @classmethod
    def of(cls, attrs: Mapping[str, Any]) -> "Band":
        left, right = (
            None if attrs[key] in _NO_LIMIT else attrs[key] for key in ("left_bound", "right_bound")
        )
        if right is None and (attrs["causal_mask"] or attrs["causal_mask_bottom_right"]):
            right = 0
        aligned = attrs["causal_mask_bottom_right"] or attrs["diagonal_alignment"] == "BOTTOM_RIGHT"
        return cls(left, right, aligned)


def features(node: Node) -> list[str]:
    """What a node asks for beyond masks, lengths and statistics."""
    found = {name: any(p in node.ports for p in ports) for name, ports in _FEATURE_PORTS.items()}
    found["dropout"] |= bool(node.attrs["dropout_probability"]) or (
        node.attrs["dropout_probability"] is None and "dropout_scale" in node.ports
    )
    found["alibi"] = node.attrs["alibi_mask"]
    found["ragged"] = any(tensor.ragged for tensor in node.ports.values())
    return [name for name, is_used in found.items() if is_used]


class AttentionAttributes(msgspec.Struct):
    alibi_mask: bool = False
    padding_mask: bool = False
    causal_mask: bool = False
    causal_mask_bottom_right: bool = False
    dropout_probability: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    attn_scale_value: Finite | None = None
    left_bound: int | None = None
    right_bound: int | None = None
    diagonal_alignment: Literal["TOP_LEFT", "BOTTOM_RIGHT"] = "TOP_LEFT"


class Attention(Op):
    group = "Attention"
    unused_are_null = True
    # The products of matrices over the head sizes of k and of v.
    products: ClassVar[tuple[int, int]]

    def check(self, node: Node) -> None:
        for port in ("q", "k", "v", "o"):
            dims = node.ports[port].dims
            require(len(dims) == 4, port, f"needs 4 dims, not {list(dims)}")
        _check_attributes(node)
        if sequence_axis(node.ports.values()) == ROWS:
            self.check_shapes(node)

    def check_shapes(self, node: Node) -> None:
        q, v = node.ports["q"], node.ports["v"]
        batches, heads, queries, size = q.dims
        check_features(node)
        for port, own_size in (("k", size), ("v", v.dims[3])):
            count, own, rows, _ = node.ports[port].dims
            if PAGES[port] not in node.ports:
                count, rows = batches, score_dims(node)[3]
            require_dims(port, node.ports[port], (count, own, rows, own_size))
            require(heads % own == 0, port, f"its {own} heads do not divide q's {heads}")
        require_dims("o", node.ports["o"], (batches, heads, queries, v.dims[3]))
        for port in ("stats", "max", "sum_exp"):
            if (of_rows := node.ports.get(port)) and of_rows.dims != q.dims[:3]:
                require_dims(port, of_rows, (*q.dims[:3], 1))
        if mask := node.ports.get("attn_mask"):
            require(len(mask.dims) <= 4, "attn_mask", f"has over 4 dims: {list(mask.dims)}")
            pairs = zip(mask.dims, score_dims(node)[-len(mask.dims) :], strict=True)
            require_dims("attn_mask", mask, tuple(1 if own == 1 else full for own, full in pairs))
        _check_lengths(node)

    def options(self, node: Node) -> Iterator[tuple[str, str]]:
        q, k, v, o = tensors = [node.ports[port] for port in "qkvo"]
        dtype = "fp8" if q.dtype.startswith("fp8") else q.type.label
        if dtype in self.catalogue["dtype"]:
            yield "dtype", dtype
        layouts = (name for name, to in _LAYOUTS.items() if all(t.has_order(to) for t in tensors))
        yield "layout", next(layouts, "other")
        yield from stride_options(tensors)
        if sequence_axis(tensors) == ROWS:
            yield "heads", _sharing(q.dims[1], k.dims[1], v.dims[1])
        yield "head_size", "equal" if o.dims[3] == q.dims[3] else "v_unlike_k"
        yield from _mask_options(node)
        given = "none" if node.attrs["attn_scale_value"] is None else "attribute"
        yield "scale", "tensor" if "scale" in node.ports else given
        yield from (("out", port) for port in self.catalogue["out"] if port in node.ports)
        used = features(node)
        yield from (("feature", name) for name in self.catalogue["feature"] if name in used)
        if "dropout" in used:
            yield "dropout", "mask" if "dropout_mask" in node.ports else "seed"

    def work(self, node: Node) -> int:
        over_k, over_v = self.products
        sizes = over_k * node.ports["k"].dims[3] + over_v * node.ports["v"].dims[3]
        return prod(score_dims(node)) * sizes


def _check_attributes(node: Node) -> None:
    attrs = node.attrs
    both = attrs["causal_mask"] and attrs["causal_mask_bottom_right"]
    require(not both, "causal_mask", "cannot be set together with causal_mask_bottom_right")
    left, right, _ = Band.of(attrs)
    require(left is None or left > 0, "left_bound", f"must be positive, -1 or null, not {left}")
    require(right is None or right >= 0, "right_bound", f"must be -1 or more, not {right}")
    if scale := node.ports.get("scale"):
        require(attrs["attn_scale_value"] is None, "scale", "is given as attn_scale_value too")
        require_dims("scale", scale, (1,) * len(scale.dims))


def _check_lengths(node: Node) -> None:
    if not any(port in node.ports for port in _LENGTHS):
        return
    batches = node.ports["q"].dims[0]
    for port in _LENGTHS:
        require(port in node.ports, port, "is missing: the two lengths come together")
        lengths = node.ports[port]
        require(lengths.dtype in ("int32", "int64"), port, f"must be int32, not {lengths.dtype}")
        # One revision of upstream's bundles declares an element too many.
        if lengths.size not in (batches, batches + 1) or lengths.size != max(lengths.dims):
            require_dims(port, lengths, (batches, *[1] * (len(lengths.dims) - 1)))


def _sharing(heads: int, of_k: int, of_v: int) -> str:
    if of_k != of_v:
        return "k_unlike_v"
    return "equal" if of_k == heads else "shared" if of_k == 1 else "grouped"


def _mask_options(node: Node) -> Iterator[tuple[str, str]]:
    left, right, bottom_right = Band.of(node.attrs)
    used = {
        "causal": right == 0,
        "sliding_window": bool(left or right),
        "additive": "attn_mask" in node.ports,
        "lengths": "seq_len_q" in node.ports,
    }
    yield from (("mask", name) for name in [name for name in used if used[name]] or ["none"])
    if used["causal"] or used["sliding_window"]:
        yield "alignment", "bottom_right" if bottom_right else "top_left"


class Sdpa(Attention):
    class Attributes(AttentionAttributes):
        generate_stats: bool | None = None
        max_seq_len_kv: int | None = None
        mma_core_mode: str = "unset"
        implementation: Literal["AUTO", "COMPOSITE", "UNIFIED"] = "AUTO"

        def __post_init__(self) -> None:
            choices = [*DATA_TYPES, "unset"]
            if (mode := self.mma_core_mode) not in choices:
                meant = likely_choice(ALIASES.get(mode.lower(), mode), choices)
                raise ValueError(f"mma_core_mode: {mode!r} is no data type{meant}")

    name = "Sdpa"
    inputs = (
        *("q", "k", "v", "attn_mask", "scale", *_LENGTHS, *_DROPOUT, *PAGES.values()),
        *("block_mask", "sink_token", *_FP8_SCALES),
    )
    outputs = ("o", "stats", *_EXTRA_OUTPUTS)
    optional = (*inputs[3:], *outputs[1:])
    attributes_section = "attributes"
    products = (1, 1)
    catalogue: ClassVar[Catalogue] = {
        "dtype": (*FLOATS, "fp8"),
        **_SHARED_OPTIONS,
        "out": ("stats", *_EXTRA_OUTPUTS),
        "feature": (*_FEATURE_PORTS, "alibi", "ragged"),
    }


class SdpaBackward(Attention):
    class Attributes(AttentionAttributes):
        is_deterministic_algorithm: bool | None = None
        max_total_seq_len_q: int | None = None
        max_total_seq_len_kv: int | None = None

    name = "SdpaBackward"
    inputs = (
        *("q", "k", "v", "o", "do", "stats"),
        *("scale", "attn_mask", *_LENGTHS, *_DROPOUT, "dropout_scale_inv", "sink_token"),
    )
    outputs = ("dq", "dk", "dv", "dbias", "dsink_token", "rng_dump")
    optional = (*inputs[6:], *outputs[3:])
    later = (
        *("sink_token", "dsink_token", "rng_dump"),
        *("is_deterministic_algorithm", "max_total_seq_len_q", "max_total_seq_len_kv"),
    )
    attributes_section = "parameters"
    products = (3, 2)
    catalogue: ClassVar[Catalogue] = {
        "dtype": FLOATS,
        **_SHARED_OPTIONS,
        "out": outputs[3:],
        "feature": ("dropout", "sinks", "alibi", "ragged"),
    }

    def check_shapes(self, node: Node) -> None:
        super().check_shapes(node)
        for port in "oqkv":
            require_dims(f"d{port}", node.ports[f"d{port}"], node.ports[port].dims)
        for port, of in (("dbias", "attn_mask"), ("dsink_token", "sink_token")):
            if gradient := node.ports.get(port):
                require(of in node.ports, port, f"needs the input {of}")
                require_dims(port, gradient, node.ports[of].dims)


OPS = (Sdpa(), SdpaBackward())
