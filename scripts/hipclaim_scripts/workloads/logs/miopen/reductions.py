"""MIOpenDriver's reductions, after MIOpen's driver/reduce*_driver.hpp and their loggers."""

from collections.abc import Iterator, Mapping, Sequence
from math import prod

from hipclaim.authoring.form import dims, integers
from hipclaim.authoring.ops.composing import Composer, Term, scaled
from hipclaim.authoring.problem import Operand, Problem, sizes
from hipclaim.graph.node import Dims
from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.logs.flags import Flag, data_files, without_effect
from hipclaim_scripts.workloads.logs.miopen.graphs import blend, label, positions
from hipclaim_scripts.workloads.logs.miopen.shared import (
    COMMON,
    FORWARD,
    LOGGED_TYPES,
    PACKED,
    RUNNING,
    Driver,
    DriverFlags,
    packed_if,
)
from hipclaim_scripts.workloads.logs.tool import Made
from hipclaim_scripts.workloads.wanted import Assuming

_SHARED = {**COMMON, **RUNNING, **FORWARD}
_REDUCE_TYPES = LOGGED_TYPES | {"fp": "fp32", "fp64": "fp64"}
_MODES = ("add", "mul", "min", "max", "amax", "avg", "norm1", "norm2")
_EXTREMES = ("min", "max", "amax")
_MOST_POSITIONS = 2**24  # They pass between the nodes in fp32.
_REDUCE = {
    **_SHARED,
    # A NaN in a minimum or a maximum is undefined here, and no other mode looks at that flag.
    **without_effect(NanPropagation="N", dump_output="o", multithreaded="m"),
    **data_files(in_data="d"),
    "DimLengths": Flag("D", "100,60,16,240"),
    "DimsToReduce": Flag("R", "0,2"),
    "ReduceOp": Flag("O", "0"),
    "CompType": Flag("C", "1"),
    "IndicesUsed": Flag("I", "0"),
    "alpha": Flag("A", "1"),
    "beta": Flag("B", "0"),
}
_CALCULATION = _SHARED | {
    **without_effect(mt="u"),
    "input": Flag("X", "256x4x8732"),
    "DimToReduce": Flag("R", "1"),
    "NanPropagation": Flag("N", "0"),
    "ReduceCalculationOp": Flag("O", "2"),
}
_EXTREME = _SHARED | {
    **without_effect(mt="u"),
    "input": Flag("X", "21x500x375"),
    "DimToReduce": Flag("R", "0"),
    "ReduceExtremeOp": Flag("O", "1"),
}


def _older(n: int, c: int, w: int, axis: int) -> dict[str, Flag]:
    """`sum` and `argmax` came before `reducecalculation` and `reduceextreme`."""
    defaults = {
        "batchsize": n,
        "in_channels": c,
        "in_d": 0,
        "in_h": 0,
        "in_w": w,
        "DimToReduce": axis,
    }
    pairs = zip("ncDHWR", defaults.items(), strict=True)
    return _SHARED | {name: Flag(short, str(default)) for short, (name, default) in pairs}


_SUM = _older(256, 4, 8732, axis=1) | {"NanPropagation": Flag("N", "0")}
_ARGMAX = _older(21, 500, 375, axis=0)


def _reduce(suffix: str, words: Sequence[str], is_logged: bool) -> Iterator[Assuming]:
    flags = _forward(words, _REDUCE)
    flags.require_whole(is_logged, "DimsToReduce")
    x = flags.read("DimLengths", lambda text: dims(text.replace(",", "x")))
    axes = flags.read("DimsToReduce", lambda text: integers(text.replace(",", "x")))
    if not set(axes) <= set(range(len(x))):
        raise flags.refusal("DimsToReduce", "the input has no such dim")
    mode = flags.choice("ReduceOp", {str(number): mode for number, mode in enumerate(_MODES)})
    working = flags.choice("CompType", {"0": "half", "1": "float", "5": "bfloat16", "6": "double"})
    if suffix == "fp64" or mode in _EXTREMES:  # Choosing a value rounds nothing.
        working = "double" if suffix == "fp64" else "float"
    alpha, beta, assumed = flags.number("alpha"), flags.number("beta"), [PACKED] * is_logged
    if suffix == "fp64" and (is_logged or (alpha, beta) == (0, 0)):
        alpha, beta = 1, 0  # The logger reads half of each double as a float.
        assumed.append("alpha is 1 and beta is 0")
    if flags.is_on("IndicesUsed") and mode in _EXTREMES:  # The driver then leaves out both factors.
        problem = _with_index(mode, x, axes, working=working)
    else:
        composer = Composer(working)
        y = composer.given("x", Operand(x)).reduced(mode, axes)
        composer.keep(blend(y, alpha, beta), "y", Operand(y.dims))
        factors = {} if (alpha, beta) == (1, 0) else {"alpha": alpha, "beta": beta}
        word = "" if working == "float" else f"compute_{working}"
        problem = composer.problem(label(_label(mode, x, y), word, **factors))
    yield Assuming(problem.stored(_REDUCE_TYPES[suffix]), tuple(assumed))


