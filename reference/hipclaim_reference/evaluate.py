"""A whole graph's references: node by node, each bound carried to the next."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values
from hipclaim.graph.graph import Graph
from hipclaim.graph.node import CUSTOM_TYPE, Node
from hipclaim.graph.ragged import with_offsets
from hipclaim.graph.tensor import strides_for
from hipclaim.ops.registry import HOW_TO_LOAD
from hipclaim.ops.user.op import UserOp
from hipclaim.ops.user.stock import StockOp
from hipclaim_reference.bounds.estimate import Estimate, Storing, Texture, exact, stored
from hipclaim_reference.bounds.ties import Ties
from hipclaim_reference.declared import nodes_as_declared, operand_on_cpu, operand_on_gpu
from hipclaim_reference.gpu.structures import ERROR_BYTES, VALUE_BYTES, Gpu, Result, View, format_of
from hipclaim_reference.ops.base import Problem, Reference, reference_for

SPREAD_SOURCE = Path(__file__).with_name("spread.hip")


def missing_reference(graph: Graph) -> str | None:
    """Why the references cannot compute this graph, if they cannot."""
    for node in graph.nodes:
        reference = reference_for(node.op)
        if reference is None and node.type == CUSTOM_TYPE:
            named = f'custom_op_id="{node.attrs["custom_op_id"]}"'
            how = f"give an op the parameter {named}, and name its file with --ops FILE"
            return f"no formula for this CustomOp: {how}"
        if reference is None:
            return f"no reference for {node.type}" + ("" if node.op else f"; {HOW_TO_LOAD}")
        if not reference.takes_ragged and any(tensor.ragged for tensor in node.ports.values()):
            return f"no reference for {node.type} with ragged tensors"
        if lacking := reference.lacks(node):
            return f"no reference for {node.type} with {lacking}"
    return None


def missing_kernels(graph: Graph, kind: str = "host") -> str | None:
    """Why the GPU reference alone cannot compute a graph with no `missing_reference`."""
    for node in graph.nodes:
        if not reference_of(node).has_kernels:
            return f"no GPU reference for {node.type}"
        if lacking := reference_of(node).lacks_kernels(node):
            return f"no GPU reference for {node.type} with {lacking}"
        if lacking := reference_of(node).lacks_device(kind):
            return lacking
    return None


def reference_of(node: Node) -> Reference:
    """For a graph with no `missing_reference`."""
    reference = reference_for(node.op)
    if reference is None:
        raise LookupError(f"no reference for {node.type}")
    return reference


def on_cpu(
    graph: Graph,
    inputs: Mapping[int, Values],
    textures: Mapping[int, Texture],
    numerics: Numerics,
    ties: dict[int, Ties] | None = None,
) -> dict[int, Estimate]:
    """Each output's values and bounds, by uid. What has several right values goes into `ties`."""
    known = {uid: exact(values) for uid, values in inputs.items()}
    with np.errstate(all="ignore"):
        for reference, problem in _problems(graph, textures, numerics, ties):
            node = problem.node
            operands = {
                p: operand_on_cpu(node, t, known[t.uid], numerics) for p, t in node.inputs.items()
            }
            # An output that is known already is the plan's own choice, such as a dropout mask.
            given = inputs.keys() - {tensor.uid for tensor in graph.inputs}
            chosen = {p: known[t.uid] for p, t in node.outputs.items() if t.uid in given}
            results = reference.on_cpu(problem, chosen | operands)
            for port, tensor in node.outputs.items():
                value, error = results[port]
                if spreads := _spreads(reference, numerics):
                    largest = error.max(initial=0, where=np.isfinite(value + error))
                    error = np.maximum(error, largest)
                storing = _storing(graph, node, port, numerics, spreads)
                known[tensor.uid] = stored(Estimate(value, error), tensor, storing)
    return {tensor.uid: known[tensor.uid] for tensor in graph.outputs}


