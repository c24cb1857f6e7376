"""Active only in a program that has hipclaim or its pytest plug-in, and no driver of Triton's."""

import sys
from typing import Any

from triton.backends import driver

# pytest loads the plug-in before any module of tests, whatever the order of their imports.
_SIGNS = {"hipclaim", "hipclaim_runner.lane.pytest.entry_point"}


class LastResort(driver.DriverBase):  # type: ignore[misc]
    @classmethod
    def is_active(cls) -> bool:
        drivers = (each.driver for each in sys.modules["triton.backends"].backends.values())
        others = (each for each in drivers if each is not cls)
        return bool(_SIGNS & sys.modules.keys()) and not any(each.is_active() for each in others)

    def __new__(cls) -> Any:
        from hipclaim_runner.devices.triton.driver import Driver

        return Driver(None)


LastResort.__abstractmethods__ = frozenset()  # It is never made.
