"""What the calls of norms share."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from hipclaim.authoring.problem import Problem
from hipclaim.ops._norm import PARAMETERS, STATISTICS
from hipclaim_scripts.workloads.traces.calls import Tensor
from hipclaim_scripts.workloads.traces.memory import packed, stored, suggests_channels_last
from hipclaim_scripts.workloads.traces.ops._results import STRIDES_ASSUMED, is_dense, working_type
from hipclaim_scripts.workloads.wanted import Assuming

_ABSENT = {"scale": 1.0, "bias": 0.0}
_ABSENT_ASSUMED = "a norm's weight or bias that is None is a tensor, of ones or zeros at first"
_SAVED_ASSUMED = "a norm saves its statistics in fp32 at least, as on a GPU"


def gradients_assumed(mask: Sequence[bool]) -> tuple[str, ...]:
    return () if all(mask) else ("gradients that were not asked for are computed too",)


def norm_case(
    problem: Problem, large: Mapping[str, Tensor], small: Mapping[str, Tensor | None], *assumed: str
) -> Assuming:
    """`small` has the parameters and statistics that the call was given, at the operands' dims."""
    x, notes = large["x"], [STRIDES_ASSUMED, *assumed]
    wide = working_type(x.type)
    given = {name: tensor for name, tensor in small.items() if tensor}
    parameter_type = next((given[name].type for name in PARAMETERS if name in given), x.type)
    tensors = dict(large)
    for name, operand in problem.operands.items():
        if name in _ABSENT and name not in given:
            fixed = replace(operand, recipe={"kind": "fixed", "value": _ABSENT[name]})
            problem = problem.with_operands(f"no{name}", **{name: fixed})
            notes.append(_ABSENT_ASSUMED)
        if name in STATISTICS and name not in given and x.dtype != wide:
            notes.append(_SAVED_ASSUMED)
        if name in (*PARAMETERS, *STATISTICS):
            own = given.get(name) or packed(
                operand.dims, parameter_type if name in PARAMETERS else wide
            )
            # The strides of its dims of size 1 mean nothing, so they follow x's layout.
            usual = packed(own.dims, own.type, suggests_channels_last(x))
            is_usual = is_dense(own) and sum(size > 1 for size in own.dims) < 2
            tensors[name] = usual if is_usual else own
    problem = problem.with_attrs(compute_data_type=wide)
    return Assuming(stored(problem, **tensors), tuple(dict.fromkeys(notes)))
