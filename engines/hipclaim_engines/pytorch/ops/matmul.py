"""Products of matrices."""

from collections.abc import Callable
from math import prod

import torch

from hipclaim import Declined, Node, Numerics, Target
from hipclaim_engines.pytorch.backend import is_cpu, is_nvidia
from hipclaim_engines.pytorch.dtypes import FP8, NARROW, working_type
from hipclaim_engines.pytorch.ops import Step, Tensors

# Truncating a shorter sum stays within the usual bound.
_LONG_SUM = 4096
# A GPU's kernels for 8-bit operands take only multiples of this, and int8's only more rows.
_STEP = 16
_FP8_TARGETS = {"fp8": ("gfx950", "gfx12"), "fnuz": ("gfx942",)}
_FIRST_SM_WITH_FP8 = 89


def matmul(node: Node, target: Target) -> Step:
    operands = {node.ports[port].dtype for port in "ab"}
    if operands <= FP8.keys():
        return _of_fp8(node, target)
    if operands == {"int8"}:
        return _of_int8(node, target)
    dtype, batches = working_type(node, *node.ports), node.ports["c"].dims[:-2]

    def compute(given: Tensors) -> Tensors:
        a, b = (_repeated(given[port].to(dtype), batches) for port in "ab")
        c = given.get("c")
        in_place = c is not None and c.dtype == dtype and c.is_contiguous()
        return {"c": torch.matmul(a, b, out=c if in_place else None)}

    truncates = is_nvidia(target) and dtype in NARROW and node.ports["a"].dims[-1] > _LONG_SUM
    return Step("matmul", compute, Numerics(truncated_sums=truncates))


def _of_int8(node: Node, target: Target) -> Step:
    a, c = node.ports["a"], node.ports["c"]
    if c.dtype not in ("int32", "float") or a.dims[-1] * 2**14 >= 2**31:
        raise Declined("an int8 Matmul whose sums int32 or its output may not hold")
    if not is_cpu(target) and (a.dims[-2] <= _STEP or a.dims[-1] % 8 or c.dims[-1] % 8):
        raise Declined("an int8 Matmul of up to 16 rows, or with k or n no multiple of 8")
    return Step("_int_mm", _matrix_by_matrix(node, torch._int_mm))


def _of_fp8(node: Node, target: Target) -> Step:
    if not is_cpu(target):
        _check_fp8_on_gpu(node, target)
    dtype = torch.float32 if node.ports["c"].dtype in FP8 else working_type(node, "c")
    if dtype == torch.float64:
        raise Declined("an fp8 Matmul in fp64")

    def product(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        one = torch.ones((), device=a.device)
        return torch._scaled_mm(a, b, one, one, out_dtype=dtype)

    numerics = Numerics(narrow_partial_sums=is_nvidia(target))
    return Step("_scaled_mm", _matrix_by_matrix(node, product), numerics)


def _check_fp8_on_gpu(node: Node, target: Target) -> None:
    a, b = node.ports["a"], node.ports["b"]
    families = {"fnuz" if tensor.dtype.endswith("fnuz") else "fp8" for tensor in (a, b)}
    if is_nvidia(target):
        has_kernel = families == {"fp8"} and int(target.arch[3:].rstrip("af")) >= _FIRST_SM_WITH_FP8
    else:
        has_kernel = all(target.arch.startswith(_FP8_TARGETS[family]) for family in families)
    if not has_kernel or a.dtype == b.dtype == "fp8_e5m2":
        raise Declined(f"no product of {a.dtype} and {b.dtype} on {target.arch}")
    if is_nvidia(target) and node.ports["c"].dtype != "bfloat16":
        raise Declined("an fp8 Matmul into other than bf16, since NVIDIA's sums are short of fp32")
    if b.dims[-2] % _STEP or b.dims[-1] % _STEP:
        raise Declined("an fp8 Matmul with k or n no multiple of 16")


def _matrix_by_matrix(node: Node, product: Callable[..., torch.Tensor]) -> Callable[..., Tensors]:
    """For a function that takes no batch, and wants both operands packed along their sums."""
    batches = node.ports["c"].dims[:-2]

    def packed(operand: torch.Tensor) -> torch.Tensor:
        shape = operand.shape[-2:]
        every = _repeated(operand.view(torch.int8), batches).expand(*batches, *shape)
        own = every.clone(memory_format=torch.contiguous_format)
        return own.view(prod(batches), *shape).view(operand.dtype)

    def compute(given: Tensors) -> Tensors:
        pairs = zip(packed(given["a"]), packed(given["b"].mT), strict=True)
        return {"c": torch.stack([product(a, b.T) for a, b in pairs])}

    return compute


def _repeated(operand: torch.Tensor, batches: tuple[int, ...]) -> torch.Tensor:
    """PyTorch stretches only a size of 1; hipDNN stretches any divisor, in blocks."""
    for axis, size in enumerate(batches):
        if operand.shape[axis] not in (1, size):
            operand = operand.repeat_interleave(size // operand.shape[axis], axis)
    return operand


STEPS = {"MatmulAttributes": matmul}
