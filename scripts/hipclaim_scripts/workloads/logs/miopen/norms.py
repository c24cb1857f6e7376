"""MIOpenDriver's layer and group norms, after its driver/*norm_driver.hpp and the loggers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import NamedTuple

from hipclaim.authoring.form import positive
from hipclaim.authoring.ops.composing import Composer, standardised
from hipclaim.authoring.ops.layernorm import layernorm, layernorm_backward
from hipclaim.authoring.ops.rmsnorm import rmsnorm, rmsnorm_backward
from hipclaim.authoring.problem import Draft, Operand, Problem, scalar, sizes
from hipclaim.graph.node import Dims
from hipclaim.ops._norm import LIKE_X, STATISTICS
from hipclaim_scripts.workloads.logs.flags import Flag, without_effect
from hipclaim_scripts.workloads.logs.miopen.graphs import embedded, label
from hipclaim_scripts.workloads.logs.miopen.shared import (
    COMMON,
    FORWARD,
    LOGGED_TYPES,
    PACKED,
    PASSES,
    RUNNING,
    Driver,
    DriverFlags,
)
from hipclaim_scripts.workloads.wanted import Assuming

_SHARED = {
    **COMMON,
    **RUNNING,
    **FORWARD,
    **without_effect(mt="u"),
    "eps": Flag("e", "0.00001"),
    "mode": Flag("m", "0"),
}
# Versions of the driver give the sizes as -n and -c, as --input, or as -N and -C.
_LAYERNORM = _SHARED | {
    "input": Flag("X"),
    "batchsize": Flag("nN", "100", aliases=("in_n",)),
    "in_channels": Flag("cC", "3", aliases=("in_c",)),
    "in_d": Flag("D", "0"),
    "in_h": Flag("H", "32"),
    "in_w": Flag("W", "32"),
    "layout": Flag("L"),
    "normalized_dim": Flag("o", "3"),
}
_ADD = _LAYERNORM | {"mode": Flag("m", "2")}
_T5 = _LAYERNORM | {"forw": Flag("F", "0"), "mode": Flag("m", "5")}
del _T5["normalized_dim"]
_GROUPNORM = _SHARED | {
    "batchsize": Flag("n", "32"),
    "in_channels": Flag("c", "32"),
    "in_d": Flag("D", "14"),
    "in_h": Flag("H", "14"),
    "in_w": Flag("W", "14"),
    "num_groups": Flag("g", "4"),
}
_NEWEST = {"-N", "-C", "-L", "--in_n", "--in_c", "--layout"}  # It runs both passes by default.
_SIZES = ("batchsize", "in_channels", "in_d", "in_h", "in_w")
_LOGGED_ENDS = (["-F", "-m"], ["-g", "-m", "-F"])
_LOGGED = [
    ["-n", "-c", *["-D", "-H", "-W"][start:], *end] for start in range(4) for end in _LOGGED_ENDS
]


class _Call(NamedTuple):
    flags: DriverFlags
    x: Dims
    has_weights: bool
    dtype: str
    assumed: tuple[str, ...]  # Nothing, unless it was logged.

    @property
    def epsilon(self) -> Operand:
        return scalar(self.flags.number("eps"))

    def made(self, problem: Problem, *assumed: str) -> Assuming:
        return Assuming(self._stored(problem), self.assumed and (*self.assumed, *assumed))

    def _stored(self, problem: Problem) -> Draft:
        """MIOpen keeps statistics in x's type. Without weights, it is given ones and zeros."""
        operands = problem.operands
        statistics = {n: replace(operands[n], dtype=None) for n in STATISTICS if n in operands}
        problem = problem.with_operands(**statistics)
        if not self.has_weights:
            neutral = {
                name: value for name, value in (("scale", 1), ("bias", 0)) if name in operands
            }
            fixed = {name: {"kind": "fixed", "value": value} for name, value in neutral.items()}
            problem = problem.filled("unweighted", **fixed)
        if self.flags.text("layout").upper() in ("", "NW"):
            return problem.stored(self.dtype)
        layout = self.flags.layout("layout", max(len(self.x) - 2, 2))
        return problem.stored(self.dtype, **{n: layout for n in (*LIKE_X, "x2") if n in operands})


