"""Calls of the fused back ends of `scaled_dot_product_attention`, and of their gradients."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from math import isclose
from typing import Literal

from hipclaim.authoring.ops.attention import attention
from hipclaim.authoring.problem import sizes
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.graph.tensor import strides_for
from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.traces.calls import Call, Converter, Tensor
from hipclaim_scripts.workloads.traces.memory import packed, stored
from hipclaim_scripts.workloads.traces.ops._composed import Composed
from hipclaim_scripts.workloads.traces.ops._results import (
    STRIDES_ASSUMED,
    empty_like,
    permuted,
    unsqueezed,
    working_type,
)
from hipclaim_scripts.workloads.wanted import Assuming

_SWAP = (0, 2, 1, 3)  # Between (batch, head, position) and (batch, position, head).
_BOTTOM_RIGHT = 2  # Of the efficient kernels' `custom_mask_type`; 1 is from the top left.
_STATS_PADDING = 32
_MASK_ASSUMED = "an attention mask holds finite numbers, which are added to the scores"
_DROPOUT_ASSUMED = "attention also writes out the dropout mask that it drew"


def _heads_inside(x: Tensor) -> Tensor:
    return replace(x, strides=strides_for(x.dims, _SWAP))


@dataclass(frozen=True)
class _Schema:
    # Its arguments in order. One called `_` has no effect, and `none` must not be given.
    names: str
    layout: Callable[[Tensor], Tensor] = empty_like  # Of an output, from the input of its shape.
    is_swapped: bool = False  # Its tensors have positions before heads.
    ends_bottom_right: bool = False  # Its causal diagonal.
    stats: Callable[[Tensor], Tensor] = lambda stats: stats  # From packed ones.


def _padded(stats: Tensor) -> Tensor:
    batches, heads, queries, _ = stats.dims
    rows = -(-queries // _STATS_PADDING) * _STATS_PADDING
    return replace(stats, strides=strides_for((batches, heads, rows, 1)))


def _attention(schema: _Schema, call: Call) -> Iterator[Assuming]:
    names = schema.names.split()
    if any(each is not None for each in call.args[len(names) :]):
        raise HipclaimError(f"no conversion of its form with {len(call.args)} arguments")
    if any(n == "none" and call.optional_tensor(index) for index, n in enumerate(names)):
        raise HipclaimError("its sequences' lengths, pages or slopes are in tensors, not the trace")
    absent = len(names) + len(call.args)
    at = {name: index for index, name in enumerate(names)}

    def index(name: str) -> int:
        return at.get(name, absent)

    tensors: dict[str, Tensor] = {
        n: _by_head(call.tensor(at[n]), schema) for n in ("q", "k", "v", "o", "do") if n in at
    }
    q, k, v = (tensors[name] for name in "qkv")
    if DATA_TYPES[q.dtype].is_small_float:
        raise HipclaimError("attention in fp8 is not converted")
    is_backward, rows = "do" in at, (*q.dims[:3], 1)
    if is_backward:
        tensors["stats"] = _saved_stats(call.tensor(at["stats"]), q)
        tensors |= {f"d{name}": schema.layout(tensors[name]) for name in "qkv"}
    else:
        tensors["o"] = _output(schema, q, v.dims[3])
        if call.flag(index("saves"), True):
            tensors["stats"] = schema.stats(packed(rows, working_type(q.type)))
    if mask := call.optional_tensor(index("mask")):
        if mask.dtype == "boolean" or len(mask.dims) > 4:
            raise HipclaimError("its mask is not one of numbers with at most four dims")
        tensors["attn_mask"] = mask = unsqueezed(mask, (1,) * (4 - len(mask.dims)) + mask.dims)
        if call.integers(index("wanted"), (0,))[-1]:
            tensors["dbias"] = packed(mask.dims, mask.type)
    causal, dropout = call.integer(at["causal"]), call.number(at["dropout"])
    left, right = (call.integer(index(side), -1) for side in ("left", "right"))
    if call.integer(index("window"), 0) > 0:
        left = call.integer(at["window"]) - 1
    is_banded = causal or left >= 0 or right >= 0
    from_end = causal == _BOTTOM_RIGHT or schema.ends_bottom_right
    problem = attention(
        "SdpaBackward" if is_backward else "Sdpa",
        q.dims,
        k.dims[2],
        k_heads=k.dims[1],
        v_heads=v.dims[1],
        v_size=v.dims[3],
        scale=_scale(call.number(at["scale"], q.dims[3] ** -0.5), q),
        causal=bool(causal),
        left=left + 1 if left >= 0 else None,
        right=right if right >= 0 and not causal else None,
        bottom_right=bool(is_banded and from_end and q.dims[2] != k.dims[2]),
        mask=mask.dims if mask else None,
        stats=not is_backward and "stats" in tensors,
        dbias="dbias" in tensors,
        dropout="seed" if dropout else None,
    )
    if any(problem.operands[name].dims != tensor.dims for name, tensor in tensors.items()):
        raise HipclaimError("the sizes of its tensors do not agree")
    assumed = (STRIDES_ASSUMED, *[_MASK_ASSUMED] * bool(mask), *[_DROPOUT_ASSUMED] * bool(dropout))
    problem = problem.with_attrs(
        compute_data_type=working_type(q.type), dropout_probability=dropout or None
    )
    yield Assuming(stored(problem, **tensors), assumed)


def _scale(scale: float, q: Tensor) -> float | Literal["usual"]:
    return "usual" if isclose(scale, q.dims[3] ** -0.5, rel_tol=1e-12) else scale


def _by_head(x: Tensor, schema: _Schema) -> Tensor:
    if len(x.dims) != 4:
        raise HipclaimError("its sequences lie end to end, and the trace lacks their lengths")
    return permuted(x, _SWAP) if schema.is_swapped else x


def _output(schema: _Schema, q: Tensor, size: int) -> Tensor:
    like_q = schema.layout(q)
    if size == q.dims[3]:
        return like_q
    dims, order = (*q.dims[:3], size), sorted(range(4), key=lambda axis: -like_q.strides[axis])
    return Tensor(dims, strides_for(dims, order), q.type)


def _saved_stats(stats: Tensor, q: Tensor) -> Tensor:
    """Without the rows that only pad them."""
    if len(stats.dims) == 2 and stats.dims[0] == q.dims[0] * q.dims[1]:  # Heads of all batches.
        by_head = stats.strides[0] * q.dims[1]
        stats = Tensor((*q.dims[:2], stats.dims[1]), (by_head, *stats.strides), stats.type)
    if len(stats.dims) < 3 or stats.dims[2] < q.dims[2]:
        raise HipclaimError("the sizes of its tensors do not agree")
    strides = (*stats.strides, 1)[:4]
    return Tensor((*stats.dims[:2], q.dims[2], 1), strides, stats.type)


def _split_heads(call: Call) -> Iterator[Assuming]:
    """Of `nn.MultiheadAttention`'s fast path: q, k and v get their biases, and q its scale."""
    qkv, bias, heads = call.tensor(0), call.tensor(1), call.integer(2)
    if len(qkv.dims) != 3 or bias.dims != qkv.dims[2:] or heads < 1 or bias.dims[0] % (3 * heads):
        raise HipclaimError("the sizes of its tensors do not agree")
    (batches, positions, _), size = qkv.dims, bias.dims[0] // (3 * heads)
    dims, (by_batch, by_position, step) = (batches, heads, positions, size), qkv.strides
    graph = Composed(qkv.type)
    part = Tensor(dims, (by_batch, size * step, by_position, step), qkv.type)
    for name in "qkv":
        x = graph.given(f"{name}_in", part)
        x += graph.given(f"{name}_bias", packed((1, heads, 1, size), bias.type))
        graph.keep(name, x * size**-0.5 if name == "q" else x, packed(dims, qkv.type))
    yield graph.case(f"splitheads_{sizes(dims)}")


