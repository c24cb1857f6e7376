"""The GPU reference's convolution: tiled, against its plain kernel and the vendor's fp64."""

from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from math import inf
from statistics import fmean, geometric_mean, median

import numpy as np
import torch

from benchmarks.speed.figure import Figure, Options
from benchmarks.speed.resnet50 import DIRECTIONS, Layer, layers
from benchmarks.vendor import vendor_convolution
from hipclaim.engine.plan import Numerics
from hipclaim.graph.graph import Graph
from hipclaim.suite.graph_json import parse_graph
from hipclaim_reference import evaluate
from hipclaim_reference.bounds.estimate import Texture
from hipclaim_reference.gpu.structures import View
from hipclaim_runner.case.prepared_device import PreparedDevice
from hipclaim_runner.devices import open_device

WORK = "GPU reference, ResNet-50's convolutions"
SMALL_SCALE = 1 / 32


def measure(options: Options) -> Iterable[Figure]:
    """Speeds are geometric means. Ours include packing, the bounds, and the time to launch."""
    with (
        closing(open_device(options.device)) as device,
        closing(PreparedDevice(device)) as prepared,
    ):
        shapes = layers(SMALL_SCALE if options.small else 1)
        graphs = [_graph(layer, direction) for layer in shapes for direction in DIRECTIONS]
        noise = np.random.default_rng(0).random(max(_largest(g) for g in graphs), np.float32)
        address = device.allocate(noise.nbytes)
        device.write(address, noise - np.float32(0.5))
        tiled = [own_seconds(prepared, graph, address, options.repeats) for graph in graphs]
        prepared.least_tiled_work = inf
        plain = [own_seconds(prepared, graph, address, 1) for graph in graphs]
        device.free(address)
        vendor = [vendor_seconds(prepared, graph, options.repeats) for graph in graphs]

    work = geometric_mean(2e-12 * _multiply_adds(graph) for graph in graphs)
    speed, of_plain, of_vendor = (work / geometric_mean(each) for each in (tiled, plain, vendor))
    note = f"{fmean(tiled) * 1e3:.2f} ms on average, {max(tiled) * 1e3:.2f} ms at most"
    return [
        Figure(WORK, speed, "TFLOP/s", "a thread for each output", of_plain, at_least=5, note=note),
        Figure(WORK, speed, "TFLOP/s", "PyTorch in fp64, with no bound", of_vendor, at_least=1),
    ]


def own_seconds(prepared: PreparedDevice, graph: Graph, address: int, repeats: int) -> float:
    """Both inputs are read from `address`."""
    inputs = {t.uid: View.of(address, t.dtype, t.dims, t.strides) for t in graph.inputs}
    textures = dict.fromkeys(inputs, Texture())
    run = partial(evaluate.on_gpu, graph, inputs, textures, Numerics(), prepared)
    return _seconds(prepared, run, repeats)


def vendor_seconds(prepared: PreparedDevice, graph: Graph, repeats: int) -> float:
    """Through cuDNN or MIOpen, with the quickest algorithm that its search finds."""
    [node], place = graph.nodes, "cpu" if prepared.device.kind == "host" else "cuda"
    run = vendor_convolution(node, lambda t: torch.rand(t.dims, dtype=torch.float64, device=place))
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        return _seconds(prepared, run, repeats)


def _seconds(prepared: PreparedDevice, run: Callable[[], object], repeats: int) -> float:
    """The first two runs compile, and grow the pools of memory."""
    times = []
    for _ in range(2 + repeats):
        prepared.next_fill()
        times.append(prepared.device.seconds_of(run))
    return median(times[2:])


def _graph(layer: Layer, direction: str) -> Graph:
    return parse_graph(layer.problem(direction).stored("fp32").graph)


def _largest(graph: Graph) -> int:
    return max(tensor.size for tensor in graph.inputs)


def _multiply_adds(graph: Graph) -> int:
    return sum(node.op.work(node) for node in graph.nodes if node.op)
