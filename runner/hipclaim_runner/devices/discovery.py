"""Which of a machine's GPUs a worker takes.

A worker is shown one GPU alone, so that an engine's own libraries cannot take another.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module

from hipclaim_runner.devices import KINDS
from hipclaim_runner.devices.errors import DeviceUnavailable


@dataclass(frozen=True)
class VisibleGpu:
    number: int  # Among the visible ones.
    arch: str
    integrated: bool


@dataclass(frozen=True)
class Seat:
    """A worker's place among those of its lane on one machine."""

    number: int = 0
    count: int = 1


@dataclass(frozen=True)
class Placement:
    gpu: str  # As a variable of `Kind.visibility` names it.
    hides_others: bool
    sharers: int  # At most this many workers use it.
    gpus: int  # How many the lane may use on this machine.

    def apply(self, kind: str) -> None:
        """Call this before the process loads the runtime."""
        if self.hides_others:
            os.environ[KINDS[kind].visibility[0]] = self.gpu


def place(kind: str, arch: str | None, picked: Sequence[int], seat: Seat) -> Placement:
    """This loads the runtime, after which the process cannot change what it sees."""
    visible = import_module(f"{__package__}.{kind}").visible_gpus()
    chosen = choose(visible, arch, picked)
    number = chosen[seat.number % len(chosen)].number
    listed = next(filter(None, map(os.environ.get, KINDS[kind].visibility)), None)
    # HIP passes over a GPU that is listed again.
    name = [*dict.fromkeys(map(str.strip, listed.split(",")))][number] if listed else str(number)
    return Placement(name, len(visible) > 1, -(-seat.count // len(chosen)), len(chosen))


def choose(
    visible: Sequence[VisibleGpu], arch: str | None, picked: Sequence[int]
) -> list[VisibleGpu]:
    """GPUs of one architecture: those picked, or else like the first discrete one."""
    there = ", ".join(f"{gpu.number} ({gpu.arch})" for gpu in visible)
    if absent := [number for number in picked if number >= len(visible)]:
        raise DeviceUnavailable(f"there is no GPU {absent[0]}; the visible ones are {there}")
    pool = [visible[number] for number in dict.fromkeys(picked)] or visible
    fitting = [gpu for gpu in pool if arch in (None, gpu.arch)]
    if not fitting:
        found = " and ".join(dict.fromkeys(gpu.arch for gpu in pool))
        raise DeviceUnavailable(f"it is {found}, not {arch}")
    if picked:
        if len({gpu.arch for gpu in pool}) > 1:
            raise DeviceUnavailable(f"--gpu must pick GPUs of one architecture, from {there}")
        return fitting
    first = min(fitting, key=lambda gpu: gpu.integrated)
    return [gpu for gpu in fitting if (gpu.arch, gpu.integrated) == (first.arch, first.integrated)]
