"""A 1D convolution or an abs, then perhaps an abs; with the fault that the variable FLAW names."""

import ctypes
import os
from pathlib import Path

import numpy as np

from hipclaim import Declined, Plan

FLAWS = "even_filter groups padded tail far crash hang overwrite one_value none".split()  # noqa: SIM905


class View(ctypes.Structure):
    _fields_ = (("dims", ctypes.c_longlong * 3), ("strides", ctypes.c_longlong * 3))


class Engine:
    name = "FLAWED"

    def check(self, graph, target):
        if any(node.attrs.get("operation", "abs") != "abs" for node in graph.nodes[1:]):
            raise Declined("only abs may follow the first node")

    def build(self, graph, device):
        node = graph.nodes[0]
        tensors = (*node.inputs.values(), *graph.outputs)
        is_convolution = "w" in node.ports
        numbers = [FLAWS.index(os.environ["FLAW"])]
        if is_convolution:
            tensors = (node.ports["x"], node.ports["w"], *graph.outputs)
            numbers[:0] = [node.attrs[name][0] for name in ("pre_padding", "stride", "dilation")]
            numbers.append(len(graph.nodes) > 1)
        module = device.compile(Path(__file__).with_name("kernels.hip"))
        kernel = module.kernel("convolve" if is_convolution else "magnitude")

        def run(buffers, workspace):
            args = [arg for t in tensors for arg in (buffers[t.uid], View(t.dims, t.strides))]
            kernel.launch(grid=(1,), block=(4,), args=[*args, *map(np.int32, numbers)])

        return Plan(run)