def _call(
    suffix: str,
    words: Sequence[str],
    is_logged: bool,
    known: Mapping[str, Flag],
    weights: Mapping[str, bool],
) -> _Call:
    """The logger prints only the sizes that x has, and neither epsilon nor the normalised dims."""
    flags = DriverFlags(words, known)
    for name in ("forw", "mode"):  # The loggers differ in which is the last.
        flags.require_whole(is_logged, name)
    if is_logged := is_logged or list(words[::2]) in _LOGGED:
        x = tuple(flags.read(name, positive) for name in _SIZES if name in flags.given)
    elif "input" in flags.given:
        if mixed := [name for name in _SIZES if name in flags.given]:
            raise flags.refusal(mixed[0], "--input gives the sizes too")
        x = flags.tensor("input")
    else:
        x = flags.sizes_but_zeros()
    assumed = (PACKED, "epsilon is 1e-5") if is_logged else ()
    return _Call(flags, x, flags.choice("mode", weights), LOGGED_TYPES[suffix], assumed)


def _count(call: _Call) -> int:
    """How many of the last dims are normalised."""
    if call.assumed and "normalized_dim" not in call.flags.given:
        return 1
    return len(call.x) - call.flags.axis("normalized_dim", call.x)


_LAST_DIM = "only the last dim is normalised"


def _layernorm(suffix: str, words: Sequence[str], is_logged: bool) -> Iterator[Assuming]:
    known = _LAYERNORM if _NEWEST.isdisjoint(words) else _LAYERNORM | {"forw": Flag("F", "0")}
    call = _call(suffix, words, is_logged, known, {"0": False, "1": True})
    forward, backward = call.flags.choice("forw", PASSES)
    if forward:
        yield call.made(layernorm(call.x, _count(call), epsilon=call.epsilon), _LAST_DIM)
    if backward:
        yield call.made(layernorm_backward(call.x, _count(call)), _LAST_DIM)


def _add_layernorm(suffix: str, words: Sequence[str], is_logged: bool) -> Iterator[Assuming]:
    call = _call(suffix, words, is_logged, _ADD, {"2": False, "3": True})
    call.flags.require_forward()
    composer, norm = Composer(), layernorm(call.x, _count(call), epsilon=call.epsilon)
    total = composer.given("x", Operand(call.x)) + composer.given("x2", Operand(call.x))
    embedded(composer, norm, x=total)
    yield call.made(composer.problem(f"add_{norm.label}"), _LAST_DIM)


def _t5_layernorm(suffix: str, words: Sequence[str], is_logged: bool) -> Iterator[Assuming]:
    # The driver's help counts one too high, and the kernels take any mode but 4 to have weights.
    call = _call(suffix, words, is_logged, _T5, {"4": False, "5": True, "6": True})
    forward, backward = call.flags.choice("forw", PASSES)
    if forward:
        yield call.made(rmsnorm(call.x, epsilon=call.epsilon))
    if backward:
        yield call.made(rmsnorm_backward(call.x))


def _groupnorm(suffix: str, words: Sequence[str], is_logged: bool) -> Iterator[Assuming]:
    """x is seen as images, groups, their channels, and all that is spatial."""
    known = _GROUPNORM | {"layout": Flag(refusal="groupnorm has only the first layout")}
    call = _call(suffix, words, is_logged, known, {"0": False, "1": True})
    call.flags.require_forward()
    groups = call.flags.read("num_groups", positive)
    if len(call.x) < 3 or call.x[1] % groups:
        raise call.flags.refusal("num_groups", "needs channels that it divides, and a width")
    composer, dims = Composer(), (call.x[0], groups, call.x[1] // groups, prod(call.x[2:]))
    x, epsilon = composer.given("x", Operand(dims)), call.flags.number("eps")
    scale, bias = (composer.given(name, Operand((1, *dims[1:3], 1))) for name in ("scale", "bias"))
    normal, statistics = standardised(x, (2, 3), epsilon)
    composer.keep(normal * scale + bias, "y", Operand(dims))
    for name, statistic in statistics.items():
        composer.keep(statistic.apply("identity"), name, Operand(statistic.dims))
    yield call.made(composer.problem(label("gn", sizes(call.x), g=groups, eps=epsilon)))


DRIVERS = {
    "layernorm": Driver(_LAYERNORM, tuple(LOGGED_TYPES), _layernorm),
    "addlayernorm": Driver(_ADD, tuple(LOGGED_TYPES), _add_layernorm),
    "t5layernorm": Driver(_T5, tuple(LOGGED_TYPES), _t5_layernorm),
    "groupnorm": Driver(_GROUPNORM, tuple(LOGGED_TYPES), _groupnorm),
}
