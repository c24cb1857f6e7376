"""The process that workers are forked from, one at a time, and that clears up after each.

It has made the slow imports and touched no driver, so a fresh worker costs little. It runs none
of an engine's code, so it can still kill a worker that is stuck when their owner dies.
"""

import gc
import os
import signal
import socket
import sys
import threading
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection

from hipclaim_runner.devices import head_start
from hipclaim_runner.worker import processes
from hipclaim_runner.worker.board import StageBoard

_CHILD = "hipclaim_runner.worker.child"


def serve_forks(
    requests: socket.socket, board: StageBoard, has_head_start: bool, preloaded: list[str]
) -> None:
    """Each request brings two sockets: the worker's channel, and a leash to hold it by.

    With a head start, the first worker makes its own imports, while its GPU's driver starts.
    """
    signal.pthread_sigmask(signal.SIG_SETMASK, ())  # Engines must not inherit the owner's.
    if not has_head_start:
        _make_imports(preloaded)
    processes.adopt_orphans()
    while descriptors := socket.recv_fds(requests, 1, 2)[1]:
        os.set_inheritable(descriptors[0], False)
        channel, leash = Connection(descriptors[0]), socket.socket(fileno=descriptors[1])
        worker = os.fork()
        if worker == 0:
            os.setpgid(0, 0)
            processes.die_with_parent()
            requests.close()
            leash.close()
            if has_head_start:
                head_start.begin()
                _make_imports(preloaded)
            import_module(_CHILD).serve(channel, board)
            return
        with suppress(OSError):
            os.setpgid(worker, worker)  # Here too, since the leash may drop before it runs.
        channel.close()
        with leash:
            _hold(worker, leash)
        if has_head_start:
            has_head_start = False
            _make_imports(preloaded)
    os._exit(0)  # The owner waits, and there is nothing to tidy.


def _make_imports(preloaded: list[str]) -> None:
    gc.disable()  # They make little garbage.
    import_module(_CHILD)
    for module in preloaded:
        with suppress(Exception):  # A worker will say why.
            import_module(module)
    gc.freeze()  # Or each fork would copy the pages that its collector walks.
    gc.enable()


def _hold(worker: int, leash: socket.socket) -> None:
    """Kill the worker if the leash drops. However it ends, send its exit code up the leash."""

    def kill_when_dropped() -> None:
        with suppress(OSError):
            leash.recv(1)
        processes.kill_group(worker)

    watcher = threading.Thread(target=kill_when_dropped)
    watcher.start()
    _, status = os.waitpid(worker, 0)
    with suppress(OSError):
        leash.shutdown(socket.SHUT_RD)
    watcher.join()
    processes.kill_children()
    with suppress(OSError):
        leash.sendall(str(os.waitstatus_to_exitcode(status)).encode())


if __name__ == "__main__":
    requests, board, has_head_start = map(int, sys.argv[1:4])
    serve_forks(socket.socket(fileno=requests), StageBoard(board), has_head_start > 0, sys.argv[4:])
