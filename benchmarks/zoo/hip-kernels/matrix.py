"""A product of fp16 matrices, by MFMA on gfx942 and by WMMA on gfx1100."""

from collections.abc import Mapping

import zoo_kit as kit

from hipclaim import Buffer, Device, Graph, Plan, Target

TILE = 16


class Engine:
    name = "ZOO_MATRIX"

    def check(self, graph: Graph, target: Target) -> None:
        a, b, c = kit.lone_product(graph)
        kit.require(kit.has_one_type((a, b, c), ["half"]), "another type")
        kit.require(max(c.dims) <= min(target.max_grid), "too many tiles")

    def build(self, graph: Graph, device: Device) -> Plan:
        a, b, c = kit.lone_product(graph)
        kernel = kit.compiled(device, __file__, a, c).kernel("product")
        problem = kit.indices(*(n for tensor in (a, b, c) for n in kit.layout(tensor, rank=4)))
        grid = (*(kit.blocks_for(size, TILE) for size in c.dims[-2:]), *c.dims[:-2])

        def run(buffers: Mapping[int, Buffer], workspace: Buffer) -> None:
            tensors = [buffers[tensor.uid] for tensor in (a, b, c)]
            kernel.launch(grid, (device.target.wave_size,), [problem, *tensors])

        return Plan(run)
