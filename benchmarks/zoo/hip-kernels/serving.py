"""Attention with pages, ragged batches, sinks, fp8 descales or a dropout mask."""

from collections.abc import Mapping
from math import prod

import numpy as np
import zoo_kit as kit

from hipclaim import Buffer, Device, Graph, Node, Plan, Target

BLOCK = 64
LARGEST_HEAD = 64
NO_LIMIT = 2**40
LENGTHS = ("seq_len_q", "seq_len_kv")
DESCALES = ("descale_q", "descale_k", "descale_v")
FLOATS = ("sink_token", *DESCALES, "dropout_mask", "dropout_scale")
TABLES = ("page_table_k", "page_table_v")
GRADIENTS = ("dq", "dk", "dv")
MATRICES = ("q", "k", "v", "o", "do", *GRADIENTS, "stats")
FEATURES = {*FLOATS, *TABLES, "dropout_scale_inv"}


class Engine:
    name = "ZOO_SERVING"

    def check(self, graph: Graph, target: Target) -> None:
        node = kit.lone_node(graph, ["SdpaAttributes", "SdpaBackwardAttributes"])
        ports = node.ports
        q, k, v, o = (ports[port] for port in "qkvo")
        ragged = [tensor for tensor in ports.values() if tensor.ragged]
        kit.require(set(ports) <= {*MATRICES, *LENGTHS, *FEATURES}, "another feature")
        kit.require(ragged or FEATURES & set(ports), "plain attention")
        kit.require(not node.attrs["alibi_mask"], "ALiBi")
        kit.require(not ragged or "do" not in ports, "ragged gradients")
        kit.require(all(t.ragged_multiplier == t.strides[2] for t in ragged), "other offsets")
        kit.require(all(t.packed and t.strides[-1] == 1 for t in ports.values()), "other strides")
        kit.require(kit.has_one_type([q, k, v], (*kit.FLOATS, "fp8_e4m3")), "another type")
        kit.require(o.dtype in kit.FLOATS and k.dims[:3] == v.dims[:3], "another o or v")
        kit.require(max(k.dims[3], v.dims[3]) <= LARGEST_HEAD, "a large head")
        per_head = (q.dims[0], k.dims[1], 1, 1)
        kit.require(all(ports[p].dims == per_head for p in DESCALES if p in ports), "one descale")

    def build(self, graph: Graph, device: Device) -> Plan:
        [node] = graph.nodes
        ports = node.ports
        module = kit.compiled(device, __file__, ports["q"], ports["o"])
        scale = np.float32(node.attrs["attn_scale_value"] or 1)

        def run(buffers: Mapping[int, Buffer], workspace: Buffer) -> None:
            def addresses(*names: str) -> list[int]:
                return [buffers[ports[p].uid].address if p in ports else 0 for p in names]

            def rows(port: str) -> list[int]:
                tensor, table = ports.get(port, ports["q"]), ports.get(f"page_table_{port}")
                offsets = tensor.ragged_offsets
                return [
                    *addresses(port),
                    0 if offsets is None else buffers[offsets].address,
                    *addresses(f"page_table_{port}"),
                    table.dims[2] if table else 0,
                    *kit.layout(tensor),
                ]

            def launch(name: str, port: str, before: list[object], after: list[object]) -> None:
                read = (number for each in ("q", "k", "v", "stats") for number in rows(each))
                problem = kit.indices(*read, *addresses(*LENGTHS, *FLOATS), *_keys_and_band(node))
                grid = (kit.blocks_for(prod(ports[port].dims[:3]), BLOCK),)
                args = [problem, scale, *before, kit.indices(*rows(port)), *after]
                module.kernel(name).launch(grid, (BLOCK,), args)

            if "do" not in ports:
                launch("forward", "o", [], [])
                return
            saved = kit.indices(*rows("o"), *rows("do"), *addresses("dropout_scale_inv"))
            for which, port in enumerate(GRADIENTS):
                launch("backward", port, [saved], [np.int32(which)])

        return Plan(run)


def _keys_and_band(node: Node) -> tuple[int, int, int, bool]:
    attrs = node.attrs
    is_causal = attrs["causal_mask"] or attrs["causal_mask_bottom_right"]
    return (
        attrs.get("max_seq_len_kv") or node.ports["k"].dims[2],
        attrs["left_bound"] or NO_LIMIT,
        0 if is_causal else NO_LIMIT,
        attrs["causal_mask_bottom_right"],
    )
