"""CausalConv1d and Gdn from a given state to a final one, on row-major tensors."""

import ctypes
from collections.abc import Mapping

import zoo_kit as kit

from hipclaim import Buffer, Device, Graph, Plan, Target

BLOCK = 64
MOST_KEYS = 16
PORTS = {
    "CausalConv1dAttributes": ("x", "weight", "cu_seqlens", "initial_state", "y", "final_state"),
    "GdnAttributes": (*"qkvg", "beta", "cu_seqlens", "initial_state", "o", "final_state"),
}


class Engine:
    name = "ZOO_STATES"

    def check(self, graph: Graph, target: Target) -> None:
        node = kit.lone_node(graph, PORTS)
        ports, attrs = dict(node.ports), node.attrs
        kit.require(set(ports) == set(PORTS[node.type]), "other ports")
        kit.require(all(map(kit.is_row_major, ports.values())), "another layout")
        kit.require(ports.pop("cu_seqlens").dtype == "int32", "wide offsets")
        if node.type == "GdnAttributes":
            wide = [ports.pop(port) for port in ("g", "beta", "initial_state", "final_state")]
            kit.require(kit.has_one_type(wide, ["float"]), "narrow states or gates")
            is_plain = not (attrs["use_qk_l2norm"] or attrs["use_beta_sigmoid"])
            kit.require(is_plain and attrs["gate_domain"] == "linear", "other gates")
            kit.require(attrs["scale"] is not None, "no scale")
            kit.require(ports["q"].dims[1] == ports["v"].dims[1], "shared heads")
            kit.require(ports["q"].dims[2] <= MOST_KEYS, "long keys")
        kit.require(kit.has_one_type(ports.values()), "another type")

    def build(self, graph: Graph, device: Device) -> Plan:
        [node] = graph.nodes
        tensors = [node.ports[port] for port in PORTS[node.type]]
        sequences, *state = node.ports["final_state"].dims
        if node.type == "GdnAttributes":
            name, threads, last = (
                "recur",
                state[0] * state[1],
                [ctypes.c_float(node.attrs["scale"])],
            )
            sizes = kit.indices(threads, *state, sequences)
        else:
            name, threads, last = "convolve", sequences * state[0], []
            sizes = kit.indices(threads, *tensors[1].dims, node.attrs["activation"] == "silu")
        kernel = kit.compiled(device, __file__, tensors[0], tensors[0]).kernel(name)

        def run(buffers: Mapping[int, Buffer], workspace: Buffer) -> None:
            arguments = [sizes, *(buffers[t.uid] for t in tensors), *last]
            kernel.launch((kit.blocks_for(threads, BLOCK),), (BLOCK,), arguments)

        return Plan(run)
