"""How times and changes are shown."""

from statistics import median, quantiles

from hipclaim.suite.case import Case
from hipclaim_scripts.commands.bench.evidence import Change
from hipclaim_scripts.commands.bench.saved import Timed
from hipclaim_scripts.running.solvers import duration, with_parameters

# About where a GPU's fp32 arithmetic, and no longer its memory, sets the pace.
_FLOP_PER_BYTE = 8
_WORDS = {"slower": "SLOWER", "faster": "faster", "unsure": "unsure", "same": "within threshold"}


def times_line(role: str, case: Case, timed: Timed) -> str:
    seconds = median(timed.seconds)
    lower, _, upper = quantiles(timed.seconds, method="inclusive")
    spread = f"+-{(upper - lower) / 2 / seconds:.1%}"
    solver = with_parameters(timed.solver or "", timed.parameters)
    line = f"  {role:<9} {duration(seconds):>10} {spread:>8} {rate(case, seconds):>14}  {solver}"
    return line.rstrip()


def change_text(change: Change, threshold: float) -> str:
    slowest, fastest = change.speed_range
    word = _WORDS[change.classified(threshold)]
    return f"{change.speed:.3f}x ({slowest:.3g} to {fastest:.3g}), {word}"


def rate(case: Case, seconds: float) -> str:
    tensors = [t for t in case.graph.inputs + case.graph.outputs if t.value is None]
    # Holes are not moved, and an element that strides repeat is moved once.
    moved = sum(t.nbytes * min(t.size / t.span, 1) for t in tensors)
    flop = 2 * case.work()
    amount, unit = (flop, "FLOP/s") if flop >= _FLOP_PER_BYTE * moved else (moved, "B/s")
    for prefix, size in (("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if amount / seconds >= size:
            return f"{amount / seconds / size:.4g} {prefix}{unit}"
    return f"{amount / seconds:.4g} {unit}"
