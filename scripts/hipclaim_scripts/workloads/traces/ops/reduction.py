"""Calls of sums, means, extremes, norms and variances."""

from collections.abc import Callable, Iterator
from functools import partial
from math import inf, prod

from hipclaim.authoring.ops.composing import Composer, Term
from hipclaim.authoring.problem import Operand, sizes
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.graph.node import Dims
from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.traces.calls import Call, Converter, Tensor, Wrapper
from hipclaim_scripts.workloads.traces.memory import packed, stored
from hipclaim_scripts.workloads.traces.ops import _results
from hipclaim_scripts.workloads.traces.ops._results import BOOLEAN, FLOAT, INT64, is_float
from hipclaim_scripts.workloads.wanted import Assuming, Refused

Formula = Callable[[Term, Dims], Term]
_NORMS = {1: "norm1", 2: "norm2", inf: "amax"}


def _mode(mode: str) -> Formula:
    return lambda x, axes: x.reduced(mode, axes)


def _case(call: Call, formula: Formula, dims: Dims, type: str, word: str = "") -> Assuming:
    """Over these dims of the first argument, or all if there are none."""
    x, out = call.tensor(0), call.args[-1] if len(call.args) > 1 else None
    shape = x.dims or (1,)
    axes = tuple(sorted({_results.axis_of(dim, x) for dim in dims} or range(len(shape))))
    reduced = tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    y, assumed = packed(reduced, out.type if isinstance(out, Tensor) else type), True
    if isinstance(out, Tensor) and prod(out.dims) == prod(reduced):
        y, assumed = _results.unsqueezed(out, reduced), False
    is_narrowed = DATA_TYPES[y.dtype].precision < DATA_TYPES[x.dtype].precision
    if is_narrowed and formula not in (_any, _all):
        raise HipclaimError("it rounds its input to a narrower type first")
    composer = Composer(_results.working_type(y.type))
    source = composer.given("x", Operand(shape))
    is_cast = x.type == BOOLEAN or is_float(x.type) != is_float(y.type)
    result = formula(source.apply("identity") if is_cast else source, axes)
    composer.keep(result, "y", Operand(reduced))
    name = call.name.removeprefix("aten::").replace("_", "")
    problem = composer.problem(f"{name}{word}_{sizes(shape)}_to_{sizes(reduced)}")
    return Assuming(stored(problem, x=x, y=y), (_results.STRIDES_ASSUMED,) * assumed)


def _accumulation(mode: str, call: Call) -> Iterator[Assuming]:
    """(x, dtype) or (x, dims, keepdim, dtype)."""
    x, has_dims = call.tensor(0), len(call.args) > 3
    type = _results.type_asked(call, 3 if has_dims else 1, x.type if is_float(x.type) else INT64)
    yield _case(call, _mode(mode), call.integers(1, ()) if has_dims else (), type)


def _plain(formula: Formula, result: Callable[[str], str], call: Call) -> Iterator[Assuming]:
    """(x) or (x, dims, keepdim). `result` gives the output's type from x's."""
    dims = call.integers(1, ()) if len(call.args) > 2 else ()
    yield _case(call, formula, dims, result(call.tensor(0).type))


def _same(type: str) -> str:
    return type


def _truth(type: str) -> str:
    return type if type == "unsigned char" else BOOLEAN


def _real(type: str) -> str:
    return type if is_float(type) else FLOAT


def _extreme(mode: str, call: Call) -> Iterator[Assuming | Refused]:
    if any(call.inside("aten::maximum", "aten::minimum")):
        raise Wrapper
    if len(call.args) > 1 and isinstance(call.args[1], Tensor):
        raise HipclaimError("its second tensor may be an operand or its output")
    yield from _plain(_mode(mode), _same, Call(call.name, call.args[:3]))
    if len(call.args) > 1:
        yield Refused("no op gives the index of an extreme; only the values are converted")


def vector_norm(call: Call) -> Iterator[Assuming]:
    """(x, order, dims, keepdim, dtype)."""
    if (order := call.number(1, 2)) not in _NORMS:
        raise HipclaimError("a reduction has norms of the orders 1, 2 and infinity alone")
    has_dims = len(call.args) > 3
    type = _results.type_asked(call, 4 if has_dims else 2, call.tensor(0).type)
    dims = call.integers(2, ()) if has_dims else ()
    yield _case(call, _mode(_NORMS[order]), dims, type, f"{order:g}")


def _variance(call: Call, *, root: bool) -> Iterator[Assuming]:
    """(x, unbiased) or (x, dims, correction, keepdim)."""
    has_dims = len(call.args) > 3
    correction = call.number(2 if has_dims else 1, 1)

    def formula(x: Term, axes: Dims) -> Term:
        if (freedom := prod(x.dims[axis] for axis in axes) - correction) <= 0:
            raise HipclaimError("it has too few elements for a variance")
        deviation = x - x.reduced("avg", axes)
        variance = (deviation * deviation).reduced("add", axes) / freedom
        return variance.apply("sqrt") if root else variance

    yield _case(call, formula, call.integers(1, ()) if has_dims else (), call.tensor(0).type)


def _logsumexp(x: Term, axes: Dims) -> Term:
    largest = x.reduced("max", axes)
    return (x - largest).apply("exp").reduced("add", axes).apply("log") + largest


def _any(x: Term, axes: Dims) -> Term:
    return x.apply("abs").reduced("max", axes) > 0


def _all(x: Term, axes: Dims) -> Term:
    return x.apply("abs").reduced("min", axes) > 0


CONVERTERS: dict[str, Converter] = {
    "aten::sum": partial(_accumulation, "add"),
    "aten::mean": partial(_accumulation, "avg"),
    "aten::prod": partial(_accumulation, "mul"),
    "aten::amax": partial(_plain, _mode("max"), _same),
    "aten::amin": partial(_plain, _mode("min"), _same),
    "aten::max": partial(_extreme, "max"),
    "aten::min": partial(_extreme, "min"),
    "aten::any": partial(_plain, _any, _truth),
    "aten::all": partial(_plain, _all, _truth),
    "aten::logsumexp": partial(_plain, _logsumexp, _real),
    "aten::linalg_vector_norm": vector_norm,
    "aten::norm": vector_norm,
    "aten::var": partial(_variance, root=False),
    "aten::std": partial(_variance, root=True),
}