def _calculation(suffix: str, words: Sequence[str], is_logged: bool) -> Iterator[Made]:
    if "-n" in words:
        raise HipclaimError("MIOpen's logger leaves out the sizes; give them with --input, for -n")
    flags = _forward(words, _CALCULATION)
    mode = flags.choice("ReduceCalculationOp", {"1": "mul", "2": "add"})
    yield _calculated(flags, mode, flags.tensor("input")).stored(LOGGED_TYPES[suffix])


def _sum(suffix: str, words: Sequence[str], is_logged: bool) -> Iterator[Made]:
    if is_logged or words.count("-n") > 1:
        raise HipclaimError("MIOpen's logger leaves out the dim that is summed")
    flags = _forward(words, _SUM)
    yield _calculated(flags, "add", flags.sizes_but_zeros()).stored(LOGGED_TYPES[suffix])


def _extreme(suffix: str, words: Sequence[str], is_logged: bool) -> Iterator[Made]:
    flags = _forward(words, _EXTREME)
    flags.require_whole(is_logged, "ReduceExtremeOp")
    modes = {"1": ("min", False), "2": ("max", False), "3": ("min", True), "4": ("max", True)}
    (mode, has_values), x = flags.choice("ReduceExtremeOp", modes), flags.tensor("input")
    problem = _with_index(mode, x, (flags.axis("DimToReduce", x),), has_values=has_values)
    yield packed_if(is_logged, problem.stored(LOGGED_TYPES[suffix]))


def _argmax(suffix: str, words: Sequence[str], is_logged: bool) -> Iterator[Made]:
    if is_logged or suffix == "fp32":
        raise HipclaimError("MIOpen's logger does not give this call whole; use reduceextreme -O 2")
    flags = _forward(words, _ARGMAX)
    x = flags.sizes_but_zeros()
    problem = _with_index("max", x, (flags.axis("DimToReduce", x),), has_values=False)
    yield problem.stored(LOGGED_TYPES[suffix])


def _forward(words: Sequence[str], known: Mapping[str, Flag]) -> DriverFlags:
    flags = DriverFlags(words, known)
    flags.require_forward()
    return flags


def _calculated(flags: DriverFlags, mode: str, shape: Dims) -> Problem:
    composer = Composer()
    x, drops_nan = composer.given("x", Operand(shape)), flags.is_on("NanPropagation")
    if drops_nan:  # Whatever its name says, that flag makes a NaN count as 0.
        x = x.apply("cmp_eq", x).choose(x, 0)
    y = x.reduced(mode, (flags.axis("DimToReduce", shape),))
    composer.keep(y, "y", Operand(y.dims))
    return composer.problem(_label("nan" * drops_nan + mode, shape, y))


def _with_index(
    mode: str, shape: Dims, axes: Dims, *, has_values: bool = True, working: str = "float"
) -> Problem:
    """The index counts through the reduced dims. Of equal extremes it takes the first."""
    axes = tuple(sorted(set(axes)))
    if (count := prod(shape[axis] for axis in axes)) > _MOST_POSITIONS:
        raise HipclaimError(f"an index counts through at most {_MOST_POSITIONS:,} elements here")
    composer = Composer(working)
    x = composer.given("x", Operand(shape))
    extreme, position = x.reduced(mode, axes), positions(x, axes[0])
    for axis in axes[1:]:
        position = scaled(position, shape[axis]) + positions(x, axis)
    is_extreme = (x.apply("abs") if mode == "amax" else x).apply("cmp_eq", extreme)
    index = is_extreme.choose(position, count).reduced("min", axes)
    composer.keep(index.apply("identity"), "index", Operand(extreme.dims, "int32"))
    if has_values:
        composer.keep(extreme.apply("identity"), "y", Operand(extreme.dims))
    return composer.problem(_label(f"{mode}_index" if has_values else f"arg{mode}", shape, extreme))


def _label(mode: str, x: Dims, y: Term) -> str:
    return f"{mode}_{sizes(x)}_to_{sizes(y.dims)}"


DRIVERS = {
    "reduce": Driver(_REDUCE, tuple(_REDUCE_TYPES), _reduce),
    "reducecalculation": Driver(_CALCULATION, tuple(LOGGED_TYPES), _calculation),
    "reduceextreme": Driver(_EXTREME, tuple(LOGGED_TYPES), _extreme),
    "sum": Driver(_SUM, tuple(LOGGED_TYPES), _sum),
    "argmax": Driver(_ARGMAX, tuple(LOGGED_TYPES), _argmax),
}
