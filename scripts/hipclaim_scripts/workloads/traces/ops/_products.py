"""What convolutions, products of matrices and pooling have in common."""

from dataclasses import replace

from hipclaim.authoring.problem import Problem
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.graph.node import Dims
from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.traces.calls import Tensor
from hipclaim_scripts.workloads.traces.memory import stored
from hipclaim_scripts.workloads.traces.ops._results import working_type
from hipclaim_scripts.workloads.wanted import Assuming


def no_tf32(x: Tensor) -> tuple[str, ...]:
    return ("no TF32, though PyTorch may have used it",) * (x.dtype == "float")


def check_floats(first: Tensor, *others: Tensor) -> None:
    if not DATA_TYPES[first.dtype].is_float:
        raise HipclaimError("this op is converted only for floating-point tensors")
    if any(other.type != first.type for other in others):
        raise HipclaimError("its tensors differ in type")


def per_axis(values: Dims, axes: int) -> Dims:
    """PyTorch takes one value for all of them."""
    if len(values) not in (1, axes):
        raise HipclaimError("a list does not have one value for each spatial dim")
    return values * (axes // len(values))


def followed(
    problem: Problem, tensors: dict[str, Tensor], result: str, step: Problem
) -> tuple[Problem, str]:
    """With a pointwise step on `result`, whose entry in `tensors` moves to the new result."""
    output = tensors.pop(result)
    between = replace(problem.operands[result], dtype=working_type(output.type))
    problem = problem.with_operands(**{result: between}).then(step, in_0=result)
    result = problem.steps[-1].ports["out_0"]
    tensors[result] = output
    return problem, result


def case(problem: Problem, tensors: dict[str, Tensor], *assumed: str) -> Assuming:
    is_set = "compute_data_type" in problem.steps[0].attrs
    if not is_set and any(tensor.dtype == "double" for tensor in tensors.values()):
        problem = problem.computed_in("double")
    return Assuming(stored(problem, **tensors), assumed)
