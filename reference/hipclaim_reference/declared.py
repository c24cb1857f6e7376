"""What a plan's declarations change about the tensors of a node that sums."""

from pathlib import Path

import msgspec
import numpy as np

from hipclaim.engine.plan import Numerics
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.graph.graph import Graph
from hipclaim.graph.node import Node
from hipclaim.graph.tensor import Tensor, strides_for
from hipclaim.util.schema import FrozenMap
from hipclaim_reference.bounds.estimate import Estimate
from hipclaim_reference.gpu.structures import ERROR_BYTES, VALUE_BYTES, Gpu, View
from hipclaim_reference.ops.base import reference_for

SOURCE = Path(__file__).with_suffix(".hip")
_HALF = DATA_TYPES["half"]
# Below fp16's normal numbers, rounding is off by up to this, however small the value.
_SUBNORMAL_ERROR = _HALF.smallest_normal * _HALF.roundoff


def nodes_as_declared(graph: Graph, numerics: Numerics) -> tuple[Node, ...]:
    """A fused kernel keeps narrow partial sums in the type of the graph's output, so a virtual
    sum counts as having that type."""
    narrow = [t.type for t in graph.outputs if t.type.is_float and t.type.bits == 16]
    if not (numerics.narrow_partial_sums and narrow):
        return graph.nodes
    dtype = min(narrow, key=lambda of: of.precision)
    narrowed = {
        tensor.uid: msgspec.structs.replace(tensor, dtype=dtype.name)
        for node in filter(_sums, graph.nodes)
        for tensor in node.outputs.values()
        if tensor.virtual and tensor.type.is_float and tensor.type.bits > dtype.bits
    }
    return tuple(
        msgspec.structs.replace(
            node, ports=FrozenMap((port, narrowed.get(t.uid, t)) for port, t in node.ports.items())
        )
        for node in graph.nodes
    )


def operand_on_cpu(node: Node, tensor: Tensor, known: Estimate, numerics: Numerics) -> Estimate:
    """The ops allow for a rounded operand's relative error. This adds that of its underflow."""
    if not _may_underflow(node, tensor, numerics):
        return known
    size = np.abs(known.value)
    lost = np.where(size < _HALF.smallest_normal, np.minimum(size, _SUBNORMAL_ERROR), 0.0)
    return Estimate(known.value, known.error + lost)


def operand_on_gpu(node: Node, tensor: Tensor, known: View, numerics: Numerics, gpu: Gpu) -> View:
    if not _may_underflow(node, tensor, numerics):
        return known
    values, errors = gpu.scratch(VALUE_BYTES * tensor.size), gpu.scratch(ERROR_BYTES * tensor.size)
    limits = np.float64(_HALF.smallest_normal), np.float64(_SUBNORMAL_ERROR)
    arrays = np.uint64(values), np.uint64(errors)
    gpu.launch(SOURCE, "allow_underflow", tensor.size, known.merged(), *limits, *arrays)
    return View.of(values, "double", tensor.dims, strides_for(tensor.dims), errors)


def _sums(node: Node) -> bool:
    reference = reference_for(node.op)
    return reference is not None and not reference.is_elementwise


def _may_underflow(node: Node, tensor: Tensor, numerics: Numerics) -> bool:
    goes_lower = tensor.type.is_float and tensor.type.smallest_normal < _HALF.smallest_normal
    return numerics.rounded_operands == "half" and goes_lower and _sums(node)
