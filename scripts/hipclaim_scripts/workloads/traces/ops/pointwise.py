"""Calls of pointwise ops: plain, in place, and with `out`. `_formulas` says what each computes."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from inspect import signature

from hipclaim.authoring.ops.composing import Composer, broadcast
from hipclaim.authoring.ops.pointwise import spelled
from hipclaim.authoring.problem import Operand, between, scalar, sizes
from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.traces.calls import Call, Converter, Scalar, Tensor
from hipclaim_scripts.workloads.traces.memory import packed, stored
from hipclaim_scripts.workloads.traces.ops import _results
from hipclaim_scripts.workloads.traces.ops._formulas import RULES, Rule
from hipclaim_scripts.workloads.traces.ops._results import BOOLEAN, FLOAT, is_float, working_type
from hipclaim_scripts.workloads.wanted import Assuming

Arguments = Mapping[str, Tensor | Scalar | None]

_PROMOTING = ("x", "y", "z", "dy")
# These take a Python number as a tensor with no dims, whose value is not recorded.
_WRAPPING = ("add", "sub", "mul", "div", "floor_divide")
_STAND_INS: dict[str, Scalar] = {"double": 0.75, "int64": 2, "boolean": True}
_MAY_BE_NONE = ("is_training", "buffer")
_NUMBER_ASSUMED = "a Python number, whose value a trace lacks, is a run-time scalar"
# A trace lacks `approximate`, but a GPU's kernel is named for its branch. The first is for tanh.
_GELU_BRANCH = re.compile(r"Gelu\w*CUDAKernelImpl\([^()]*\)::\{lambda\(\)#([12])\}")
_GELU_ASSUMED = "GELU is the exact one, as a trace does not record `approximate`"
_APART_ASSUMED = "a result that PyTorch writes over its input goes to a buffer of its own"


def pointwise(name: str, call: Call, *, in_place: bool = False) -> Iterator[Assuming]:
    rule = RULES[name]
    given, out = _bound(name, call)
    tensors = {n: x for n, x in given.items() if isinstance(x, Tensor) and n != "buffer"}
    if not tensors:
        raise HipclaimError("no argument is recorded as a tensor")
    if any(0 in x.dims for x in tensors.values()):
        return
    first, dims = next(iter(tensors)), broadcast(x.dims for x in tensors.values())
    numbers = _wrapped_numbers(tensors) if name in _WRAPPING else {}
    common = _results.promoted(
        [numbers.get(n, x) for n, x in given.items() if n in _PROMOTING and x is not None]
    )
    if rule.result == "float" and not is_float(common):
        common = FLOAT
    if rule.result == "boolean":
        given = {n: _as_compared(x, common) for n, x in given.items()}
    assumed = [*rule.assumed, *[_NUMBER_ASSUMED] * bool(numbers)]
    if name.startswith("gelu"):
        branches = {found[1] for each in call.kernels if (found := _GELU_BRANCH.search(each))}
        given = {**given, "approximate": branches == {"1"}}
        assumed += [_GELU_ASSUMED] * (not branches)
    if name == "pow" and "x" not in tensors:
        rule = replace(rule, layout="contiguous")
    if in_place:
        out = tensors[first]
    elif out is None or out.dims != dims:  # PyTorch resizes it.
        usual = {"boolean": BOOLEAN, "first": tensors[first].type}.get(rule.result, common)
        out = _new_output(rule, list(tensors.values()), (out.type if out else usual))
        assumed.append(_results.STRIDES_ASSUMED)

    composer = Composer(working_type(common))
    terms = {
        n: composer.given(n, _operand(x, numbers.get(n), composer.working, _range(rule, n, x, out)))
        for n, x in tensors.items()
    }
    try:
        result = rule.formula(*(terms.get(n, x) for n, x in given.items()))
    except (TypeError, AttributeError):  # A number where a tensor must be, or the reverse.
        raise HipclaimError("no conversion of its form with these kinds of arguments") from None
    # With a factor such as 0.999, an update in place could not be told from doing nothing.
    is_updated = in_place and not _numbers(given) and composer.reads_to_make(result, terms[first])
    composer.keep(result, first if is_updated else "out", Operand(out.dims or (1,)))
    problem = composer.problem(_label(name, given, is_updated))
    if in_place and not is_updated and first in problem.operands:
        assumed.append(_APART_ASSUMED)
    held = {n: x for n, x in (tensors | {"out": out}).items() if n not in numbers}
    named = {n: x for n, x in held.items() if n in problem.operands}
    yield Assuming(stored(problem, **named), tuple(assumed))


def _bound(name: str, call: Call) -> tuple[Arguments, Tensor | None]:
    """The arguments by the formula's names for them, and `out`."""
    parameters = signature(RULES[name].formula).parameters
    count, (*_, last) = len(parameters), call.args or (None,)
    if name == "div" and call.args[count : count + 1] == (None,):
        raise HipclaimError("the trace does not record rounding_mode")
    out = last if len(call.args) == count + 1 and isinstance(last, Tensor) else None
    needed = sum(each.default is each.empty for each in parameters.values())
    if not needed <= len(call.args) <= count + bool(out):
        raise HipclaimError(f"no conversion of its form with {len(call.args)} arguments")
    given: dict[str, Tensor | Scalar | None] = {}
    for index, (key, value) in enumerate(zip(parameters, call.args, strict=False)):
        if isinstance(value, Tensor):
            given[key] = value if 0 in value.dims else call.tensor(index)
        elif value is None and (parameters[key].default is None or key in _MAY_BE_NONE):
            given[key] = None
        else:
            given[key] = value if isinstance(value, int) else call.number(index)
    return given, out


