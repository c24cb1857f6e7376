"""Ragged tensors: each batch starts where another tensor, its offsets, says."""

from collections.abc import Iterable, Mapping

from msgspec import structs

from hipclaim.graph.node import Node
from hipclaim.graph.tensor import Tensor, strides_for
from hipclaim.util.errors import FieldError
from hipclaim.util.schema import FrozenMap

ROWS = 2  # The axis, in attention's dims [B, H, S, D].
OFFSETS_SUFFIX = "_offsets"


def sequence_axis(tensors: Iterable[Tensor]) -> int:
    """1 for the dims [B, S, H, D] of upstream's first ragged bundles. Only their strides tell."""
    matrices = [t for t in tensors if t.ragged and len(t.dims) == 4 and t.dims[3] > 1]
    is_older = any(t.dims[1] > 1 and t.strides[1] > t.strides[2] for t in matrices) and all(
        t.strides == strides_for(t.dims) and t.ragged_multiplier in (1, t.strides[1])
        for t in matrices
    )
    return 1 if is_older else ROWS


def with_offsets(node: Node, tensors: Mapping[int, Tensor]) -> Node:
    """With one more input for each ragged port, such as `q_offsets`."""
    offsets = {
        port + OFFSETS_SUFFIX: tensors[tensor.ragged_offsets]
        for port, tensor in node.ports.items()
        if tensor.ragged_offsets is not None
    }
    return structs.replace(node, ports=FrozenMap({**node.ports, **offsets})) if offsets else node


def check_ragged(tensor: Tensor, tensors: Mapping[int, Tensor], inputs: Iterable[Tensor]) -> None:
    uid, count = tensor.ragged_offsets, tensor.dims[0] + 1
    if uid is None:
        return
    offsets = tensors.get(uid)
    if len(tensor.dims) <= ROWS:
        cause = f"a ragged tensor needs batches, heads and rows, not {list(tensor.dims)}"
    elif tensor.ragged_multiplier < 1:
        cause = f"ragged_offset_multiplier: must be positive, not {tensor.ragged_multiplier}"
    elif offsets is None:
        cause = f"ragged_offset_tensor_uid: no tensor has the uid {uid}"
    elif offsets.dtype not in ("int32", "int64") or offsets.ragged or offsets not in inputs:
        cause = f"its offsets, {offsets.label}, are no dense input of int32 or int64"
    elif offsets.size != count:
        cause = f"its offsets, {offsets.label}, have {offsets.size} elements, but need {count}"
    else:
        return
    raise FieldError(f"tensor {tensor.uid}", cause)
