"""The inputs of the `edges` fill: what each op's definition singles out, and special codes."""

from collections import Counter

import numpy as np

from hipclaim.engine.plan import Numerics
from hipclaim.graph.arrays import Values, every_code
from hipclaim.graph.graph import Graph
from hipclaim.graph.node import Node
from hipclaim.graph.tensor import Tensor
from hipclaim_reference.declared import nodes_as_declared
from hipclaim_reference.evaluate import reference_of
from hipclaim_reference.fills import PERIOD, Recipe


def edges_of(graph: Graph, numerics: Numerics, seed: int) -> dict[int, Recipe | Values]:
    """By uid. Empty if the other fills leave nothing to try."""
    nodes = nodes_as_declared(graph, numerics)
    found: dict[int, Recipe | Values] = {}
    for node in nodes:
        reference = reference_of(node)
        if len(nodes) == 1 or normalises_inputs(node, graph):
            by_port = reference.edges(node, numerics, seed)
        else:
            by_port = reference.fused_edges(node, numerics)
        # A tensor that is both operands must suit the second, which is the divisor.
        found |= {node.ports[port].uid: content for port, content in sorted(by_port.items())}
    free = {tensor.uid for tensor in graph.inputs if tensor.value is None}
    found |= _special_codes(graph, numerics, found, seed)
    return {uid: content for uid, content in found.items() if uid in free}


def normalises_inputs(node: Node, graph: Graph) -> bool:
    """Whether it is a norm of tensors that no other node reads or writes."""
    users = Counter(tensor.uid for each in graph.nodes for tensor in each.ports.values())
    is_alone = all(users[tensor.uid] == 1 for tensor in node.inputs.values())
    return is_alone and reference_of(node).normalises(node)


def _special_codes(
    graph: Graph, numerics: Numerics, found: dict[int, Recipe | Values], seed: int
) -> dict[int, Values]:
    """NaN and the infinities of 8-bit inputs, which kernels decode by hand."""
    ports = [(node, reference_of(node).special_ports(node)) for node in graph.nodes]
    is_defined = all(names for _, names in ports) and not numerics.transform
    if not (is_defined and all(t.type.has_infinity and t.type.bits > 8 for t in graph.outputs)):
        return {}
    tensors = [node.ports[name] for node, names in ports for name in names]
    has_sums = not all(reference_of(node).is_elementwise for node in graph.nodes)
    planted: dict[int, Values] = {}
    for tensor in (t for t in tensors if t.type.is_small_float and t.nested):
        random, codes = np.random.default_rng([seed, len(planted)]), every_code(tensor.dtype)
        special = [random.permutation(codes[test(codes)]) for test in (np.isinf, np.isnan)]
        # In a sum, one would hide another.
        chosen = np.concatenate(special)[: 1 if has_sums else tensor.size]
        if chosen.size:
            values = _listed(tensor, found.get(tensor.uid), random)
            # Tensors take turns at either end, so that their special values do not meet.
            (values[::-1] if len(planted) % 2 else values)[: chosen.size] = chosen
            planted[tensor.uid] = values
    return planted


def _listed(tensor: Tensor, content: Recipe | Values | None, random: np.random.Generator) -> Values:
    size = min(tensor.size, PERIOD)
    if isinstance(content, np.ndarray):
        return np.resize(content, size)
    return random.choice([1.0, 2.0] if tensor.type.lowest > 0 else [-2.0, -1.0, 1.0, 2.0], size)
