"""The code under test. `check` says which graphs it takes, and `build` computes them."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from hipclaim import Buffer, Declined, Device, Graph, Plan, Target

SOURCE = Path(__file__).with_name("kernels.hip")
OPERATIONS = ["abs", "add"]  # Each has a kernel in SOURCE, named as in abs_kernel.
BLOCK = 256


class Engine:
    name = "MY_ENGINE"  # Claims are kept under this name, so choose it before the first harvest.

    def check(self, graph: Graph, target: Target) -> None:
        """To return is to promise a right result. Decline whatever the kernels cannot do."""
        node, *others = graph.nodes
        if others or node.type != "PointwiseAttributes":
            raise Declined("only a lone pointwise op")
        if node.attrs["operation"] not in OPERATIONS:
            raise Declined(f"no kernel for {node.attrs['operation']}")
        y = node.ports["out_0"]
        for tensor in node.ports.values():
            if tensor.dtype != "float":
                raise Declined("only fp32")
            if not tensor.packed or (tensor.dims, tensor.strides) != (y.dims, y.strides):
                raise Declined("only packed tensors of one shape and layout")
            if tensor.value is not None or tensor.runtime_scalar:
                raise Declined("only tensors in device memory")

    def build(self, graph: Graph, device: Device) -> Plan:
        [node] = graph.nodes
        tensors = [node.ports[port] for port in sorted(node.ports)]  # in_0, in_1, ..., out_0
        count = node.ports["out_0"].size
        blocks = (count + BLOCK - 1) // BLOCK
        kernel = device.compile(SOURCE).kernel(f"{node.attrs['operation']}_kernel")

        def run(buffers: Mapping[int, Buffer], workspace: Buffer) -> None:
            pointers = [buffers[tensor.uid] for tensor in tensors]
            kernel.launch(grid=(blocks,), block=(BLOCK,), args=[*pointers, np.int64(count)])

        return Plan(run)
