"""Flash attention on packed tensors of one type. It declares no numerics."""

from collections.abc import Mapping
from math import prod

import numpy as np
import zoo_kit as kit

from hipclaim import Buffer, Device, Graph, Node, Plan, Target, Tensor

BLOCK = 64
LARGEST_HEAD = 128
NO_LIMIT = 2**40
DATA = {"q", "k", "v", "attn_mask", "o", "do", "dq", "dk", "dv"}
LENGTHS = ("seq_len_q", "seq_len_kv")
PORTS = {*DATA, "stats", *LENGTHS}


class Engine:
    name = "ZOO_FLASH"

    def check(self, graph: Graph, target: Target) -> None:
        node = kit.lone_node(graph, ["SdpaAttributes", "SdpaBackwardAttributes"])
        ports = node.ports
        kit.require(set(ports) <= PORTS and not node.attrs["alibi_mask"], "another feature")
        kit.require(all(map(kit.is_row_major, ports.values())), "other strides")
        kit.require(kit.has_one_type([ports[p] for p in ports if p in DATA]), "another type")
        kit.require(all(ports[p].dtype == "int32" for p in LENGTHS if p in ports), "wide lengths")
        q, k, v = (ports[port].dims for port in "qkv")
        kit.require(max(k[3], v[3]) <= LARGEST_HEAD, "a large head")
        kit.require("do" not in ports or k[1] == v[1], "unlike heads")
        mask = ports.get("attn_mask")
        kit.require(not mask or mask.dims == (q[2], k[2]), "another mask")

    def build(self, graph: Graph, device: Device) -> Plan:
        [node] = graph.nodes
        q, k = node.ports["q"], node.ports["k"]
        module = kit.compiled(device, __file__, q, q)
        scale = node.attrs["attn_scale_value"]

        def run(buffers: Mapping[int, Buffer], workspace: Buffer) -> None:
            def addresses(*ports: str) -> list[int]:
                return [buffers[node.ports[p].uid].address if p in node.ports else 0 for p in ports]

            def launch(name: str, rows_of: Tensor, outputs: list[int], *more: object) -> None:
                inputs = kit.indices(*addresses("q", "k", "v", "attn_mask", *LENGTHS))
                args = [_problem(node), inputs, np.float32(1 if scale is None else scale), *more]
                grid = (kit.blocks_for(prod(rows_of.dims[:3]), BLOCK),)
                module.kernel(name).launch(grid, (BLOCK,), [*args, *map(np.uint64, outputs)])

            if "do" in node.ports:
                saved = kit.indices(*addresses("o", "do", "stats"))
                launch("query_gradient", q, addresses("dq"), saved)
                launch("key_gradients", k, addresses("dk", "dv"), saved)
            else:
                launch("forward", q, addresses("o", "stats"))

        return Plan(run)


def _problem(node: Node) -> object:
    attrs = node.attrs
    q, k, v = (node.ports[port].dims for port in "qkv")
    left, right = (attrs[key] for key in ("left_bound", "right_bound"))
    is_causal = attrs["causal_mask"] or attrs["causal_mask_bottom_right"]
    return kit.indices(
        *(q[0], q[1], k[1], v[1], q[2], k[2], k[3], v[3]),
        NO_LIMIT if left in (None, -1) else left,
        (0 if is_causal else NO_LIMIT) if right in (None, -1) else right,
        attrs["causal_mask_bottom_right"] or attrs["diagonal_alignment"] == "BOTTOM_RIGHT",
    )
