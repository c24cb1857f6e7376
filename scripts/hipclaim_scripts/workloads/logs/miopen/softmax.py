"""`MIOpenDriver softmax`, after MIOpen's driver/softmax_driver.hpp."""

from collections.abc import Iterator, Sequence
from math import prod

from hipclaim.authoring.ops.softmax import softmax, softmax_backward
from hipclaim.authoring.problem import Problem
from hipclaim_scripts.workloads.logs.flags import Flag
from hipclaim_scripts.workloads.logs.miopen.graphs import blended
from hipclaim_scripts.workloads.logs.miopen.shared import (
    COMMON,
    PASSES,
    RUNNING,
    TYPES,
    Driver,
    DriverFlags,
    input_sizes,
    packed_if,
)
from hipclaim_scripts.workloads.logs.tool import Made

FLAGS = {
    **COMMON,
    **RUNNING,
    **input_sizes(batch=100),
    "forw": Flag("F", "0"),
    "layout": Flag("L"),
    "alpha": Flag("A", "1"),
    "beta": Flag("B", "0"),
    "algorithm": Flag("a", "1"),
    "mode": Flag("m", "1"),
}


def _drafts(suffix: str, words: Sequence[str], is_logged: bool) -> Iterator[Made]:
    flags = DriverFlags(words, FLAGS)
    flags.require_whole(is_logged, "beta")
    x, layout = flags.input_dims(axes=2), flags.layout("layout", axes=2)
    axes = flags.choice("mode", {"0": (1, 2, 3), "1": (1,)})
    # The first two compute the same, with and without subtracting the maximum.
    log = flags.choice("algorithm", {"0": False, "1": False, "2": True})
    forward, backward = flags.choice("forw", PASSES)
    alpha, beta = flags.number("alpha"), flags.number("beta")
    storage = f"{TYPES[suffix]} {layout}"
    if forward and not log and (alpha, beta) == (1, 0):
        yield packed_if(is_logged, _over_last_dim(x, axes, layout).stored(TYPES[suffix]))
    elif forward:
        problem = blended(softmax(x, axes, log=log), "y", alpha, beta)
        yield packed_if(is_logged, problem.stored(storage))
    if backward:
        problem = blended(softmax_backward(x, axes, log=log), "dx", alpha, beta)
        yield packed_if(is_logged, problem.stored(storage))


def _over_last_dim(x: Sequence[int], axes: Sequence[int], layout: str) -> Problem:
    """The same memory, described so that one `Softmax` node serves."""
    n, c, h, w = x
    if len(axes) > 1 or h * w == 1:
        return softmax((n, prod(x[1:])), (1,))
    problem = softmax((n, h, w, c), (3,))
    if layout == "channels_last":
        return problem
    strides = (c * h * w, w, 1, h * w)
    return problem.with_strides(x=strides, y=strides)


DRIVERS = {"softmax": Driver(FLAGS, tuple(TYPES), _drafts)}
