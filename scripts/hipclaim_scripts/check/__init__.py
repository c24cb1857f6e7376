"""`hipclaim.check`: one kernel against one formula, in one call and with no suite."""

import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from hipclaim.engine.plan import Numerics
from hipclaim.ops.user.bound import Bound
from hipclaim.ops.user.op import UserOp, Using
from hipclaim_scripts.check.options import Options, refuse_clashes
from hipclaim_scripts.check.problem import Problems
from hipclaim_scripts.check.runner import Runner
from hipclaim_scripts.check.search import search
from hipclaim_scripts.check.verdict import Checked, CheckFailed, CheckWarning, NoDevice

__all__ = ["CheckFailed", "CheckWarning", "Checked", "NoDevice", "check"]


def check(
    kernel: Callable[..., Any],
    formula: Callable[..., Any] | UserOp,
    /,
    *,
    dtype: Any = None,
    using: Using | None = None,
    numerics: Numerics | None = None,
    deterministic: bool | None = None,
    outputs: str | Sequence[str] | None = None,
    domains: Mapping[str, Any] | None = None,
    types: Mapping[str, Any] | None = None,
    layout: str | Mapping[str, str | Sequence[int]] | None = None,
    bound: Bound | Mapping[str, Bound] | None = None,
    device: Any = None,
    arch: str | None = None,
    seed: int | None = None,
    timeout: float | None = None,
    budget: float | None = None,
    arguments: Mapping[str, Any] | None = None,
    **given: Any,
) -> Checked:
    """Raise `AssertionError` unless `kernel`, a function of PyTorch tensors, computes `formula`.

    Each input's dims and each attribute go by name: `x=(37, 4099), eps=1e-6`. A dim may be a
    `range`, or the name of one: `x=("m", "n"), w=("n",), m=range(1, 65), n=range(1, 5000)`.
    The formula is NumPy's unless `using="torch"`. docs/guide/check.md has the other options.
    """
    __tracebackhide__ = True
    chosen = {
        name: value
        for name, value in locals().items()
        if name in Options.__dataclass_fields__ and value is not None
    }
    started = time.perf_counter()
    try:
        refuse_clashes(formula, chosen, arguments or {}, given)
        options = Options(**chosen)
        problems = Problems(formula, {**given, **(arguments or {})}, options)
        runner = Runner(kernel, problems, options)
        checked = search(problems, runner, options, started)
    except (CheckFailed, NoDevice, TypeError, ValueError) as error:
        raise error.with_traceback(None) from None
    for warning in checked.warnings:
        warnings.warn(warning, CheckWarning, stacklevel=2)
    return checked
