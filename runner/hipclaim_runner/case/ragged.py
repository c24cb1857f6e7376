"""Ragged tensors. A plan gets them packed, and the judges work on a dense copy."""

from collections.abc import Mapping
from math import prod
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from hipclaim.graph.arrays import Values, read_golden
from hipclaim.graph.graph import Graph
from hipclaim.graph.ragged import OFFSETS_SUFFIX, sequence_axis, with_offsets
from hipclaim.graph.tensor import Tensor
from hipclaim.ops.attention import Attention
from hipclaim.ops.user.calls import OpError
from hipclaim_reference.gpu.structures import View
from hipclaim_reference.ragged import SIDES, Packing, lengths_of
from hipclaim_runner.case.kernels.generator import InputSource
from hipclaim_runner.case.prepared_device import PreparedDevice

SOURCE = Path(__file__).with_name("kernels") / "ragged.hip"
# As `Move` in ragged.hip.
Move = Literal["pack", "unpack", "erase"]


def packing_of(tensor: Tensor, graph: Graph, sources: Mapping[int, InputSource]) -> Packing:
    assert tensor.ragged_offsets is not None
    if tensor.type.bits < 8:
        raise OpError(tensor.label, f"a ragged tensor of {tensor.dtype} has no packing")
    axis, lengths = sequence_axis(graph.tensors.values()), None
    for plain in (node for node in graph.nodes if isinstance(node.op, Attention)):
        node = with_offsets(plain, graph.tensors)
        values = {
            port: sources[each.uid].values()
            for port, each in node.ports.items()
            if (port in SIDES or port.endswith(OFFSETS_SUFFIX)) and each.uid in sources
        }
        for side, found in lengths_of(node, values, axis).items():
            if any(node.ports.get(port) == tensor for port in SIDES[side]):
                lengths = found
    return Packing.of(tensor, axis, sources[tensor.ragged_offsets].values(), lengths)


def without_overlaps(graph: Graph, sources: Mapping[int, InputSource]) -> dict[int, InputSource]:
    """New values for the ragged inputs in which elements share an address."""
    found = {}
    for tensor in (tensor for tensor in graph.stored if tensor.ragged):
        if not (packing := packing_of(tensor, graph, sources)).overlaps:
            continue
        if tensor in graph.outputs:
            raise OpError(tensor.label, "by its offsets and lengths, its elements overlap")
        values = packing.agreed(sources[tensor.uid].values()).ravel()
        found[tensor.uid] = InputSource(tensor, values, listed_whole=True)
    return found


def read_stored(
    path: Path, tensor: Tensor, graph: Graph, sources: Mapping[int, InputSource]
) -> Values:
    """Any tensor's file. `sources` hold the offsets and the lengths."""
    if tensor.ragged:
        return packing_of(tensor, graph, sources).read(path)
    return read_golden(path, tensor)


def move_rows(
    prepared: PreparedDevice, move: Move, packing: Packing, packed: int, dense: int, poison: int
) -> None:
    """Between the buffers at these addresses, or over the packed one with the poison."""
    tensor, axis = packing.tensor, packing.axis
    view = View.of(packed, tensor.dtype, tensor.dims, (0, *tensor.strides[1:]))
    table = prepared.upload(np.stack([packing.starts, packing.lengths], axis=1))
    sizes = map(np.int64, (tensor.dims[axis], prod(tensor.dims[axis + 1 :])))
    how = np.int32(get_args(Move).index(move)), np.int32(poison)
    addresses = np.uint64(dense), np.uint64(table)
    prepared.launch(SOURCE, "move_rows", tensor.size, view, *addresses, *sizes, *how)
