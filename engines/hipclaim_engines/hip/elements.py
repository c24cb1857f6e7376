"""The element types that kernels read, sum and write. The other side is include/elements.hpp."""

from collections.abc import Sequence

from hipclaim import Declined, Node, Tensor

FLOATS = frozenset({"float", "half", "bfloat16"})
INT32_MAX = 2**31 - 1
FLOAT_BYTES = 4
SUM_BYTES = 4  # Of either `sum_type`.
LARGEST_INT8 = 128  # In magnitude.

# In the order of `enum ElementType`.
HIP_TYPES = {
    "float": "float",
    "half": "__half",
    "bfloat16": "hip_bfloat16",
    "int8": "signed char",
    "int32": "int",
    "boolean": "signed char",
}


def type_code(tensor: Tensor) -> int:
    return [*HIP_TYPES, "int64"].index(tensor.dtype)  # The last is for indices alone.


def sum_type(operand: Tensor) -> str:
    """The HIP type in which this tensor's elements, or their products, are added up."""
    return "float" if operand.type.is_float else "int"


def check_int8_sum(operand: Tensor, terms: int, largest_term: int) -> None:
    if operand.dtype == "int8" and terms * largest_term > INT32_MAX:
        raise Declined("an int8 sum so long that it could overflow int32")


def check_floats(node: Node, but: Sequence[str] = ()) -> None:
    """Take any mix of fp32, fp16 and bf16, on every port but those named."""
    for port, tensor in node.ports.items():
        if port not in but and tensor.dtype not in FLOATS:
            raise Declined(f"no kernel for {tensor.dtype} tensors")
    if node.attrs["compute_data_type"] != "float":
        raise Declined(f"compute type {node.attrs['compute_data_type']}")


def check_indices(node: Node, ports: Sequence[str]) -> None:
    """Take int32 and int64, on those of these ports that the node has."""
    for port, tensor in node.ports.items():
        if port in ports and tensor.dtype not in ("int32", "int64"):
            raise Declined(f"no kernel for {tensor.dtype} indices")
        if port in ports and (tensor.value is not None or tensor.runtime_scalar):
            raise Declined("an index that is passed by value")


def check_types(
    node: Node, inputs: Sequence[Tensor], output: Tensor, int8_outputs: tuple[str, ...]
) -> None:
    """Take any mix of fp32, fp16 and bf16; or int8 inputs, with one of `int8_outputs`."""
    for tensor in (*inputs, output):
        if tensor.dtype not in HIP_TYPES:
            raise Declined(f"no kernel for {tensor.dtype} tensors")
    read = {tensor.dtype for tensor in inputs}
    integer = read == {"int8"}
    if not integer and not read <= FLOATS:
        raise Declined("inputs that are neither all floating-point nor all int8")
    kind = "int8" if integer else "floating-point"
    if output.dtype not in (int8_outputs if integer else FLOATS):
        raise Declined(f"{output.dtype} output from {kind} inputs")
    compute = node.attrs["compute_data_type"]
    if compute != "float" and not (integer and compute == "int32"):
        raise Declined(f"compute type {compute} for {kind} inputs")
