"""The small ops of a language model, on row-major tensors of one floating type."""

from collections.abc import Mapping
from math import prod

import zoo_kit as kit

from hipclaim import Buffer, Device, Graph, Node, Plan, Target

BLOCK = 64
PORTS = {
    "RopeAttributes": ("x", "freqs", "y"),
    "SoftmaxAttributes": ("p", "s"),
    "TopkAttributes": ("x", "indices"),
    "GatherAttributes": ("x", "indices", "y"),
    "PagedCacheStoreAttributes": ("x", "slot_mapping", "container"),
    "MoeRoutingAttributes": ("topk_ids", "first_token_offset", "token_index", "token_ks"),
}


class Engine:
    name = "ZOO_TOKENS"

    def check(self, graph: Graph, target: Target) -> None:
        node = kit.lone_node(graph, PORTS)
        kit.require(set(node.ports) == set(PORTS[node.type]), "an optional port")
        kit.require(all(map(kit.is_row_major, node.ports.values())), "another layout")
        others = {port: tensor for port, tensor in node.ports.items() if port != "freqs"}
        floats = [tensor for tensor in others.values() if tensor.type.is_float]
        whole = [tensor for tensor in others.values() if not tensor.type.is_float]
        kit.require(kit.has_one_type(floats) and kit.has_one_type(whole, ["int32"]), "another type")
        _launch(node)

    def build(self, graph: Graph, device: Device) -> Plan:
        [node] = graph.nodes
        name, threads, sizes = _launch(node)
        tensors = [node.ports[port] for port in PORTS[node.type]]
        kernel = kit.compiled(device, __file__, tensors[0], tensors[0]).kernel(name)

        def run(buffers: Mapping[int, Buffer], workspace: Buffer) -> None:
            arguments = [kit.indices(threads, *sizes), *(buffers[t.uid] for t in tensors)]
            kernel.launch((kit.blocks_for(threads, BLOCK),), (BLOCK,), arguments)

        return Plan(run)


def _launch(node: Node) -> tuple[str, int, tuple[int, ...]]:
    """The kernel, its threads, and the rest of its struct of sizes."""
    first, second, *others = (node.ports[port] for port in PORTS[node.type])
    attrs, columns = node.attrs, first.dims[-1]
    rows = first.size // columns
    if node.type == "SoftmaxAttributes":
        return "softmax", rows, (columns,)
    if node.type == "TopkAttributes":
        kit.require(attrs["k"] == 1 and attrs["largest"], "no argmax")
        return "argmax", rows, (columns,)
    if node.type == "MoeRoutingAttributes":
        return "route", 1, (first.size, columns, attrs["num_experts"])
    if node.type == "GatherAttributes":
        kit.require(attrs["axis"] == 0, "an inner axis")
        return "embed", others[0].size, (first.dims[0], prod(first.dims[1:]))
    if node.type == "PagedCacheStoreAttributes":
        kit.require(len(first.dims) == 3, "batches")
        return "store", first.size, others[0].dims[1:]
    kit.require(second.dtype == "float" and attrs["output_scale"] == 1, "a scale")
    kit.require(second.dims[1:-1] == (1,) * (len(first.dims) - 2), "angles along an inner axis")
    kit.require(second.dims[0] == first.dims[0] and attrs["rope_offset_ext"] is None, "an offset")
    return "rope", first.size, (columns, second.dims[-1], rows // first.dims[0])
