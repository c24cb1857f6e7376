"""PyTorch on each kind of device: its settings, its versions, and its view of the lane's memory."""

import os
import re
from functools import lru_cache

import torch

from hipclaim import Buffer, Target, Tensor
from hipclaim_engines.node_by_node import is_scalar
from hipclaim_engines.pytorch.dtypes import held_as

_GPU_BUILDS = {"amd": ("ROCm", torch.version.hip), "nvidia": ("CUDA", torch.version.cuda)}
# On gfx90a these have fp16 gradients computed from operands rounded to bf16, unless they are 0.
_BF16_FOR_FP16 = ("MIOPEN_DEBUG_CONVOLUTION_ATTRIB_FP16_ALT_IMPL", "ROCBLAS_INTERNAL_FP16_ALT_IMPL")
_MOST_CACHED_BYTES = 2**30


def is_cpu(target: Target) -> bool:
    return target.arch.startswith("host")


def is_nvidia(target: Target) -> bool:
    return target.arch.startswith("sm_")


def is_amd(target: Target) -> bool:
    return target.arch.startswith("gfx")


def torch_device(kind: str) -> str:
    return "cuda" if kind in _GPU_BUILDS else "cpu"


def require_gpu(kind: str) -> None:
    platform, release = _GPU_BUILDS[kind]
    if not release or not torch.cuda.is_available():
        raise RuntimeError(
            f"PyTorch {torch.__version__} cannot use this GPU: install its {platform} build "
            "(see pytorch.org/get-started), or give --device host"
        )


def prepare(kind: str) -> None:
    """Turn off each trade of accuracy for speed that PyTorch has a switch for."""
    if kind == "host":
        torch.backends.nnpack.set_flags(False)
        return
    if kind not in _GPU_BUILDS:
        raise RuntimeError(f"PyTorch has no source for the {kind} device to compile")
    require_gpu(kind)
    if kind == "amd":
        os.environ.update(dict.fromkeys(_BF16_FOR_FP16, "0"))
    # These set `fp32_precision` too. Setting only that makes any later read of them raise.
    torch.backends.cudnn.allow_tf32 = False
    matmul = torch.backends.cuda.matmul
    matmul.allow_tf32 = False
    matmul.allow_fp16_reduced_precision_reduction = False
    matmul.allow_bf16_reduced_precision_reduction = False


def versions(kind: str) -> dict[str, str]:
    found = {"torch": str(torch.__version__)}
    if kind == "host":
        if onednn := re.search(r"(?:MKL-DNN|oneDNN) v([\d.]+)", torch.__config__.show()):
            found["oneDNN"] = onednn[1]
        return found | {"instructions": torch.backends.cpu.get_cpu_capability()}
    platform, release = _GPU_BUILDS[kind]
    found[platform] = release
    if number := torch.backends.cudnn.version():
        name, base = ("MIOpen", 1000) if kind == "amd" else ("cuDNN", 100)
        found[name] = f"{number // base**2}.{number // base % base}.{number % base}"
    return found


def release_cache(kind: str) -> None:
    """PyTorch keeps what a large case freed, out of reach of the lane and its other workers."""
    if kind == "host":
        return
    # `memory_reserved` flattens and sorts all of this first.
    reserved = torch.cuda.memory_stats_as_nested_dict().get("reserved_bytes")
    if reserved and reserved["all"]["current"] > _MOST_CACHED_BYTES:
        torch.cuda.empty_cache()


def wrapped(tensor: Tensor, buffer: Buffer, kind: str) -> torch.Tensor:
    """The lane's own memory; or a new tensor, for a scalar that comes by value."""
    if is_scalar(tensor):
        where = torch_device(kind)
        return torch.full(tensor.dims, buffer.value, dtype=held_as(tensor), device=where)
    return _flat(buffer, held_as(tensor), kind).as_strided(tensor.dims, tensor.strides)


@lru_cache(maxsize=256)
def _flat(buffer: Buffer, dtype: torch.dtype, _kind: str) -> torch.Tensor:
    """It is only an address and a length, and the lane uses those again from case to case."""
    return torch.from_dlpack(buffer.as_bytes()).view(dtype)


def shared(tensor: Tensor, buffer: Buffer) -> torch.Tensor:
    """As bytes, since DLPack may change the stride of a dim of size 1."""
    return laid_out(tensor, torch.from_dlpack(buffer.as_bytes()))


def laid_out(tensor: Tensor, raw: torch.Tensor) -> torch.Tensor:
    return raw.view(held_as(tensor)).as_strided(tensor.dims, tensor.strides)
