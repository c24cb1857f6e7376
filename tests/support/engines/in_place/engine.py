"""It adds x to total, and does so twice for elements past the 32nd."""

import numpy as np

from hipclaim import Plan

SOURCE = """
extern "C" __global__ void accumulate(const float* x, float* total, int n) {
  for (int i = threadIdx.x; i < n; i += blockDim.x) total[i] += x[i];
  if (threadIdx.x >= 32 && threadIdx.x < n) total[threadIdx.x] += x[threadIdx.x];
}
"""


class Engine:
    name = "IN_PLACE"

    def check(self, graph, target):
        pass

    def build(self, graph, device):
        x, total = graph.nodes[0].ports["x"], graph.nodes[0].ports["total"]
        kernel = device.compile(SOURCE).kernel("accumulate")

        def run(buffers, workspace):
            kernel.launch((1,), (64,), [buffers[x.uid], buffers[total.uid], np.int32(x.size)])

        return Plan(run)
