"""The weight gradient by a wave reduction, with the moves between lanes that each GPU has."""

from collections.abc import Mapping

import zoo_kit as kit

from hipclaim import Buffer, Device, Graph, Plan, Target

SHORTEST_SUM = 64


class Engine:
    name = "ZOO_CROSSLANE"

    def check(self, graph: Graph, target: Target) -> None:
        x, dw, dy = kit.operands(kit.lone_convolution(graph, [kit.WEIGHT_GRADIENT]))
        kit.require(kit.has_one_type((x, dw, dy)), "another type")
        kit.require(dy.size // dy.dims[1] >= SHORTEST_SUM, "a short sum")

    def build(self, graph: Graph, device: Device) -> Plan:
        [node] = graph.nodes
        x, dw, dy = kit.operands(node)
        kernel = kit.compiled(device, __file__, x, dw).kernel("weight_gradient")
        problem = kit.convolution(node)

        def run(buffers: Mapping[int, Buffer], workspace: Buffer) -> None:
            tensors = [buffers[tensor.uid] for tensor in (x, dw, dy)]
            kernel.launch((dw.size,), (device.target.wave_size,), [problem, *tensors])

        return Plan(run)
