"""Active only in a program that has imported hipclaim, and where Triton would have no driver."""

import sys
from typing import Any

from triton.backends import driver


class LastResort(driver.DriverBase):  # type: ignore[misc]
    @classmethod
    def is_active(cls) -> bool:
        drivers = (each.driver for each in sys.modules["triton.backends"].backends.values())
        others = (each for each in drivers if each is not cls)
        return "hipclaim" in sys.modules and not any(each.is_active() for each in others)

    def __new__(cls) -> Any:
        from hipclaim_runner.devices.triton.driver import Driver

        return Driver(None)


LastResort.__abstractmethods__ = frozenset()  # It is never made.
