"""Makes the lanes of a wave meet wherever one could otherwise see that they are not in lockstep.

Lanes run one after another from meeting to meeting. That is the same as lockstep so long as no two
accesses in between can conflict, so most loads need no meeting at all.
"""

from collections.abc import Mapping
from functools import reduce
from itertools import accumulate
from operator import or_

from hipclaim_runner.devices.host.rewrite.flow import Flow
from hipclaim_runner.devices.host.rewrite.steps import READS, WRITES, Role, Step, Steps

_MEET = "call void @hipclaim_meet()"
_BITS = (1, 2, 4, 8)


def touches_of(steps: Steps) -> int:
    return reduce(or_, (step.touches for step in steps if isinstance(step, Step)), 0)


def add_meetings(flow: Flow, blocks: Mapping[str, Steps], on_entry: int) -> None:
    """`on_entry` is what other lanes may have touched, or may yet touch, before the function."""
    touches = [touches_of(blocks[label]) for label in flow.order]
    counts = {bit: [0, *accumulate(bool(each & bit) for each in touches)] for bit in _BITS}

    def touched_in(places: range) -> int:
        return sum(bit for bit in _BITS if counts[bit][places.stop] > counts[bit][places.start])

    # What lies between a lane's last meeting and each block, on its own path or on any other.
    pending = dict.fromkeys(flow.order, 0) | {flow.order[0]: on_entry}
    has_grown = True
    while has_grown:
        has_grown = False
        for label in flow.order:
            successors = flow.successors[label]
            # One meeting before a loop may spare one in each pass.
            heads = (head for to in successors for head in flow.entered(label, to))
            ahead = [touched_in(range(flow.place[head], flow.loop_end[head])) for head in heads]
            left = _meet_within(blocks[label], pending[label], reduce(or_, ahead, 0))
            for to in successors:
                merged = pending[to] | left | touched_in(flow.passed_over(label, to))
                has_grown |= merged != pending[to] and flow.place[to] <= flow.place[label]
                pending[to] = merged


def _meet_within(steps: Steps, pending: int, ahead: int) -> int:
    """Returns what is pending at the block's end."""
    *body, terminator = steps
    steps.clear()
    for step in body:
        if isinstance(step, Step):
            if step.role in (Role.MEETS, Role.BARRIER):
                pending = 0
            elif step.role is Role.ALONE and _conflict(pending, step.touches):
                steps.append(Step(_MEET, step.location, role=Role.MEETS))
                pending = 0
            pending |= step.touches
        steps.append(step)
    if _conflict(pending, ahead):
        steps.append(Step(_MEET, None, role=Role.MEETS))
        pending = 0
    steps.append(terminator)
    return pending


def _conflict(one: int, other: int) -> bool:
    return bool(_written(one) & _used(other) or _used(one) & _written(other))


def _written(touches: int) -> int:
    return (touches & WRITES) >> 2


def _used(touches: int) -> int:
    return touches & READS | _written(touches)
