"""An engine for the op in ops.py: softmax along the fastest axis of a packed tensor."""

from pathlib import Path

import numpy as np

from hipclaim import Declined, Device, Graph, Plan, Target

BLOCK = 64
TYPES = {"float": "float", "half": "__half", "bfloat16": "hip_bfloat16"}


class Engine:
    name = "SOFTMAX_ENGINE"

    def check(self, graph: Graph, target: Target) -> None:
        node, *others = graph.nodes
        if others or node.type != "SoftmaxAttributes" or "x" not in node.ports:
            raise Declined("only a lone softmax, as ops.py defines it")
        x, y = node.ports["x"], node.ports["y"]
        if x.dtype not in TYPES or y.dtype != x.dtype:
            raise Declined("only fp32, fp16 or bf16, in and out")
        if not x.packed or (x.dims, x.strides) != (y.dims, y.strides):
            raise Declined("only packed tensors of one layout")
        if x.strides[node.attrs["axis"]] != 1:
            raise Declined("only along the fastest axis")

    def build(self, graph: Graph, device: Device) -> Plan:
        [node] = graph.nodes
        x, y = node.ports["x"], node.ports["y"]
        length = x.dims[node.attrs["axis"]]
        module = device.compile(Path(__file__).with_name("softmax.hip"), defines={"BLOCK": BLOCK})
        kernel = module.kernel(f"softmax<{TYPES[x.dtype]}>")

        def run(buffers, workspace):
            args = [buffers[x.uid], buffers[y.uid], np.int64(length)]
            kernel.launch(grid=(x.size // length,), block=(BLOCK,), args=args)

        return Plan(run)
