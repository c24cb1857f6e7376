"""PyTorch's types for hipDNN's, and the one in which a node is computed."""

from functools import reduce

import torch

from hipclaim import Declined, Node, Tensor
from hipclaim_engines.node_by_node import is_scalar

FLOATS = {
    "double": torch.float64,
    "float": torch.float32,
    "half": torch.float16,
    "bfloat16": torch.bfloat16,
}
NARROW = (torch.float16, torch.bfloat16)
FP8 = {
    "fp8_e4m3": torch.float8_e4m3fn,
    "fp8_e5m2": torch.float8_e5m2,
    "fp8_e4m3_fnuz": torch.float8_e4m3fnuz,
    "fp8_e5m2_fnuz": torch.float8_e5m2fnuz,
}
_ALL = {
    **FLOATS,
    **FP8,
    "fp8_e8m0": torch.float8_e8m0fnu,
    "int8": torch.int8,
    "uint8": torch.uint8,
    "int16": torch.int16,
    "uint16": torch.uint16,
    "int32": torch.int32,
    "uint32": torch.uint32,
    "int64": torch.int64,
    "boolean": torch.bool,
}


def held_as(tensor: Tensor) -> torch.dtype:
    if tensor.dtype not in _ALL:
        raise Declined(f"{tensor.dtype}, which PyTorch cannot compute with")
    # A graph gives a 16-bit scalar as a plain number, which is not rounded.
    return at_least_fp32(_ALL[tensor.dtype]) if is_scalar(tensor) else _ALL[tensor.dtype]


def at_least_fp32(dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if dtype in NARROW else dtype


def working_type(node: Node, *ports: str) -> torch.dtype:
    """What PyTorch promotes these ports to. Outputs count, so none is less exact than declared."""
    tensors = [node.ports[port] for port in ports if port in node.ports]
    for tensor in tensors:
        if tensor.dtype not in FLOATS:
            raise Declined(f"{node.type.removesuffix('Attributes')} in {tensor.dtype}")
    if node.attrs["compute_data_type"] == "double":
        return torch.float64
    return reduce(torch.promote_types, map(held_as, tensors)) if tensors else torch.float32
