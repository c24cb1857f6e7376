"""PyTorch's fused attention kernels, prepared for as `scaled_dot_product_attention` does."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch

from hipclaim import Declined, Node, Target
from hipclaim_engines.pytorch.backend import is_amd, is_cpu, is_nvidia
from hipclaim_engines.pytorch.dtypes import NARROW

aten = torch.ops.aten

_VECTOR = 8  # A GPU's kernels load rows in whole vectors of this many elements.
_QUERY_TILE = 32
_LARGEST_FLASH_HEAD = 256
# These lack the shared memory for some gradients of larger heads.
_SMALL_NVIDIA, _LARGEST_FLASH_HEAD_ON_SMALL = ("sm_86", "sm_89", "sm_120", "sm_121"), 192
_FIRST_WITH_FLASH_AND_BF16 = 80
# On ROCm both kernels are AOTriton's, which is built for these families.
_AMD_FAMILIES = ("gfx90a", "gfx942", "gfx950", "gfx11", "gfx12")


class Call(NamedTuple):
    q: torch.Tensor
    k: torch.Tensor
    v: torch.Tensor
    mask: torch.Tensor | None
    is_causal: bool
    scale: float
    dropout: float = 0.0
    seed: int = 0
    offset: int = 0
    wants_dbias: bool = False

    @property
    def qkv(self) -> tuple[torch.Tensor, ...]:
        return self.q, self.k, self.v


class Kernel(NamedTuple):
    name: str
    forward: Callable[[Call], Sequence[torch.Tensor]]  # Gives o and stats.
    backward: Callable[..., Sequence[torch.Tensor]]  # Takes do, o and stats too.


def kernel_for(node: Node, target: Target, dtype: torch.dtype, has_mask: bool) -> Kernel:
    q, k, v = (node.ports[port].dims for port in "qkv")
    if k[1] != v[1]:
        raise Declined("attention with statistics, and other heads for k than for v")
    is_plain = not node.ports.keys() & {"rng_dump", "dbias"}
    if not (is_plain or is_nvidia(target)):
        raise Declined("attention with dropout or dbias, except on NVIDIA")
    if is_cpu(target):
        if q[3] != v[3]:
            raise Declined("attention with statistics and two head sizes on the CPU")
        return Kernel("flash_attention_for_cpu", _cpu_forward, _cpu_backward)
    if dtype == torch.float64:
        raise Declined("attention with statistics in double on a GPU")
    if is_amd(target):
        if not target.arch.startswith(_AMD_FAMILIES):
            raise Declined(f"attention with statistics on {target.arch}, which has no fused kernel")
        if q[3] != v[3] or q[3] > _LARGEST_FLASH_HEAD:
            raise Declined("attention with statistics, and two head sizes or one over 256, on ROCm")
    elif dtype == torch.bfloat16 and _is_old_nvidia(target):
        raise Declined("attention with statistics in bf16 before sm_80")
    fits = dtype in NARROW and q[3] == v[3] <= _largest_flash_head(target)
    if fits and is_plain and not has_mask:
        return Kernel("flash_attention", _flash_forward, _flash_backward)
    return Kernel("efficient_attention", _efficient_forward, _efficient_backward)


def _is_old_nvidia(target: Target) -> bool:
    number = re.match(r"sm_(\d+)", target.arch)
    return number is not None and int(number[1]) < _FIRST_WITH_FLASH_AND_BF16


def _largest_flash_head(target: Target) -> int:
    if _is_old_nvidia(target):
        return 0
    return _LARGEST_FLASH_HEAD_ON_SMALL if target.arch in _SMALL_NVIDIA else _LARGEST_FLASH_HEAD


def _cpu_forward(call: Call) -> Sequence[torch.Tensor]:
    results: Sequence[torch.Tensor] = aten._scaled_dot_product_flash_attention_for_cpu(
        *map(_with_rows, call.qkv), 0.0, call.is_causal, attn_mask=call.mask, scale=call.scale
    )
    return results


def _cpu_backward(
    call: Call, do: torch.Tensor, o: torch.Tensor, stats: torch.Tensor
) -> Sequence[torch.Tensor]:
    operands = map(_with_rows, (do, *call.qkv, o))
    results: Sequence[torch.Tensor] = aten._scaled_dot_product_flash_attention_for_cpu_backward(
        *operands, stats, 0.0, call.is_causal, attn_mask=call.mask, scale=call.scale
    )
    return results


def _flash_forward(call: Call) -> Sequence[torch.Tensor]:
    o, stats, *_ = aten._scaled_dot_product_flash_attention(
        *map(_in_vectors, call.qkv), 0.0, call.is_causal, scale=call.scale
    )
    return o[..., : call.v.shape[3]], stats


def _flash_backward(
    call: Call, do: torch.Tensor, o: torch.Tensor, stats: torch.Tensor
) -> Sequence[torch.Tensor]:
    lengths = (None, None, call.q.shape[2], call.k.shape[2])
    unused_seed = do.new_zeros(2, dtype=torch.int64).view(torch.uint64)
    gradients = aten._scaled_dot_product_flash_attention_backward(
        *map(_in_vectors, (do, *call.qkv, o)),
        *(stats, *lengths, 0.0, call.is_causal, unused_seed, unused_seed),
        scale=call.scale,
    )
    return [gradient[..., : call.q.shape[3]] for gradient in gradients]


def _efficient_forward(call: Call) -> Sequence[torch.Tensor]:
    if call.dropout:
        generator = torch.cuda.default_generators[call.q.device.index]
        generator.manual_seed(call.seed).set_offset(call.offset)
    o, stats, *_ = aten._scaled_dot_product_efficient_attention(
        *_for_each_head(call), True, call.dropout, call.is_causal, scale=call.scale
    )
    return o[..., : call.v.shape[3]], stats[..., : call.q.shape[2]]


def _efficient_backward(
    call: Call, do: torch.Tensor, o: torch.Tensor, stats: torch.Tensor
) -> Sequence[torch.Tensor]:
    counters = torch.tensor(call.seed), torch.tensor(call.offset)
    # It takes o in the layout that its forward pass gives.
    o = _in_vectors(o).transpose(1, 2).contiguous().transpose(1, 2)
    if not torch.version.hip:
        stats = _padded(stats, _QUERY_TILE)
    *gradients, dbias = aten._scaled_dot_product_efficient_attention_backward(
        *(_in_vectors(do), *_for_each_head(call), o, stats, *counters),
        *(call.dropout, [True, True, True, call.wants_dbias], call.is_causal),
        scale=call.scale,
    )
    by_head = (
        gradient[..., : like.shape[3]].unflatten(1, (like.shape[1], -1)).sum(2)
        for gradient, like in zip(gradients, call.qkv, strict=True)
    )
    return [*by_head, dbias]


def dropout_mask(call: Call) -> torch.Tensor:
    """What the efficient kernels draw from this seed and offset. No other kernel can tell."""
    drawn = call.q.new_empty(*call.q.shape[:3], call.k.shape[2], dtype=torch.float32)
    mask: torch.Tensor = aten._fill_mem_eff_dropout_mask_(
        drawn, call.dropout, call.seed, call.offset
    )
    return mask > call.dropout


def _for_each_head(call: Call) -> list[torch.Tensor | None]:
    """q, k, v and the mask, for the kernel that knows nothing of groups or of broadcasts."""
    heads, keys, mask = call.q.shape[1], call.k.shape[2], call.mask
    k, v = (t.repeat_interleave(heads // t.shape[1], 1) for t in (call.k, call.v))
    if mask is not None:
        mask = _padded(mask, _VECTOR)[..., :keys].expand(*call.q.shape[:3], keys)
    return [*map(_in_vectors, (call.q, k, v)), mask]


def _with_rows(tensor: torch.Tensor) -> torch.Tensor:
    return tensor if tensor.stride(3) == 1 else tensor.clone(memory_format=torch.contiguous_format)


def _in_vectors(tensor: torch.Tensor) -> torch.Tensor:
    """As it is, if each row is whole, aligned vectors. Otherwise a copy, padded with zeros."""
    steps = (*tensor.stride()[:3], tensor.shape[3], tensor.data_ptr() // tensor.itemsize)
    fits = tensor.stride(3) == 1 and all(step % _VECTOR == 0 for step in steps)
    return tensor if fits else _padded(tensor, _VECTOR)


def _padded(tensor: torch.Tensor, multiple: int) -> torch.Tensor:
    *outer, length = tensor.shape
    padded = tensor.new_zeros(*outer, length + -length % multiple)
    padded[..., :length] = tensor
    return padded
