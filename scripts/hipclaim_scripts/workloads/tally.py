"""The table of what became of each call in a workload."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from hipclaim.util.printing import aligned, counted, first_few
from hipclaim_scripts.workloads.wanted import Unconverted
from hipclaim_scripts.workloads.workload import Workload

_FEW_REFUSALS = 30  # Of more, only the most frequent of each op and reason is shown.
_FEW_NAMES = 8
_WIDTH = 100


def tally(workload: Workload, *, in_full: bool) -> Iterator[str]:
    yield from _by_op(workload)
    if assumed := workload.assumed:
        yield from ("", "Assumed, since the file does not record it:")
        yield from (f"  {clause} ({counted(n, 'problem')})" for clause, n in assumed.most_common())
    by_reason: dict[str, Counter[str]] = defaultdict(Counter)
    for one in workload.ignored:
        by_reason[one.reason][one.name] += one.calls
    for reason, calls in by_reason.items():
        yield from _named(f"No case is needed ({reason})", calls, in_full)
    if workload.left_out:
        yield from _named("Left out, as asked", workload.left_out, in_full=True)
    if workload.unconverted:
        yield ""
        yield from list_refusals(workload.unconverted, in_full=in_full)


def _by_op(workload: Workload) -> Iterator[str]:
    calls, problems, refused = Counter[str](), Counter[str](), Counter[str]()
    for problem in workload.problems:
        calls.update(problem.calls_by_name)
        problems.update(problem.calls_by_name.keys())
    for one in workload.unconverted:
        calls[one.name or "other"] += one.calls
        refused[one.name or "other"] += 1
    counts = [(name, n, problems[name], refused[name]) for name, n in calls.most_common()]
    counts.append(("All", workload.calls, len(workload.problems), len(workload.unconverted)))
    rows = [[name, *(f"{n:,}" for n in numbers)] for name, *numbers in counts]
    yield from aligned([["Op", "Calls", "Problems converted", "Not converted"], *rows], numbers=3)


def _named(title: str, calls: Counter[str], in_full: bool) -> Iterator[str]:
    yield from ("", f"{title}, for {counted(calls.total(), 'call')}:")
    # A name's own spaces are no place to wrap.
    listed = [f"{name} ({n:,})".replace(" ", "\0") for name, n in calls.most_common()]
    names = first_few(listed, len(listed) if in_full else _FEW_NAMES)
    lines = textwrap.wrap(names, _WIDTH, break_long_words=False, break_on_hyphens=False)
    yield from ("  " + line.replace("\0", " ") for line in lines)


def list_refusals(refusals: Sequence[Unconverted], *, in_full: bool = True) -> Iterator[str]:
    """Each reason once, below the calls that it is about."""
    yield f"Could not convert {len(refusals):,}:"
    alike: dict[str, dict[str, list[Unconverted]]] = defaultdict(lambda: defaultdict(list))
    for one in sorted(refusals, key=lambda one: -one.calls):
        alike[one.reason][one.name].append(one)
    limit = len(refusals) if in_full or len(refusals) <= _FEW_REFUSALS else 1
    for reason, by_name in alike.items():
        for group in by_name.values():
            yield from (f"  {one.origin}{times(one.calls)}" for one in group[:limit])
            if rest := group[limit:]:
                calls = counted(sum(one.calls for one in rest), "call")
                yield f"  and {len(rest):,} more like it ({calls}), which --all lists"
        yield f"      {reason}"


def times(calls: int) -> str:
    return f"  ({calls:,} calls)" if calls > 1 else ""
