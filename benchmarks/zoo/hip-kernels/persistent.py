"""A product of 16-bit matrices on any target's matrix cores, by a fixed number of blocks."""

from collections.abc import Mapping

import zoo_kit as kit

from hipclaim import Buffer, Device, Graph, Plan, Target
from hipclaim_engines.hip.matrix_cores import check_matrix_cores

BLOCKS = 304  # One for each compute unit of an MI300X.


class Engine:
    name = "ZOO_PERSISTENT"

    def check(self, graph: Graph, target: Target) -> None:
        a, b, c = kit.lone_product(graph)
        kit.require(kit.has_one_type((a, b, c), ["half", "bfloat16"]), "another type")
        check_matrix_cores(target, a.dtype)

    def build(self, graph: Graph, device: Device) -> Plan:
        a, b, c = kit.lone_product(graph)
        kernel = kit.compiled(device, __file__, a, c).kernel("product")
        problem = kit.indices(*(n for tensor in (a, b, c) for n in kit.layout(tensor, rank=3)))

        def run(buffers: Mapping[int, Buffer], workspace: Buffer) -> None:
            tensors = [buffers[tensor.uid] for tensor in (a, b, c)]
            kernel.launch((BLOCKS,), (device.target.wave_size,), [problem, *tensors])

        return Plan(run)
