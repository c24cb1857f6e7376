"""Time limits on xdist's processes. It would wait for ever on one that froze, or was cut off."""

import math
import threading
import time
from contextlib import suppress
from typing import Any

import pytest

from hipclaim.util.time_limits import limited_stage, stage_seconds


def watch_nodes(manager: Any) -> None:
    """Have xdist's node manager start each within the limit, and drop one that goes silent."""
    start = manager.setup_node

    def start_and_watch(*arguments: Any, **named: Any) -> Any:
        try:
            with limited_stage():
                node = start(*arguments, **named)
        except TimeoutError as error:
            pytest.exit(f"a worker does not start: {error}")
        threading.Thread(target=_watch, args=(manager, node, stage_seconds()), daemon=True).start()
        return node

    manager.setup_node = start_and_watch


def _watch(manager: Any, node: Any, seconds: float) -> None:
    from xdist.workermanage import Marker

    answered = threading.Event()

    def ask() -> None:
        # Another thread of its answers, however long its case takes.
        with suppress(OSError, EOFError):
            while node.gateway.remote_status():
                answered.set()
                time.sleep(seconds / 10)

    threading.Thread(target=ask, daemon=True).start()
    # In many short waits, so that a lane that is suspended and resumed loses only one.
    while any(answered.wait(1) for _ in range(math.ceil(seconds))):
        answered.clear()
    manager.EXIT_TIMEOUT = 1  # Nor will it answer a request to end.
    node.process_from_remote(Marker.END)  # As when its connection closes; nothing if it has.
