"""Launching the kernels that visit each element of a tensor."""

import ctypes

from hipclaim_reference.gpu import View
from hipclaim_runner.checks.bench import Bench
from hipclaim_runner.checks.inputs import Generator


def fill(bench: Bench, tensor: View, generator: Generator) -> None:
    bench.inspect("fill", tensor.size, tensor, generator)


def find_changed(
    bench: Bench, tensor: View, generator: Generator, finding: ctypes.c_void_p
) -> None:
    """Count the elements that are no longer as `fill` left them."""
    bench.inspect("find_changed", tensor.size, tensor, generator, finding)


def compare(bench: Bench, output: View, wanted: View | None, finding: ctypes.c_void_p) -> None:
    """With nothing `wanted`, this gives the checksum alone."""
    bench.inspect("compare", output.size, output, wanted or View(), finding)