def on_gpu(
    graph: Graph,
    inputs: Mapping[int, View],
    textures: Mapping[int, Texture],
    numerics: Numerics,
    gpu: Gpu,
    ties: dict[int, Ties] | None = None,
) -> dict[int, View]:
    """The same on the device: packed fp64 tensors whose errors are the bounds."""
    known, chosen = dict(inputs), inputs.keys() - {tensor.uid for tensor in graph.inputs}
    for reference, problem in _problems(graph, textures, numerics, ties):
        node, spreads = problem.node, _spreads(reference, numerics)
        # First, since an output may be an input too.
        operands = {
            p: operand_on_gpu(node, t, known[t.uid], numerics, gpu) for p, t in node.inputs.items()
        }
        # An output that is known already is the plan's own choice, as in `on_cpu`.
        operands |= {p: inputs[t.uid] for p, t in node.outputs.items() if t.uid in chosen}
        results = {}
        for port, tensor in node.outputs.items():
            value = gpu.scratch(VALUE_BYTES * tensor.size)
            bound = gpu.scratch(ERROR_BYTES * tensor.size)
            largest_error = gpu.scratch(ERROR_BYTES) if spreads else 0
            roundoff, to_even, is_only, _ = _storing(graph, node, port, numerics, spreads)
            kept_as = format_of(tensor.dtype), tensor.size, tensor.virtual, to_even, is_only
            results[port] = Result(value, bound, largest_error, *kept_as)
            results[port].format.roundoff = roundoff
            strides = strides_for(tensor.dims)
            known[tensor.uid] = View.of(value, "double", tensor.dims, strides, bound)
            if spreads:
                gpu.launch(SPREAD_SOURCE, "clear_largest_error", 1, results[port])
        reference.on_gpu(problem, operands, results, gpu)
        for result in results.values() if spreads else ():
            gpu.launch(SPREAD_SOURCE, "spread_largest_error", result.size, result)
    return {tensor.uid: known[tensor.uid] for tensor in graph.outputs}


def _spreads(reference: Reference, numerics: Numerics) -> bool:
    return numerics.transform and reference.may_be_transformed


def _storing(graph: Graph, node: Node, port: str, numerics: Numerics, spreads: bool) -> Storing:
    tensor, op = node.ports[port], node.op
    others = (n for n in graph.nodes if all(t.uid != tensor.uid for t in n.outputs.values()))
    is_read = any(t.uid == tensor.uid for other in others for t in other.inputs.values())
    is_derived = isinstance(op, UserOp) and port not in op.bounds
    storing = Storing.of(tensor, numerics, is_final=not (is_read or spreads))
    is_only = is_derived and not tensor.virtual
    # Much of a small float's range is subnormal, and upstream's own ops keep it.
    keeps_subnormals = is_only and isinstance(op, StockOp) and tensor.type.is_small_float
    return storing._replace(is_only=is_only, keeps_subnormals=keeps_subnormals)


def _scaled_sums(graph: Graph) -> set[int]:
    """A fused kernel may scale their terms instead, and then whole numbers are whole no more."""
    scaled: set[int] = set()
    sums: set[int] = set()
    for node in reversed(graph.nodes):
        reference = reference_of(node)
        written = scaled & {tensor.uid for tensor in node.outputs.values()}
        if not reference.is_elementwise:
            sums |= written
        if reference.scales(node) or (written and reference.is_elementwise):
            scaled |= {t.uid for t in node.inputs.values() if t.virtual and t.type.is_float}
    return sums


def _problems(
    graph: Graph, textures: Mapping[int, Texture], numerics: Numerics, ties: dict[int, Ties] | None
) -> Iterator[tuple[Reference, Problem]]:
    nodes = [with_offsets(node, graph.tensors) for node in nodes_as_declared(graph, numerics)]
    known = dict(textures)
    sink = {} if ties is None else ties
    scaled = _scaled_sums(graph) if len(nodes) > 1 else set()
    for node in nodes:
        own = {port: known[tensor.uid] for port, tensor in node.inputs.items()}
        if scaled and any(tensor.uid in scaled for tensor in node.outputs.values()):
            own = {port: replace(texture, step=0.0) for port, texture in own.items()}
        reference, problem = reference_of(node), Problem(node, own, numerics, sink)
        yield reference, problem
        if node is nodes[-1]:
            return  # No node reads its outputs.
        large = [own[port] for port, tensor in node.inputs.items() if tensor.size > 1]
        for tensor in node.outputs.values():
            terms = max(1, node.op.work(node) // tensor.size) if node.op else 1
            special = any(texture.special for texture in own.values())
            usual = replace(Texture.mixed(large), terms=terms, special=special)
            known[tensor.uid] = reference.texture(problem, usual)
