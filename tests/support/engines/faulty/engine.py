"""An engine for `abs`, whose solver and kernel are those that the graph's name gives."""

from pathlib import Path

from hipclaim import Plan


class Engine:
    name = "FAULTY"

    def check(self, graph, target):
        pass

    def build(self, graph, device):
        (x,), (y,) = graph.inputs, graph.outputs
        kernel = device.compile(Path(__file__).with_name("kernels.hip")).kernel(graph.name)

        def run(buffers, workspace):
            kernel.launch((1,), (x.size,), [buffers[x.uid], buffers[y.uid]])

        return Plan(run, solver=graph.name)
