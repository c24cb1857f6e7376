"""Which op called which. A trace says so only by their times, and its events are in no order."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.traces.events import Details, Event

T = TypeVar("T")

MOST_DISTINCT = 10**6
DEEPEST = 200
# Some versions round each start and each duration to this many nanoseconds.
_ROUNDING = 1000
_OPS = ("cpu_op", "Operator")
_DRIVER_CALLS = ("cuda_runtime", "cuda_driver", "Runtime")
_KERNELS = ("kernel", "Kernel")
_NO_DETAILS = Details()


class Head(NamedTuple):
    """An op with the JSON of its arguments, or a kernel with none."""

    name: str
    lists: tuple[bytes, ...] = ()


class Node(NamedTuple):
    head: int
    inner: tuple[int, ...] = ()


@dataclass
class Forest:
    """Calls that are alike to the last of the ops inside them are one node."""

    heads: list[Head] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)  # Each after those inside it.
    roots: Counter[int] = field(default_factory=Counter)  # How often each node is outermost.


class _Span(NamedTuple):
    thread: int
    start: int
    end: int
    op_id: int
    head: int
    launch: int  # Its correlation, or -1 for an op.


class _Numbers(dict[T, int]):
    """Numbers its keys as they come."""

    def __missing__(self, key: T) -> int:
        if len(self) == MOST_DISTINCT:
            raise HipclaimError(f"has more than {MOST_DISTINCT} distinct calls; trace fewer steps")
        self[key] = number = len(self)
        return number


def nest(events: Iterable[Event]) -> Forest:
    heads: _Numbers[tuple[str, tuple[bytes, ...]]] = _Numbers()
    threads: _Numbers[tuple[int | str, int | str]] = _Numbers()
    # Millions of them, so they are rows of machine words.
    spans, kernels = array("q"), array("q")
    for event in events:
        if event.ph != "X":
            continue
        details, name = event.args or _NO_DETAILS, event.name
        try:
            if event.cat in _OPS:
                lists = (details.dims, details.strides, details.types, details.values)
                head, launch = heads[name, tuple(map(bytes, lists))], -1
            elif event.cat in _DRIVER_CALLS and "Launch" in name and "HostFunc" not in name:
                head, launch = heads[name, ()], details.correlation
            else:
                if event.cat in _KERNELS:
                    kernels.extend((details.correlation, heads[name, ()]))
                continue
            start = round(event.ts * 1000)
            end = start + round(event.dur * 1000)
            spans.extend((threads[event.pid, event.tid], start, end, details.op_id, head, launch))
        except (OverflowError, ValueError):
            raise HipclaimError(
                f"is damaged: a time or an id of {name!r} is out of range"
            ) from None
    forest = Forest([Head(*head) for head in heads])
    graphs = [at for at, head in enumerate(forest.heads) if "GraphLaunch" in head.name]
    _grow(forest, _in_order(spans, kernels, graphs))
    return forest


def _in_order(spans: "array[int]", kernels: "array[int]", graphs: list[int]) -> Iterator[_Span]:
    """By thread and start. A launch has the head of its kernel, unless it replays a graph."""
    import numpy as np

    rows = np.frombuffer(spans, np.int64).reshape(-1, len(_Span._fields))
    thread, start, _, op_id, head, launch = rows.T
    correlation, kernel = np.frombuffer(kernels, np.int64).reshape(-1, 2).T
    is_op = launch < 0
    _, which, of = np.intersect1d(launch, correlation, return_indices=True)
    head[which] = np.where(np.isin(head[which], graphs), head[which], kernel[of])
    # Some versions number a thread in one way for its ops, and in another for its launches.
    ops = np.flatnonzero(is_op)
    strays = np.flatnonzero(~np.isin(thread, thread[ops]) & (op_id != launch) & (op_id > 0))
    if strays.size and ops.size:
        ops = ops[np.argsort(op_id[ops])]
        owners = ops[np.searchsorted(op_id[ops], op_id[strays]).clip(max=ops.size - 1)]
        is_known = op_id[owners] == op_id[strays]
        thread[strays[is_known]] = thread[owners[is_known]]
    order = np.lexsort((-rows[:, 2], op_id, ~is_op, start, thread))
    for at in range(0, order.size, 2**14):
        yield from map(_Span._make, rows[order[at : at + 2**14]].tolist())
    for unlaunched in kernel[~np.isin(correlation, launch[~is_op])]:
        yield _Span(-1, 0, 0, 0, int(unlaunched), 0)


def _grow(forest: Forest, spans: Iterable[_Span]) -> None:
    nodes: _Numbers[tuple[int, tuple[int, ...]]] = _Numbers()
    stack: list[tuple[_Span, list[int]]] = []

    def close() -> None:
        span, inner = stack.pop()
        node = nodes[span.head, tuple(inner)]
        if stack:
            stack[-1][1].append(node)
        else:
            forest.roots[node] += 1

    for span in spans:
        while stack and not _holds(stack[-1][0], span):
            close()
        stack.append((span, []))
        if len(stack) > DEEPEST:
            raise HipclaimError(f"has ops nested more than {DEEPEST} deep")
    while stack:
        close()
    forest.nodes = [Node(*node) for node in nodes]


def _holds(outer: _Span, span: _Span) -> bool:
    """In doubt it does not, as an op that is taken for a part of another is not counted."""
    return (
        outer.launch < 0
        and outer.thread == span.thread
        and span.start + span.end < 2 * outer.end
        and span.end <= outer.end + _ROUNDING
    )
