"""`MIOpenDriver pool`, after MIOpen's driver/pool_driver.hpp and src/pooling_api.cpp."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from hipclaim.authoring.form import dims, integers, one_of
from hipclaim.authoring.ops.resample import pooling, pooling_gradient
from hipclaim.authoring.problem import Draft, Problem, sizes
from hipclaim.authoring.storage import Storage
from hipclaim.graph.node import Dims
from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.logs.flags import Flag, data_files, without_effect
from hipclaim_scripts.workloads.logs.miopen.shared import (
    COMMON,
    PAD_VALUE,
    PASSES,
    TYPES,
    Driver,
    DriverFlags,
    input_sizes,
    layouts,
    per_axis_flags,
)

# Unlike in `conv`, -v is the height's stride and -u the width's.
_PER_AXIS = {"win": ("Zyx", "3"), "pool_stride": ("svu", "1"), "pad": ("opq", "0")}
_SHARED = {
    **COMMON,
    **PAD_VALUE,
    # The first two describe MIOpen's workspace, where it keeps a maximum's index for itself.
    **without_effect(index_position="M", index_type="I", print="P", dump_root="l", mt="U"),
    **data_files(in_data="j", out_data="k"),
    **per_axis_flags(_PER_AXIS),
    "forw": Flag("F", "0"),
    "mode": Flag("m", "max"),
    "pad_mode": Flag("z", "default", "give the padding itself, with -p and -q"),
}
_BY_TENSORS = _SHARED | {
    "input": Flag("W", "100x3x32x32,NCHW"),
    "dinput": Flag("D"),
    "output": Flag("O"),
    "doutput": Flag("H"),
}
# Older versions give each size a flag. The oldest had -u for the height, and no line shows that.
_BY_SIZES = _SHARED | input_sizes(batch=100) | {"spatial_dim": Flag("d", "2"), "in_d": Flag("D")}
FLAGS = _BY_TENSORS | _BY_SIZES
_SIZE_FLAGS = ("-n", "-c", "-H", "-W", "--batchsize", "--in_channels", "--in_h", "--in_w")

# A layout's name, or strides.
_Memory = str | Dims


def _drafts(suffix: str, words: Sequence[str], is_logged: bool) -> Iterator[Draft]:
    has_sizes = any(flag in _SIZE_FLAGS and value.isdigit() for flag, value in pairwise(words))
    flags = DriverFlags(words, _BY_SIZES if has_sizes else _BY_TENSORS)
    flags.require_whole(is_logged, "forw", "time")
    if has_sizes:
        axes = flags.choice("spatial_dim", {"2": 2, "3": 3})
        if axes == 3 and not flags.text("in_d"):
            raise flags.refusal("spatial_dim", "give the depth too, with -D")
        x = flags.input_dims(axes)
    else:
        x = flags.tensor("input")
    if (axes := len(x) - 2) not in (2, 3):
        raise flags.refusal("input", "needs 4 or 5 sizes")
    forward, backward = flags.choice("forw", PASSES)
    mode = flags.choice("mode", {"max": "max", "avg": "avgexcl", "avg_in": "avgincl"})
    problem = pooling(
        mode,
        x,
        flags.per_axis("win", axes),
        stride=flags.per_axis("pool_stride", axes),
        pad=flags.per_axis("pad", axes),
        padding_mode="neg_inf_pad" if mode == "max" else "zero_pad",
        index="int32" if mode == "max" and backward else None,
    )
    memory = {} if has_sizes else _memory_by_port(flags, x, problem.operands["y"].dims)
    if forward:
        yield _stored(problem, TYPES[suffix], memory)
    if backward:
        yield _stored(pooling_gradient(problem), TYPES[suffix], memory)


def _memory_by_port(flags: DriverFlags, x: Dims, y: Dims) -> dict[str, _Memory]:
    """The output follows the input's layout if that is named, but not its strides."""

    def memory(name: str, shape: Dims, default: _Memory) -> _Memory:
        return flags.read(name, lambda text: _memory(text, shape) or default)

    of_x = memory("input", x, "channels_first")
    of_y = memory("output", y, of_x if isinstance(of_x, str) else "channels_first")
    return {"x": of_x, "y": of_y, "dx": memory("dinput", x, of_x), "dy": memory("doutput", y, of_y)}


def _memory(descriptor: str, shape: Dims) -> _Memory | None:
    given, _, arrangement = descriptor.partition(",")
    if given and dims(given) != shape:
        raise HipclaimError(f"its sizes must be {sizes(shape)}")
    if arrangement[:1].isdigit():
        return integers(arrangement)
    named = layouts(len(shape) - 2)
    return named[one_of(named)(arrangement)] if arrangement else None


def _stored(problem: Problem, dtype: str, memory: dict[str, _Memory]) -> Draft:
    words: dict[str, str] = {}
    for name, operand in problem.operands.items():
        own = memory.get(name, "channels_first")
        if name == "index":
            own = words.get("y") or words["dy"]
        named = {
            Storage(layout=layout).tensor(0, name, operand.dims).strides: layout
            for layout in ("channels_last", "channels_first")
        }
        words[name] = own if isinstance(own, str) else named.get(own, "channels_first")
        if not isinstance(own, str):
            problem = problem.with_strides(**{name: own})
    return problem.stored(f"{dtype} {next(iter(words.values()))}", **words)


DRIVERS = {"pool": Driver(FLAGS, tuple(TYPES), _drafts)}
