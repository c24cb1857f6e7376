"""What kernels send to the host. All that has been asked for comes in one copy."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hipclaim_runner.devices.base import Backend

_ALIGNMENT = 16
_SMALLEST_BLOCK = 4 * 2**20


@dataclass(eq=False)
class PendingRead:
    """Zeroed device memory, for kernels that are queued before the next read is asked for."""

    readback: "Readback"
    address: int
    nbytes: int
    content: NDArray[np.uint8] | None = None

    def read(self) -> NDArray[np.uint8]:
        if self.content is None:
            self.readback.fetch()
        assert self.content is not None
        return self.content

    def doubles(self) -> NDArray[np.float64]:
        return self.read().view(np.float64)


class Readback:
    def __init__(self, device: Backend) -> None:
        self._device = device
        self._block = self._capacity = self._used = self._soiled = 0
        self._awaited: list[PendingRead] = []

    def request(self, nbytes: int) -> PendingRead:
        if self._used + nbytes > self._capacity:
            self.fetch()
        if nbytes > self._capacity:
            self.close()
            capacity = max(nbytes, _SMALLEST_BLOCK)
            self._block = self._device.allocate(capacity)
            self._capacity = self._soiled = capacity
        # Not done by `fetch`, which would leave the device with work for the next wait to wait on.
        if self._soiled:
            self._device.set_bytes(self._block, 0, self._soiled)
            self._soiled = 0
        self._awaited.append(PendingRead(self, self._block + self._used, nbytes))
        self._used = min(self._used + -(-nbytes // _ALIGNMENT) * _ALIGNMENT, self._capacity)
        return self._awaited[-1]

    def fetch(self) -> None:
        if not self._awaited:
            return
        content = self._device.read(self._block, self._used)
        for pending in self._awaited:
            start = pending.address - self._block
            pending.content = content[start : start + pending.nbytes]
        self._awaited, self._soiled, self._used = [], self._used, 0

    def close(self) -> None:
        if self._capacity:
            self._device.free(self._block)
        self._block = self._capacity = self._used = self._soiled = 0
        self._awaited = []
