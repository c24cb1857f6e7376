"""Device memory for hipclaim's own use: expected values, tables and copies on their way back."""

from collections.abc import Iterator
from contextlib import contextmanager

from hipclaim_runner.devices.base import Backend

_ALIGNMENT = 256
_SMALLEST_BLOCK = 16 * 2**20


class Scratch:
    """Hands out parts of one block, which grows to the largest need that it has met."""

    def __init__(self, device: Backend, kept_bytes: int) -> None:
        self._device = device
        self._kept_bytes = kept_bytes
        self._block = self._capacity = self._used = 0
        self._overflow: list[int] = []

    def take(self, nbytes: int) -> int:
        start = self._used
        self._used += -(-nbytes // _ALIGNMENT) * _ALIGNMENT
        if self._used <= self._capacity:
            return self._block + start
        self._overflow.append(self._device.allocate(max(nbytes, 1)))
        return self._overflow[-1]

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """Take back, at the end, all that is handed out meanwhile."""
        used, overflow = self._used, len(self._overflow)
        try:
            yield
        finally:
            self._used = used
            while len(self._overflow) > overflow:
                self._device.free(self._overflow.pop())

    def reset(self) -> None:
        """Take back all that was handed out."""
        needed, self._used = self._used, 0
        while self._overflow:
            self._device.free(self._overflow.pop())
        if self._capacity < needed <= self._kept_bytes:
            self.close()
            capacity = min(max(2 * needed, _SMALLEST_BLOCK), self._kept_bytes)
            self._block, self._capacity = self._device.allocate(capacity), capacity

    def close(self) -> None:
        while self._overflow:
            self._device.free(self._overflow.pop())
        if self._capacity:
            self._device.free(self._block)
        self._block = self._capacity = self._used = 0
