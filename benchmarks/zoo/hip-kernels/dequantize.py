"""Packed 8-bit floats, with an fp8_e8m0 scale for each block along the last dim."""

from collections.abc import Mapping

import zoo_kit as kit

from hipclaim import Buffer, Device, Graph, Plan, Target

BLOCK = 256
# The fields of the kernel's Format.
FORMATS = {
    "fp8_e4m3": (3, 7, False, False),
    "fp8_e5m2": (2, 15, True, False),
    "fp8_e4m3_fnuz": (3, 8, False, True),
    "fp8_e5m2_fnuz": (2, 16, False, True),
}


class Engine:
    name = "ZOO_DEQUANTIZE"

    def check(self, graph: Graph, target: Target) -> None:
        node = kit.lone_node(graph, ["BlockScaleDequantizeAttributes"])
        x, scale, y = (node.ports[port] for port in ("x", "scale", "y"))
        kit.require(x.dtype in FORMATS and y.dtype in kit.FLOATS, "another type")
        kit.require(scale.dtype == "fp8_e8m0" and not node.attrs["is_negative_scale"], "a scale")
        kit.require(len(node.attrs["block_size"] or ()) == 1, "other blocks")
        kit.require(all(map(kit.is_row_major, (x, scale, y))), "other strides")

    def build(self, graph: Graph, device: Device) -> Plan:
        [node] = graph.nodes
        x, scale, y = (node.ports[port] for port in ("x", "scale", "y"))
        kernel = kit.compiled(device, __file__, scale, y).kernel("dequantize")
        rows = kit.indices(x.size, x.dims[-1], *node.attrs["block_size"], scale.dims[-1])

        def run(buffers: Mapping[int, Buffer], workspace: Buffer) -> None:
            args = [kit.indices(*FORMATS[x.dtype]), rows, *(buffers[t.uid] for t in (x, scale, y))]
            kernel.launch((kit.blocks_for(x.size, BLOCK),), (BLOCK,), args)

        return Plan(run)
