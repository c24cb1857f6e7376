"""Three reductions, over the last dims of a packed tensor."""

from collections.abc import Mapping
from math import prod

import numpy as np
import zoo_kit as kit

from hipclaim import Buffer, Device, Graph, Plan, Target

BLOCK = 64
MODES = ("add", "norm2", "amax")


class Engine:
    name = "ZOO_ROWS"

    def check(self, graph: Graph, target: Target) -> None:
        node = kit.lone_node(graph, ["ReductionAttributes"])
        x, y = node.ports["in"], node.ports["out"]
        kit.require(node.attrs["mode"] in MODES and not graph.contradiction(), "another mode")
        kit.require(x.dtype in kit.FLOATS and y.dtype in kit.FLOATS, "another type")
        kit.require(kit.is_row_major(x) and kit.is_row_major(y), "other strides")
        first = next(axis for axis, size in enumerate(x.dims) if size != y.dims[axis])
        kit.require(prod(y.dims[first:]) == 1, "not the last dims")

    def build(self, graph: Graph, device: Device) -> Plan:
        [node], [x], [y] = graph.nodes, graph.inputs, graph.outputs
        kernel = kit.compiled(device, __file__, x, y).kernel("reduce")
        mode = np.int32(MODES.index(node.attrs["mode"]))
        sizes = np.int64(y.size), np.int64(x.size // y.size)

        def run(buffers: Mapping[int, Buffer], workspace: Buffer) -> None:
            args = [mode, *sizes, buffers[x.uid], buffers[y.uid]]
            kernel.launch((kit.blocks_for(y.size, BLOCK),), (BLOCK,), args)

        return Plan(run)
