"""A product of fp16 matrices, by MFMA on gfx942 and by WMMA on gfx1100."""

from collections.abc import Mapping

import zoo_kit as kit

from hipclaim import Buffer, Device, Graph, Plan, Target, Tensor

TILE = 16


def as_batch(tensor: Tensor) -> tuple[int, ...]:
    missing = 4 - len(tensor.dims)
    return (*(1,) * missing, *tensor.dims, *(0,) * missing, *tensor.strides)


class Engine:
    name = "ZOO_MATRIX"

    def check(self, graph: Graph, target: Target) -> None:
        node = kit.lone_node(graph, ["MatmulAttributes"])
        a, b, c = (node.ports[port] for port in "abc")
        kit.require(not graph.contradiction(), "an invalid graph")
        kit.require(kit.has_one_type((a, b, c), ["half"]), "another type")
        kit.require(len(c.dims) <= 3 and a.dims[:-2] == b.dims[:-2], "another batch")
        kit.require(max(c.dims) <= min(target.max_grid), "too many tiles")

    def build(self, graph: Graph, device: Device) -> Plan:
        [node] = graph.nodes
        a, b, c = (node.ports[port] for port in "abc")
        kernel = kit.compiled(device, __file__, a, c).kernel("product")
        problem = kit.indices(*as_batch(a), *as_batch(b), *as_batch(c))
        grid = (*(kit.blocks_for(size, TILE) for size in c.dims[-2:]), *c.dims[:-2])

        def run(buffers: Mapping[int, Buffer], workspace: Buffer) -> None:
            tensors = [buffers[tensor.uid] for tensor in (a, b, c)]
            kernel.launch(grid, (device.target.wave_size,), [problem, *tensors])

        return Plan(run)