_FLASH = partial(_Schema, ends_bottom_right=True)
_EFFICIENT = partial(_Schema, layout=_heads_inside, stats=_padded)
_CUDNN_BACKWARD = _Schema("do q k v o stats _ _ mask none none _ _ dropout causal scale")
_SCHEMAS = {
    "_scaled_dot_product_flash_attention": _FLASH("q k v dropout causal _ scale"),
    "_scaled_dot_product_flash_attention_backward": _FLASH(
        "do q k v o stats none none _ _ dropout causal _ _ scale"
    ),
    "_flash_attention_forward": _FLASH(
        "q k v none none _ _ dropout causal _ scale left right none none none _", is_swapped=True
    ),
    "_flash_attention_backward": _FLASH(
        "do q k v o stats none none _ _ dropout causal _ _ scale left right", is_swapped=True
    ),
    "_scaled_dot_product_efficient_attention": _EFFICIENT("q k v mask saves dropout causal scale"),
    "_scaled_dot_product_efficient_attention_backward": _EFFICIENT(
        "do q k v mask o stats _ _ dropout wanted causal scale"
    ),
    "_efficient_attention_forward": _EFFICIENT(
        "q k v mask none none _ _ dropout causal saves scale none window", is_swapped=True
    ),
    "_efficient_attention_backward": _EFFICIENT(
        "do q k v mask o none none _ _ stats dropout _ _ causal wanted scale _ window _",
        is_swapped=True,
    ),
    "_scaled_dot_product_cudnn_attention": _Schema("q k v mask saves dropout causal _ scale"),
    "_scaled_dot_product_cudnn_attention_backward": _CUDNN_BACKWARD,
    "_cudnn_attention_forward": _Schema("q k v mask none none _ _ saves dropout causal _ scale"),
    "_cudnn_attention_backward": _CUDNN_BACKWARD,
    "_scaled_dot_product_flash_attention_for_cpu": _Schema(
        "q k v dropout causal mask scale", stats=_heads_inside
    ),
    "_scaled_dot_product_flash_attention_for_cpu_backward": _Schema(
        "do q k v o stats dropout causal mask scale", _heads_inside
    ),
}
CONVERTERS: dict[str, Converter] = {
    **{f"aten::{name}": partial(_attention, schema) for name, schema in _SCHEMAS.items()},
    "aten::_transform_bias_rescale_qkv": _split_heads,
}
