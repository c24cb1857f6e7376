"""Gives each step its site, and keeps each lane's key up to date.

A key tells how far a lane has come: for each loop around it the loop's site and the pass, and then
its own site. A function adds to its caller's key. A function's sites lie in one array, in the order
in which a wave comes to them, so keys compare as plain words.
"""

import re
from collections.abc import Mapping

from hipclaim_runner.devices.host.rewrite.flow import Flow
from hipclaim_runner.devices.host.rewrite.output import Output
from hipclaim_runner.devices.host.rewrite.source_lines import SourceLines
from hipclaim_runner.devices.host.rewrite.steps import SITE, Role, Step, Steps
from hipclaim_runner.devices.host.rewrite.syntax import NAME

_SITE_TYPE, _SITE_BYTES = "{ptr, ptr, i32, i32}", 24  # `Site` in runtime/scheduler/launch.hpp.
_PHI = re.compile(rf"%{NAME} = phi ")
_KEY = "ptr %hipclaim.thread, ptr %hipclaim.key"
_PROLOGUE = (
    "%hipclaim.thread = load ptr, ptr @hipclaim_thread",
    "%hipclaim.key = load ptr, ptr %hipclaim.thread",
)


class Sites:
    """Those of one function."""

    def __init__(self, output: Output, lines: SourceLines) -> None:
        self._output, self._lines = output, lines
        self._array = output.fresh("@hipclaim.sites")
        self._rows: list[str] = []

    def place(self, flow: Flow, blocks: Mapping[str, Steps]) -> dict[str, list[str]]:
        """The code of each block."""
        keyed = {head for b in flow.order if _has_keys(blocks[b]) for head in flow.loops[b]}
        counters = {head: f"ptr %hipclaim.passes.{flow.place[head]}" for head in keyed}
        barred = {head for b in flow.order if _has_barrier(blocks[b]) for head in flow.loops[b]}
        last_barrier: dict[str, int] = {}
        placed = {}
        for label in flow.order:
            code, depth = [], 2 * len(flow.loops[label])
            before = (
                b for source in flow.predecessors[label] for b in _behind(flow, source, label)
            )
            barrier = max((last_barrier.get(b, -1) for b in before), default=-1)
            phis, body, terminator = _split(blocks[label])
            if label in keyed:
                site = self._add(None, -1)
                loop = f"i64 {depth - 2}, ptr {site}, {counters[label]}"
                code.append(f"call void @hipclaim.next_pass({_KEY}, {loop})")
                if label in barred:
                    code.append(f"call void @hipclaim_begin_pass(ptr {site})")
            for step in body:
                if isinstance(step, str):
                    code.append(step)
                    continue
                site = self._add(step.location, barrier)
                if step.role is Role.BARRIER:
                    barrier = len(self._rows) - 1
                if step.role is not Role.ALONE:
                    code.append(f"call void @hipclaim.arrive({_KEY}, i64 {depth}, ptr {site})")
                code.append(step.code.replace(SITE, site))
            entered = (head for to in flow.successors[label] for head in flow.entered(label, to))
            code += [f"store i64 1, {counters[head]}" for head in entered if head in keyed]
            placed[label], last_barrier[label] = [*phis, *code, terminator], barrier

        slots = [f"{counters[head][4:]} = alloca i64" for head in flow.order if head in keyed]
        placed[flow.order[0]][:0] = [*slots, *_PROLOGUE]
        self._output.array(self._array, _SITE_TYPE, self._rows)
        return placed

    def _add(self, location: str | None, barrier: int) -> str:
        number, (file, line, function) = len(self._rows), self._lines[location]
        names = f"ptr {self._output.string(file)}, ptr {self._output.string(function)}"
        self._rows.append(f"{{{names}, i32 {line}, i32 {number - barrier if barrier >= 0 else 0}}}")
        return f"getelementptr (i8, ptr {self._array}, i64 {number * _SITE_BYTES})"


def _behind(flow: Flow, block: str, successor: str) -> list[str]:
    """The block; or all of the loop whose head it is, if the edge ends that."""
    if block not in flow.entered(successor, block):
        return [block]
    return flow.order[flow.place[block] : flow.loop_end[block]]


def _has_keys(steps: Steps) -> bool:
    return any(isinstance(step, Step) and step.role is not Role.ALONE for step in steps)


def _has_barrier(steps: Steps) -> bool:
    return any(isinstance(step, Step) and step.role is Role.BARRIER for step in steps)


def _split(steps: Steps) -> tuple[list[str], Steps, str]:
    count = next(at for at, s in enumerate(steps) if not (isinstance(s, str) and _PHI.match(s)))
    return [str(step) for step in steps[:count]], steps[count:-1], str(steps[-1])
