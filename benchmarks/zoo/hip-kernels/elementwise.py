"""Some pointwise modes, on tensors that are packed alike."""

from collections.abc import Mapping

import numpy as np
import zoo_kit as kit

from hipclaim import Buffer, Device, Graph, Plan, Target

BLOCK = 256
MODES = (
    *("identity", "ceil", "sqrt", "rsqrt", "log", "exp", "tanh_fwd", "softplus_fwd"),
    *("softplus_bwd", "add", "mul", "div", "max_op", "cmp_eq"),
)


class Engine:
    name = "ZOO_ELEMENTWISE"

    def check(self, graph: Graph, target: Target) -> None:
        node = kit.lone_node(graph, ["PointwiseAttributes"])
        kit.require(node.attrs["operation"] in MODES, "another function")
        inputs, y = node.inputs.values(), node.ports["out_0"]
        kit.require(kit.has_one_type(inputs), "another input type")
        kit.require(y.dtype in (*kit.FLOATS, "boolean"), "another output type")
        is_alike = all((x.dims, x.strides) == (y.dims, y.strides) for x in inputs)
        kit.require(y.packed and is_alike, "not packed alike")

    def build(self, graph: Graph, device: Device) -> Plan:
        [node] = graph.nodes
        a, y = node.ports["in_0"], node.ports["out_0"]
        b = node.ports.get("in_1", a)
        kernel = kit.compiled(device, __file__, a, y).kernel("apply")
        mode = np.int32(MODES.index(node.attrs["operation"]))
        beta = np.float32(node.attrs["softplus_beta"] or 1)

        def run(buffers: Mapping[int, Buffer], workspace: Buffer) -> None:
            args = [mode, beta, *(buffers[t.uid] for t in (a, b, y)), np.int64(y.size)]
            kernel.launch((kit.blocks_for(y.size, BLOCK),), (BLOCK,), args)

        return Plan(run)
