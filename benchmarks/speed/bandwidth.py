"""Filling, inspecting and comparing a 1 GiB tensor, against a copy within the device."""

from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import product
from statistics import median

from benchmarks.speed.figure import CannotMeasureError, Figure, Options
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.graph.tensor import Tensor
from hipclaim_reference.fills import Recipe
from hipclaim_reference.gpu.structures import View
from hipclaim_runner.case.kernels.generator import InputSource
from hipclaim_runner.case.kernels.tallies import Tallies
from hipclaim_runner.case.kernels.tensors import compare, fill, find_changed
from hipclaim_runner.case.prepared_device import PreparedDevice
from hipclaim_runner.devices import open_device

TYPES = {"fp32": "float", "fp16": "half", "bf16": "bfloat16"}
CHANNELS, SIDE = 256, 32
LAYOUTS = {
    "row-major": (CHANNELS * SIDE * SIDE, SIDE * SIDE, SIDE, 1),
    "channels last": (CHANNELS * SIDE * SIDE, 1, CHANNELS * SIDE, CHANNELS),
}
# Queued together, so that the device does not wait for Python.
LAUNCHES = 8

Timer = Callable[[Callable[[], object]], float]


def measure(options: Options) -> Iterator[Figure]:
    import torch  # Before the device opens, so that both have one runtime.

    nbytes = 2**20 if options.small else 2**30
    with (
        closing(open_device(options.device)) as device,
        closing(PreparedDevice(device)) as prepared,
    ):

        def seconds(work: Callable[[], object]) -> float:
            work()
            times = (
                device.seconds_of(lambda: [work() for _ in range(LAUNCHES)])
                for _ in range(options.repeats)
            )
            return median(times) / LAUNCHES

        place = "cpu" if device.kind == "host" else "cuda"
        source, copy = torch.ones((2, nbytes), dtype=torch.uint8, device=place)
        copy_rate = 2 * nbytes / seconds(lambda: copy.copy_(source)) / 1e9
        for (name, dtype), (layout, strides) in product(TYPES.items(), LAYOUTS.items()):
            batch = nbytes // DATA_TYPES[dtype].item_bytes // strides[0]
            dims = (batch, CHANNELS, SIDE, SIDE)
            for work, rate in _rates(
                prepared, seconds, Tensor(0, "x", dims, strides, dtype)
            ).items():
                label = f"{work} 1 GiB of {name}, {layout}"
                least = 0.5 if work == "Comparing" else 0.75
                yield Figure(label, rate / 1e9, "GB/s", "a device copy", copy_rate, at_least=least)


def _rates(prepared: PreparedDevice, seconds: Timer, tensor: Tensor) -> dict[str, float]:
    """In bytes read or written each second."""
    prepared.next_fill()
    size, generator = tensor.size, InputSource(tensor, Recipe(-1, 1), key=1).generator
    view = View.of(
        prepared.scratch(tensor.nbytes), tensor.dtype, tensor.dims, tensor.strides
    ).merged()
    # The same values before they are rounded, so that there is an error to weigh.
    wanted = View.of(
        prepared.scratch(8 * size), "double", (size,), (1,), prepared.scratch(4 * size)
    )
    fill(prepared, wanted, generator)
    # The bits of the float 1 stand for a bound of 2^-7.
    ones = InputSource(tensor, Recipe(1, 1)).generator
    fill(prepared, View.of(wanted.error, "float", (size,), (1,)), ones)

    tallies, compared_bytes = Tallies(prepared, 1), tensor.nbytes + 12 * size
    slot = tallies.slot(0)
    rates = {
        "Filling": tensor.nbytes / seconds(lambda: fill(prepared, view, generator)),
        "Rereading": tensor.nbytes / seconds(lambda: find_changed(prepared, view, generator, slot)),
        "Comparing": compared_bytes / seconds(lambda: compare(prepared, view, wanted, slot)),
    }
    [found] = tallies.read()
    if found["count"] or found["not_judged"]:
        raise CannotMeasureError(f"the {tensor.dtype} tensor does not hold what it was filled with")
    return rates
