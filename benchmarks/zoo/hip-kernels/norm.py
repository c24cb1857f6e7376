"""Three norms, on packed channels-first tensors, each with one set of ports."""

from collections.abc import Mapping

import numpy as np
import zoo_kit as kit

from hipclaim import Buffer, Device, Graph, Plan, Target, Tensor

BLOCK = 64
RMSNORM = "RMSNormAttributes"
# By node type: the kernel, and the ports in the order of its parameters.
KERNELS = {
    "BatchnormAttributes": (
        "train",
        "x scale bias prev_running_mean prev_running_variance y mean inv_variance "
        "next_running_mean next_running_variance epsilon momentum",
    ),
    "BatchnormBackwardAttributes": ("backward", "x dy scale mean inv_variance dx dscale dbias"),
    RMSNORM: ("rms", "x scale y epsilon"),
}
SCALARS = ("epsilon", "momentum")


class Engine:
    name = "ZOO_NORM"

    def check(self, graph: Graph, target: Target) -> None:
        node = kit.lone_node(graph, KERNELS)
        kit.require(not graph.contradiction(), "a contradiction")
        kit.require(set(node.ports) == set(KERNELS[node.type][1].split()), "other ports")
        x = node.ports["x"]
        kit.require(x.dtype in kit.FLOATS, "another type")
        for port, tensor in node.ports.items():
            if port in SCALARS:
                kit.require(tensor.value is not None or tensor.runtime_scalar, "a device scalar")
                continue
            is_data = node.type == RMSNORM or port in ("x", "y", "dy", "dx")
            kit.require(tensor.dtype == (x.dtype if is_data else "float"), "mixed types")
            kit.require(kit.is_row_major(tensor), "a layout")

    def build(self, graph: Graph, device: Device) -> Plan:
        [node] = graph.nodes
        x, (name, ports) = node.ports["x"], KERNELS[node.type]
        kernel = kit.compiled(device, __file__, x, x).kernel(name)
        is_rms = node.type == RMSNORM
        images, count = (1, x.size // node.ports["scale"].size) if is_rms else x.dims[:2]
        channels = kit.indices(images, count, x.size // images // count)

        def run(buffers: Mapping[int, Buffer], workspace: Buffer) -> None:
            def argument(port: str, tensor: Tensor) -> object:
                if port not in SCALARS:
                    return buffers[tensor.uid]
                return np.float32(buffers[tensor.uid].value)

            args = [argument(port, node.ports[port]) for port in ports.split()]
            kernel.launch((count,), (BLOCK,), [channels, *args])

        return Plan(run)
