"""Going on with a lane's other workers when one is lost, on a lane over several machines.

xdist would either stop them all, or start a replacement that nobody has examined.
"""

from contextlib import suppress
from typing import Any

import pytest

from hipclaim.util.printing import say


class Losses:
    """On the controller. The case in flight is not tried again: it may have caused the loss."""

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._xdist: Any = session.config.pluginmanager.getplugin("dsession")
        self._xdist._clone_node = self._go_on_without
        self._xdist._max_worker_restart = None

    def pytest_configure_node(self, node: Any) -> None:
        send = node.sendcommand

        def send_if_connected(name: str, **arguments: object) -> None:
            with suppress(OSError):  # The news of its loss is on its way.
                send(name, **arguments)

        node.sendcommand = send_if_connected

    def pytest_handlecrashitem(self, report: Any) -> None:
        report.longrepr = f"{_name(report.node)} was lost while it had this case"
        del report.node  # pytest would begin the text with a line about its Python.

    def _go_on_without(self, node: Any) -> None:
        node.putevent = lambda _: None  # One that only froze may answer after all.
        say(f"warning: {_name(node)} was lost", err=True)
        scheduler = self._xdist.sched
        # Until all have started, the scheduler waits for this one.
        if scheduler.collection is None or all(other.shutting_down for other in scheduler.nodes):
            self._xdist.triggershutdown()


def _name(node: Any) -> str:
    spec = node.gateway.spec
    return f"a worker on {spec.ssh or spec.socket or 'this machine'}"
