"""The owner's end of a fork server and its current worker: sockets, output and deadlines."""

import ctypes
import math
import os
import select
import socket
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, BinaryIO

from hipclaim.claims.findings import Finding
from hipclaim.util.time_limits import stage_seconds
from hipclaim_runner.case.blame import Stage
from hipclaim_runner.devices.errors import DeviceError
from hipclaim_runner.devices.suspicions import Fault
from hipclaim_runner.worker.board import BOARD_BYTES, StageBoard

_MFD_CLOEXEC = 1
_KEPT_OUTPUT_BYTES = 16 * 1024
_SECONDS_TO_DIE = 30  # A driver may take this long to give up a kernel that never ends.
_SECONDS_BETWEEN_LOOKS = 0.5
# A block that has polled in vain for so long is not left to reach its case's time limit.
_SECONDS_OF_WAITING = 10


@dataclass(frozen=True)
class Silence:
    """In place of an answer: the worker died, or was killed at its time limit."""

    stage: Stage
    timed_out: bool
    gave_up: bool  # It was killed sooner, since its kernel could never end.
    exit_code: int | None  # Minus the number of a signal. None if it is not known.
    fault: DeviceError | None  # What the emulator reported, and the worker never took up.


class WorkerConnection:
    def __init__(
        self,
        environment: dict[str, str],
        preloaded: Iterable[str] = (),
        echo: Callable[[bytes], object] = len,
        head_start: bool = False,
    ) -> None:
        """`echo` is given all that is printed, on either stream, as it is read.

        With `head_start`, the first worker is forked at once, and starts the GPU's driver.
        """
        self._echo = echo
        self._requests, theirs = socket.socketpair()
        self._output_pipe, writing_end = os.pipe()
        os.set_blocking(self._output_pipe, False)
        with _file_in_memory() as board, theirs:
            board.write(bytes(BOARD_BYTES))  # With a hole, a full disk would be a SIGBUS later.
            board.flush()
            self._board = StageBoard(board.fileno())
            passed = (theirs.fileno(), board.fileno())
            numbers = map(str, (*passed, int(head_start)))
            arguments = (f"{__package__}.fork_server", *numbers, *preloaded)
            # A session of its own keeps Ctrl-C from it: it must outlive the worker.
            self._server = subprocess.Popen(
                [sys.executable, "-Pum", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=writing_end,
                stderr=writing_end,
                pass_fds=passed,
                env=environment,
                start_new_session=True,
            )
        os.close(writing_end)
        self._worker: tuple[Connection, socket.socket] | None = None
        self._output = b""
        self._stuck = False
        self.meanwhile: Callable[[], object] | None = None  # Once the next request is sent.
        self._is_fresh = False  # A worker has been forked, and asked nothing.
        if head_start:
            self.fork()

    @property
    def can_fork(self) -> bool:
        return not self._stuck and self._server.poll() is None

    @property
    def has_worker(self) -> bool:
        """Whether a worker waits for a request. One that waits has nothing to say."""
        return self._worker is not None and not _readable(self._worker, 0)

    @property
    def has_fresh_worker(self) -> bool:
        return self._is_fresh and self.has_worker

    def fork(self) -> None:
        self.kill_worker()
        self._is_fresh = True
        (channel, their_channel), (leash, their_leash) = socket.socketpair(), socket.socketpair()
        with their_channel, their_leash, suppress(ConnectionError):
            socket.send_fds(self._requests, [b"w"], [their_channel.fileno(), their_leash.fileno()])
        # A worker that has frozen would otherwise hold us in the middle of a long message.
        for option in (socket.SO_SNDTIMEO, socket.SO_RCVTIMEO):
            limit = struct.pack("2l", math.ceil(min(stage_seconds(), 3600)), 0)
            channel.setsockopt(socket.SOL_SOCKET, option, limit)
        self._worker = Connection(channel.detach()), leash

    def ask(
        self, request: object, stage: Stage, seconds: float, *, each_stage: bool = False
    ) -> Any:
        """The worker's answer, or `Silence`. `stage` holds until the worker posts another."""
        assert self._worker
        channel, leash = self._worker
        self._is_fresh = False
        self._board.clear()
        self._board.post(stage)
        try:
            with suppress(ConnectionError, BlockingIOError):
                channel.send(request)
            job, self.meanwhile = self.meanwhile, None
            if job:
                job()
            in_time = self._await_answer([channel, leash], seconds, each_stage)
            with suppress(EOFError, OSError):
                if _readable([channel], 0):
                    self._drain()
                    return channel.recv()
            stage = self._board.read()
            if in_time:  # The channel closes a moment before the exit code is known.
                self._await([leash], 1)
        except BaseException:
            self.kill_worker()  # Its answer would be taken for that of the next request.
            raise
        gave_up, exit_code = self._waits_in_vain(), self.kill_worker()
        fault = Fault.error(self._board.suspicions().fault)
        return Silence(stage, not in_time, gave_up, exit_code, fault)

    def hints(self) -> list[Finding]:
        """What the device saw during the last request that may explain a failure."""
        return self._board.suspicions().hints()

    def take_output(self) -> str:
        """The end of what was printed, on either stream, since the last call."""
        self._drain()
        output, self._output = self._output, b""
        return output.decode(errors="replace")

    def kill_worker(self) -> int | None:
        """End the worker and all that it started. Returns its exit code."""
        if self._worker is None:
            return None
        (channel, leash), self._worker = self._worker, None
        with channel, leash, suppress(OSError, ValueError):
            leash.shutdown(socket.SHUT_WR)
            if self._await([leash], _SECONDS_TO_DIE):
                return int(leash.recv(16))
        self._stuck = True
        return None

    def dismiss_worker(self) -> None:
        if self._worker and not self._is_fresh:
            channel, leash = self._worker
            with suppress(ConnectionError, BlockingIOError):
                channel.send(None)
                self._await([leash], 2)  # Time for a library's exit handlers.
        self.kill_worker()

    def close(self) -> None:
        if self._requests.fileno() < 0:
            return
        self.dismiss_worker()
        self._server.kill()
        self._server.wait()
        self._requests.close()
        self._board.close()
        os.close(self._output_pipe)

    def _await_answer(self, sources: list[Any], seconds: float, each_stage: bool) -> bool:
        stage, deadline = self._board.read(), time.monotonic() + seconds
        while not self._await(sources, min(deadline - time.monotonic(), _SECONDS_BETWEEN_LOOKS)):
            if each_stage and (now := self._board.read()) != stage:
                stage, deadline = now, time.monotonic() + seconds
            if time.monotonic() >= deadline or self._waits_in_vain():
                return False
        return True

    def _waits_in_vain(self) -> bool:
        since = self._board.suspicions().waiting_since
        return bool(since) and time.monotonic() - since > _SECONDS_OF_WAITING

    def _await(self, sources: list[Any], seconds: float) -> bool:
        """Whether a source became readable in time. Reads output meanwhile, so none blocks."""
        deadline = time.monotonic() + seconds
        watched = [*sources, self._output_pipe]
        while True:
            left = deadline - time.monotonic()
            ready = _readable(watched, min(max(left, 0), 3600))
            if self._output_pipe in ready and not self._drain():
                watched = sources
            if any(source in ready for source in sources):
                return True
            if left <= 0:
                return False

    def _drain(self) -> bool:
        """Empty the pipe. False if it has ended."""
        try:
            data = os.read(self._output_pipe, 2**20)
        except BlockingIOError:
            return True
        if data:
            self._echo(data)
        self._output = (self._output + data)[-_KEPT_OUTPUT_BYTES:]
        return bool(data)


def _file_in_memory() -> BinaryIO:
    """A GPU cannot be given the pages of a file on a disk."""
    if sys.platform == "linux":
        # conda's Python is built for an old glibc, and so has no `os.memfd_create`.
        return os.fdopen(ctypes.CDLL(None).memfd_create(b"board", _MFD_CLOEXEC), "r+b")
    return tempfile.TemporaryFile()


def _readable(sources: Iterable[Any], seconds: float) -> list[Any]:
    """As `multiprocessing.connection.wait`, at a fraction of its cost for each call."""
    by_number = {each if isinstance(each, int) else each.fileno(): each for each in sources}
    poll = select.poll()
    for number in by_number:
        poll.register(number, select.POLLIN)
    return [by_number[number] for number, _ in poll.poll(1000 * seconds)]
