"""What a formula hands back: its outputs, and the elements of them that it gives no value."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from hipclaim.graph.node import Op
from hipclaim.ops.user.calls import OpError

# A reference gives such an element an infinite bound, and one of these in place of a value.
# kernels/marks.hip has their twins.
UNWRITTEN, UNDEFINED = 1.25 * 2.0**400, 1.75 * 2.0**400

# Each a boolean array of the formula's own kind, and one of the above. A later one wins.
Marks = list[tuple[Any, float]]


@dataclass(frozen=True, eq=False)
class Marked:
    values: Any
    marks: Marks


def unwritten(values: Any, *, where: Any) -> Marked:
    """For a formula to return: a kernel must leave these elements of the output as they were."""
    return _marked("unwritten", values, where, UNWRITTEN)


def undefined(values: Any, *, where: Any) -> Marked:
    """For a formula to return: a kernel may leave anything in these elements of the output."""
    return _marked("undefined", values, where, UNDEFINED)


def _marked(name: str, values: Any, where: Any, mark: float) -> Marked:
    inner = values if isinstance(values, Marked) else Marked(values, [])
    if not hasattr(inner.values, "shape"):
        raise TypeError(f"{name} takes one output's array, not a {type(inner.values).__name__}")
    kind = str(getattr(where, "dtype", type(where).__name__))
    if "bool" not in kind or not hasattr(where, "shape"):
        raise TypeError(f"{name} needs an array of booleans as `where`, not {kind}")
    dims, given = list(inner.values.shape), list(where.shape)
    pairs = zip_longest(reversed(dims), reversed(given), fillvalue=1)
    if len(given) > len(dims) or any(size not in (1, wanted) for wanted, size in pairs):
        raise ValueError(f"{name}: `where` is {given}, which does not broadcast to {dims}")
    return Marked(inner.values, [*inner.marks, (where, mark)])


def results_of(
    op: Op, returned: Any, arguments: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Marks]]:
    """Each output's array and marks. An updated input that is not returned is its argument."""
    pure = [port for port in op.outputs if port not in op.inputs]
    if not isinstance(returned, Mapping):
        is_several = isinstance(returned, tuple) or type(returned) is list
        listed = returned if is_several else () if returned is None else [returned]
        ports = op.outputs if len(listed) == len(op.outputs) else pure
        if len(listed) != len(ports):
            raise _wrong_return(op, pure)
        returned = dict(zip(ports, listed, strict=True))
    if not set(pure) <= set(returned) <= set(op.outputs):
        raise _wrong_return(op, pure)
    found = {port: returned[port] if port in returned else arguments[port] for port in op.outputs}
    marked = {p: one if isinstance(one, Marked) else Marked(one, []) for p, one in found.items()}
    return {p: m.values for p, m in marked.items()}, {p: m.marks for p, m in marked.items()}


def _wrong_return(op: Op, pure: list[str]) -> OpError:
    cause = f"its function must return an array for each of {', '.join(op.outputs)}, in a tuple"
    if updated := [port for port in op.outputs if port not in pure]:
        cause += f"; or change {', '.join(updated)} in place, and return "
        cause += f"only {', '.join(pure)}" if pure else "nothing"
    return OpError(f"op {op.name}", cause)
