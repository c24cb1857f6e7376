"""The two ways to test a kernel: `hipclaim.check`, and `torch.testing.assert_close`."""

import inspect
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import get_context
from typing import Any

import torch

import hipclaim
from benchmarks.formulas.catalog import TYPES, Function, Op, several
from benchmarks.formulas.ops import OPS
from benchmarks.formulas.sizes import dims_at
from benchmarks.formulas.table import Row, Trial

_TIME_LIMIT = 300  # A first compilation on a busy machine takes a minute.


def run(trial: Trial, compared: bool) -> Row:
    """Each method tries the sizes in turn, and stops at its first failure."""
    start = time.monotonic()
    kernel = OPS[trial.op].kernels[trial.kernel]
    row = Row(trial, kernel.faulty)
    for size in trial.sizes:
        try:
            row.bound_used = max(row.bound_used, _by_hipclaim(trial, size))
        except (AssertionError, TypeError, ValueError) as failure:
            row.outcome, row.message = str(getattr(failure, "outcome", "refused")), str(failure)
            break
    row.seconds = time.monotonic() - start
    if compared:
        row.close = _in_own_process(trial) if trial.kernel == "overrun" else _is_close(trial)
        torch.cuda.empty_cache()
    return row


def _formula(op: Op, size: str) -> tuple[Function, str]:
    # A NumPy formula runs on the CPU, which limits its size.
    if size == "large" or op.formula is op.in_torch:
        return op.in_torch, "torch"
    return op.formula, "numpy"


def _by_hipclaim(trial: Trial, size: str) -> float:
    op = OPS[trial.op]
    kernel, (formula, using) = op.kernels[trial.kernel], _formula(op, size)
    given: dict[str, Any] = dims_at(size, op.inputs)
    if not op.defined:
        given |= {"using": using, "outputs": op.outputs, "domains": op.domains, "types": op.types}
    with warnings.catch_warnings(action="ignore"):
        checked = hipclaim.check(
            kernel.build(),
            op.defined or formula,
            **given,
            dtype=trial.dtype,
            numerics=kernel.numerics,
            device=trial.device,
            timeout=_TIME_LIMIT,
        )
    # Either side of a tie is right, and the far one counts as the whole bound.
    has_ties = any(not op.type_of(port, torch.float).is_floating_point for port in op.outputs)
    return 0 if has_ties else float(checked.bound_used or 0)


def _in_own_process(trial: Trial) -> bool:
    """An overrun may corrupt the heap. If it ends the process, the test has caught it."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        try:
            return pool.submit(_is_close, trial).result()
        except BrokenProcessPool:
            return False


def _is_close(trial: Trial) -> bool:
    """On normal random inputs, against the formula in fp64, rounded to the output's type."""
    op, device = OPS[trial.op], "cpu" if trial.device == "host" else "cuda"
    kernel, dtype = op.kernels[trial.kernel].build(), TYPES[trial.dtype]
    torch.manual_seed(0)
    for size in trial.sizes:
        dims = dims_at(size, op.inputs)
        inputs = {p: _drawn(op, p, dims, device).to(op.type_of(p, dtype)) for p in op.inputs}
        exact = _in_fp64(*_formula(op, size), list(inputs.values()))
        wanted = [
            torch.as_tensor(value).to(device, op.type_of(port, dtype))
            for port, value in zip(op.outputs, several(exact), strict=True)
        ]
        try:
            torch.testing.assert_close(several(kernel(**inputs)), wanted)
        except AssertionError:
            return False
    return True


def _in_fp64(formula: Function, using: str, inputs: list[Any]) -> Any:
    wide = [t.to(torch.double if t.is_floating_point() else torch.long, copy=True) for t in inputs]
    return formula(*(tensor.cpu().numpy() if using == "numpy" else tensor for tensor in wide))


def _drawn(op: Op, port: str, dims: dict[str, tuple[int, ...]], device: str) -> Any:
    domain = op.domains.get(port)
    if isinstance(domain, hipclaim.Domain):  # The one with a structure: slots of a cache.
        return torch.randperm(dims["cache"][0], device=device)[: dims[port][0]]
    if callable(domain):
        domain = domain(*(dims[name] for name in inspect.signature(domain).parameters))
    if not op.type_of(port, torch.float).is_floating_point:
        lowest, highest = domain or (0, torch.iinfo(op.type_of(port, None)).max)
        return torch.randint(lowest, highest + 1, dims[port], device=device)
    if domain:
        return torch.empty(dims[port], device=device).uniform_(domain[0], min(domain[1], 1))
    return torch.randn(dims[port], device=device)
