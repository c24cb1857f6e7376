"""`MIOpenDriver lrn`, after MIOpen's driver/lrn_driver.hpp."""

from collections.abc import Iterator, Sequence
from itertools import compress

from hipclaim.authoring.form import number
from hipclaim.authoring.ops.lrn import DIRECTIONS, lrn
from hipclaim.authoring.problem import Draft
from hipclaim_scripts.workloads.logs.flags import Flag
from hipclaim_scripts.workloads.logs.miopen.shared import (
    COMMON,
    PASSES,
    TYPES,
    Driver,
    DriverFlags,
    input_sizes,
)

FLAGS = {
    **COMMON,
    **input_sizes(batch=100),
    "forw": Flag("F", "0"),
    "mode": Flag("m", "within"),
    "lrnN": Flag("N", "5"),
    "alpha": Flag("A", "0.001"),
    "beta": Flag("B", "0.75"),
    "lrnK": Flag("K", "1"),
}


def _drafts(suffix: str, words: Sequence[str], is_logged: bool) -> Iterator[Draft]:
    flags = DriverFlags(words, FLAGS)
    flags.require_whole(is_logged, "batchsize")
    # The driver takes the mode's name, and the logger prints its number.
    mode = flags.choice(
        "mode", {"within": "within", "cross": "across", "0": "within", "1": "across"}
    )
    x, window = flags.input_dims(axes=2), flags.integer("lrnN")
    alpha, beta, k = (flags.read(name, number) for name in ("alpha", "beta", "lrnK"))
    for op in compress(DIRECTIONS, flags.choice("forw", PASSES)):
        yield lrn(op, mode, x, window, alpha=alpha, beta=beta, k=k).stored(TYPES[suffix])


DRIVERS = {"lrn": Driver(FLAGS, ("", "fp16"), _drafts)}
