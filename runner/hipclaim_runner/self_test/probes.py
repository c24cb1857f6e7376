"""The self-test's jobs on the device itself. Each runs in a worker, and says what it found."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hipclaim.claims.findings import BufferPlacement, Phase
from hipclaim.engine.device import Buffer
from hipclaim.util.errors import HipclaimError
from hipclaim_runner.case.blame import Progress, Stage
from hipclaim_runner.case.memory.arena import Ranges
from hipclaim_runner.case.prepared_device import PreparedDevice
from hipclaim_runner.devices.errors import DeviceError

_SOURCE = Path(__file__).with_name("probes.hip")
_SUM_THREADS = 256  # The twin of `kSumThreads`.
_WORD = 4
# A worker that dies in this stage has shown a fault: ROCm aborts the process on one.
FAULTING = Stage("making an access that may fault", Phase.RUN)


class ProbeFailed(HipclaimError):
    """The device does not do what hipclaim relies on."""


class NotOffered(HipclaimError):
    """The device lacks a feature that lanes can do without."""


def launch(prepared: PreparedDevice, progress: Progress) -> str:
    out = _words(prepared, np.zeros(3 * 70))
    _run(prepared, "number_threads", [out], blocks=3, threads=70)
    _expect(prepared, out, np.arange(3 * 70) + 1, "the threads' numbers")
    return "3 blocks of 70 threads"


def wavefront(prepared: PreparedDevice, progress: Progress) -> str:
    out, width = _words(prepared, np.zeros(128)), prepared.device.target.wave_size
    _run(prepared, "count_lanes", [out], threads=128)
    _expect(prepared, out, np.full(128, width), "the lanes in a ballot")
    return f"{width} lanes, as the target says"


def shuffles_and_barriers(prepared: PreparedDevice, progress: Progress) -> str:
    out = _words(prepared, np.zeros(4 * _SUM_THREADS))
    _run(prepared, "sum_squares", [out], blocks=4, threads=_SUM_THREADS)
    sums = (np.arange(4 * _SUM_THREADS).reshape(4, -1) ** 2).sum(axis=1)
    _expect(prepared, out, sums.repeat(_SUM_THREADS), "the blocks' sums")
    return f"sums over blocks of {_SUM_THREADS} threads are exact"


def launch_limits(prepared: PreparedDevice, progress: Progress) -> str:
    threads, shared = (
        prepared.device.target.max_block_threads,
        prepared.device.target.max_shared_bytes,
    )
    out = _words(prepared, np.zeros(threads + 1))
    args = [out, np.int32(shared // _WORD)]
    kernel = prepared.device.compile(_SOURCE).kernel("reverse_in_shared")
    for block, shared_bytes in ((threads + 1, shared), (threads, shared + _WORD)):
        with suppress(DeviceError):  # As an engine might. The next wait must still raise it.
            kernel.launch((1,), (block,), args, shared_bytes)
        with suppress(DeviceError):
            prepared.device.synchronize()
            raise ProbeFailed(f"{block} threads with {shared_bytes} shared bytes were not refused")
    _expect(prepared, out, np.zeros(threads + 1), "the output of a refused launch")
    kernel.launch((1,), (threads,), args, shared)
    prepared.device.synchronize()
    _expect(prepared, out, np.arange(threads, -1, -1), "the output of the largest launch")
    return f"{threads} threads and {shared} shared bytes run; more of either is refused"


def access_beyond(
    prepared: PreparedDevice, progress: Progress, *, end: BufferPlacement, writes: bool
) -> None:
    """Touch the word at one end of a buffer, and then the one beyond it, which should fault."""
    _require_pages(prepared)
    guarded = _placed(prepared, ((0, 4 * _WORD),), end)
    prepared.device.write(guarded.address, np.full(4, 7, np.int32))
    other = _words(prepared, np.full(1, 7))

    def touch(index: int) -> None:
        sides = [(guarded, np.int64(index)), (other, np.int64(0))]
        source, target = reversed(sides) if writes else sides
        _run(prepared, "copy_word", [*source, *target])

    inside, beyond = (0, -1) if end == "start" else (3, 4)
    try:
        touch(inside)
    except DeviceError as error:
        raise ProbeFailed(f"an access inside the buffer failed: {error}") from None
    progress(FAULTING)
    touch(beyond)


def misaligned_vector(prepared: PreparedDevice, progress: Progress) -> None:
    """Faults, or returns if the device reads the right words."""
    source, out = _words(prepared, np.arange(8)), _words(prepared, np.zeros(4))
    try:
        _run(prepared, "copy_vector", [source, out])
    except DeviceError as error:
        raise ProbeFailed(f"an aligned access failed: {error}") from None
    progress(FAULTING)
    _run(prepared, "copy_vector", [Buffer(source.address + _WORD, 4 * _WORD), out])
    _expect(prepared, out, np.arange(1, 5), "a misaligned vector")


def far_offsets(prepared: PreparedDevice, progress: Progress) -> str:
    _require_pages(prepared)
    indices = (1, 2**31 + 1, 2**32 + 1)
    vast = _placed(prepared, tuple((i * _WORD, _WORD) for i in indices), "start")
    marks, back = _words(prepared, np.arange(3) + 7), _words(prepared, np.zeros(3))
    for mark, index in enumerate(indices):
        _run(prepared, "copy_word", [marks, np.int64(mark), vast, np.int64(index)])
    for mark, index in enumerate(indices):
        word = Buffer(vast.address + index * _WORD, _WORD)
        _expect(prepared, word, np.full(1, mark + 7), f"element {index}")
        _run(prepared, "copy_word", [vast, np.int64(index), back, np.int64(mark)])
    _expect(prepared, back, np.arange(3) + 7, "the elements read back")
    prepared.arena.release()
    return "elements past 2^31 and 2^32 are written and read"


def _require_pages(prepared: PreparedDevice) -> None:
    if prepared.device.pages is None:
        raise NotOffered("the runtime has no virtual memory")


def _placed(prepared: PreparedDevice, parts: Ranges, placement: BufferPlacement) -> Buffer:
    region = prepared.arena.place(parts, _WORD, placement)
    prepared.device.lend(region.parts)
    return Buffer(region.address, region.nbytes)


def _words(prepared: PreparedDevice, values: NDArray[Any]) -> Buffer:
    buffer = Buffer(prepared.device.allocate(values.size * _WORD), values.size * _WORD)
    prepared.device.write(buffer.address, values.astype(np.int32))
    return buffer


def _run(
    prepared: PreparedDevice, kernel: str, args: Sequence[object], blocks: int = 1, threads: int = 1
) -> None:
    prepared.device.compile(_SOURCE).kernel(kernel).launch((blocks,), (threads,), args)
    prepared.device.synchronize()


def _expect(prepared: PreparedDevice, buffer: Buffer, wanted: NDArray[Any], what: str) -> None:
    got = prepared.device.read(buffer.address, buffer.nbytes).view(np.int32)
    for at in np.flatnonzero(got != wanted)[:1]:
        raise ProbeFailed(f"{what}: got {got[at]} at {at}, wanted {wanted[at]:.0f}")