def _wrapped_numbers(tensors: Mapping[str, Tensor]) -> dict[str, Scalar]:
    """The operand that is likely one, with a value of its kind. It comes first only in reverse."""
    for name, x in reversed([*tensors.items()]):
        others = [other for key, other in tensors.items() if key != name]
        may_be = others and (name == "y" or others[0].dims)
        if may_be and not x.dims and x.dtype in _STAND_INS:
            return {name: _STAND_INS[x.dtype]}
    return {}


def _as_compared(x: Tensor | Scalar | None, common: str) -> Tensor | Scalar | None:
    """A number is rounded to the tensor's type first."""
    if not isinstance(x, int | float) or not is_float(common):
        return x
    import numpy as np

    from hipclaim.graph.arrays import rounded

    return float(rounded(np.array([x], float), _results.dtype_of(common))[0])


def _new_output(rule: Rule, inputs: list[Tensor], type: str) -> Tensor:
    out = packed(broadcast(x.dims for x in inputs), type)
    if rule.layout == "contiguous":
        return out
    ordered = inputs[::-1] if rule.layout == "last" else inputs
    return replace(out, strides=_results.elementwise_strides(ordered, out.dims))


def _range(rule: Rule, name: str, x: Tensor, out: Tensor) -> Mapping[str, object] | None:
    if is_float(x.type) and not is_float(out.type) and out.type != BOOLEAN:
        return between(0, 100)  # Every integer type holds these.
    return rule.ranges.get(name) if is_float(x.type) else None


def _operand(
    x: Tensor, number: Scalar | None, working: str, recipe: Mapping[str, object] | None
) -> Operand:
    if number is None:
        return Operand(x.dims or (1,), recipe=recipe)
    return scalar(float(number), "runtime", dtype=working)


def _numbers(given: Arguments) -> list[float]:
    """Those that the formula uses."""
    items = (item for item in given.items() if item != ("alpha", 1))
    return [x for _, x in items if isinstance(x, int | float) and not isinstance(x, bool)]


def _label(name: str, given: Arguments, is_updated: bool) -> str:
    shapes = (x.dims or (1,) for n, x in given.items() if isinstance(x, Tensor) and n != "buffer")
    words = [name.replace("_", ""), *["inplace"] * is_updated, *dict.fromkeys(map(sizes, shapes))]
    return "_".join([*words, *map(spelled, _numbers(given))])


CONVERTERS: dict[str, Converter] = {
    f"aten::{name}{ending}": partial(pointwise, name, in_place=bool(ending))
    for name in RULES
    for ending in ("", "_")
}
