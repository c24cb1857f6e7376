"""Attention. `scaled_dot_product_attention` neither gives nor takes statistics, so graphs that
have them go straight to the fused kernels behind it."""

from math import inf

import torch

from hipclaim import Declined, Node, Numerics, Target
from hipclaim_engines.pytorch.backend import is_cpu
from hipclaim_engines.pytorch.dtypes import NARROW, at_least_fp32, working_type
from hipclaim_engines.pytorch.ops import Step, Tensors
from hipclaim_engines.pytorch.ops.attention_kernels import Call, dropout_mask, kernel_for

_DATA = ("q", "k", "v", "o", "attn_mask", "do", "dq", "dk", "dv", "dbias")
_GRADIENTS = ("dq", "dk", "dv", "dbias")
_OTHERS = ("scale", "seq_len_q", "seq_len_kv", "stats", "seed", "offset", "rng_dump")
_PHILOX_WORDS = 4  # An offset is a multiple of this.


class Attention:
    def __init__(self, node: Node, target: Target) -> None:
        attrs = self._attrs = node.attrs
        if unknown := node.ports.keys() - {*_DATA, *_OTHERS}:
            raise Declined(f"attention with {min(unknown)}")
        if attrs["alibi_mask"]:
            raise Declined("attention with ALiBi")
        self._dropout, self._wants_dbias = (
            attrs["dropout_probability"] or 0.0,
            "dbias" in node.ports,
        )
        is_dumped = {"seed", "offset", "rng_dump"} <= node.ports.keys() and 0 < self._dropout < 1
        if (self._dropout or "rng_dump" in node.ports) and not is_dumped:
            raise Declined("dropout with no seed, offset or rng_dump, or of all weights or none")
        # The CPU's kernels take an fp32 mask beside 16-bit data. A GPU's take one type for all.
        self.dtype = working_type(
            node, *(p for p in _DATA if not is_cpu(target) or p != "attn_mask")
        )
        self._mask_type = at_least_fp32(self.dtype) if is_cpu(target) else self.dtype
        self._left, self._right = (
            None if attrs[key] in (None, -1) else attrs[key]
            for key in ("left_bound", "right_bound")
        )
        if self._right is None and (attrs["causal_mask"] or attrs["causal_mask_bottom_right"]):
            self._right = 0
        self._from_end = (
            attrs["causal_mask_bottom_right"] or attrs["diagonal_alignment"] == "BOTTOM_RIGHT"
        )
        # PyTorch's kernels differ on where the diagonal of an oblong matrix lies.
        is_square = node.ports["q"].dims[2] == node.ports["k"].dims[2]
        is_banded = self._left is not None or self._right is not None
        has_more = "attn_mask" in node.ports or "seq_len_q" in node.ports
        self._is_causal = is_square and not has_more and (self._left, self._right) == (None, 0)
        self.has_mask = has_more or (is_banded and not self._is_causal)

    def call(self, given: Tensors) -> Call:
        q, k, v = (given[port].to(self.dtype) for port in "qkv")
        scale = given["scale"].item() if "scale" in given else self._attrs["attn_scale_value"]
        mask = self._mask(given) if self.has_mask else None
        call = Call(q, k, v, mask, self._is_causal, 1.0 if scale is None else scale)
        if self._dropout:
            seed, offset = (int(given[port].item()) % 2**60 for port in ("seed", "offset"))
            call = call._replace(dropout=self._dropout, seed=seed, offset=_PHILOX_WORDS * offset)
        return call._replace(wants_dbias=self._wants_dbias)

    def _mask(self, given: Tensors) -> torch.Tensor:
        """The graph's own, with -inf outside the band and past the lengths."""
        (batches, _, queries, _), keys = given["q"].shape, given["k"].shape[2]
        query, key = (torch.arange(count, device=given["q"].device) for count in (queries, keys))
        query = query.view(1, 1, -1, 1)
        if "seq_len_q" in given:
            queries, keys = (
                given[port].flatten()[:batches].view(-1, 1, 1, 1).clamp(0, most)
                for port, most in (("seq_len_q", queries), ("seq_len_kv", keys))
            )
        kept = (query < queries) & (key < keys)
        diagonal = query + (keys - queries if self._from_end else 0)
        if self._left is not None:
            kept &= key > diagonal - self._left
        if self._right is not None:
            kept &= key <= diagonal + self._right
        added = given.get("attn_mask", kept.new_zeros(1)).to(self._mask_type)
        return torch.where(kept, added, -inf).contiguous()


def forward(node: Node, target: Target) -> Step:
    attention = Attention(node, target)
    kernel = None
    if node.ports.keys() & {"stats", "rng_dump"}:
        kernel = kernel_for(node, target, attention.dtype, attention.has_mask)

    def compute(given: Tensors) -> Tensors:
        call = attention.call(given)
        if kernel is None:
            o = torch.nn.functional.scaled_dot_product_attention(
                *call.qkv, call.mask, is_causal=call.is_causal, scale=call.scale, enable_gqa=True
            )
            return {"o": o}
        o, stats = kernel.forward(call)
        if call.mask is not None:  # PyTorch gives 0 for a row with no key.
            stats = stats.masked_fill(call.mask.isneginf().all(-1), -inf)
        return {"o": o, "stats": stats, **_dump(call)}

    function = kernel.name if kernel else "scaled_dot_product_attention"
    # For 16-bit data the CPU's kernel takes a fast exponential.
    numerics = Numerics(approximate_functions=is_cpu(target) and attention.dtype in NARROW)
    return Step(function, compute, numerics)


def backward(node: Node, target: Target) -> Step:
    attention = Attention(node, target)
    kernel = kernel_for(node, target, attention.dtype, attention.has_mask)

    def compute(given: Tensors) -> Tensors:
        call = attention.call(given)
        do, o = given["do"].to(attention.dtype), given["o"].to(attention.dtype)
        stats = given["stats"].to(at_least_fp32(attention.dtype)).reshape(o.shape[:3])
        stats = stats.masked_fill(stats.isneginf(), 0).contiguous()
        found = dict(zip(_GRADIENTS, kernel.backward(call, do, o, stats), strict=False))
        if dbias := node.ports.get("dbias"):
            found["dbias"] = found["dbias"].float().sum_to_size(dbias.dims)
        return found | _dump(call)

    # The CPU adds blocks of keys and queries in the output, and a GPU the heads that share a key.
    is_grouped = node.ports["q"].dims[1] != node.ports["k"].dims[1]
    is_split = is_grouped or is_cpu(target)
    numerics = Numerics(narrow_partial_sums=is_split and attention.dtype in NARROW)
    return Step(f"{kernel.name}_backward", compute, numerics, deterministic=is_cpu(target))


def _dump(call: Call) -> dict[str, torch.Tensor]:
    return {"rng_dump": dropout_mask(call)} if call.dropout else {}


STEPS = {"SdpaAttributes": forward, "SdpaBackwardAttributes": backward}
