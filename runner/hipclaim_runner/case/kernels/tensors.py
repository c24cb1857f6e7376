"""Launching the kernels that visit each element of a tensor."""

import ctypes
from collections.abc import Callable
from math import isnan
from pathlib import Path

from hipclaim_reference.gpu.structures import View, format_of
from hipclaim_runner.case.kernels.generator import Generator
from hipclaim_runner.case.kernels.walks import (
    COMPARE_RUN,
    FILL_RUN,
    OCTET,
    Sizes,
    Walk,
    Within,
    in_both_orders,
    in_memory_order,
    in_octets,
)
from hipclaim_runner.case.prepared_device import TENSORS_SOURCE, PreparedDevice

LARGE_SOURCE = Path(__file__).with_name("large_tensors.hip")
# On fewer elements the general kernels take about as long as a launch does.
_LARGE_SIZE = 2**20
# A run's octets share the cost of finding its place, but a GPU needs this many runs to be busy.
_BUSY_RUNS = 2**18
_MOST_OCTETS = 32
_LARGE_KINDS = {format_of(dtype).kind for dtype in ("float", "half", "bfloat16")}


def fill(prepared: PreparedDevice, tensor: View, generator: Generator) -> None:
    _launch_drawing(prepared, "fill", tensor, generator)


def find_changed(
    prepared: PreparedDevice, tensor: View, generator: Generator, tally: ctypes.c_void_p
) -> None:
    """Count the elements that are no longer as `fill` left them."""
    _launch_drawing(prepared, "find_changed", tensor, generator, tally)


def compare(
    prepared: PreparedDevice, output: View, wanted: View | None, tally: ctypes.c_void_p
) -> None:
    """With nothing `wanted`, this gives the checksum alone."""
    walk = _walk(prepared, output, in_both_orders if wanted else in_memory_order, COMPARE_RUN)
    _launch(prepared, "compare", walk, output, wanted or View(), tally)


def is_large(prepared: PreparedDevice, tensor: View) -> bool:
    """Whether it repays compiling `LARGE_SOURCE`."""
    return tensor.size >= _LARGE_SIZE and not prepared.device.on_cpu


def _launch_drawing(
    prepared: PreparedDevice, kernel: str, tensor: View, generator: Generator, *args: object
) -> None:
    is_hashed = not (generator.table or generator.by_offset)
    walk = _walk(prepared, tensor, in_memory_order, FILL_RUN) if is_hashed else None
    if walk is not None and (octets := _octets(tensor, generator)):
        walk, within = octets
        args = (walk, within, tensor, generator, *args)
        prepared.launch(LARGE_SOURCE, f"{kernel}_octets", walk.runs, *args)
    else:
        _launch(prepared, kernel, walk, tensor, generator, *args)


def _octets(tensor: View, generator: Generator) -> tuple[Walk, Within] | None:
    makes_nan = generator.nan_below or isnan(generator.start)
    if tensor.format.bits != 16 or tensor.data % (2 * OCTET) or makes_nan:
        return None
    longest = min(_MOST_OCTETS, max(2, tensor.size // (OCTET * _BUSY_RUNS)))
    return in_octets(
        tuple(tensor.dims[: tensor.rank]), tuple(tensor.strides[: tensor.rank]), longest
    )


def _walk(
    prepared: PreparedDevice,
    tensor: View,
    plan: Callable[[Sizes, Sizes, int], Walk | None],
    longest: int,
) -> Walk | None:
    if not is_large(prepared, tensor) or tensor.format.kind not in _LARGE_KINDS:
        return None
    return plan(tuple(tensor.dims[: tensor.rank]), tuple(tensor.strides[: tensor.rank]), longest)


def _launch(
    prepared: PreparedDevice, kernel: str, walk: Walk | None, tensor: View, *args: object
) -> None:
    if walk is None:
        prepared.launch(TENSORS_SOURCE, kernel, tensor.size, tensor, *args)
    else:
        prepared.launch(LARGE_SOURCE, kernel, walk.runs, walk, tensor, *args)
