"""The host device's memory: anonymous mappings, with faults around them."""

import ctypes
import mmap
import os

from hipclaim_runner.devices.errors import DeviceError, OutOfMemory

_PROT_NONE = 0
_MAP_FIXED = 0x10
_MAP_NORESERVE = 0x4000
_MAP_FAILED = ctypes.c_void_p(-1).value


def physical_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE


class HostPages:
    granule = mmap.PAGESIZE
    one_size_a_range = False

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None, use_errno=True)
        span = (ctypes.c_void_p, ctypes.c_size_t)
        self._libc.mmap.argtypes = [*span, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long]
        self._libc.mmap.restype = ctypes.c_void_p
        self._libc.mprotect.argtypes = [*span, ctypes.c_int]
        self._libc.munmap.argtypes = span
        self._limit = physical_bytes()

    def reserve(self, nbytes: int) -> int:
        address = self._inaccessible(None, nbytes, 0) if nbytes < 2**63 else _MAP_FAILED
        if address is None or address == _MAP_FAILED:
            raise OutOfMemory(f"cannot reserve {nbytes} bytes of address space")
        return address

    def map(self, address: int, nbytes: int) -> None:
        # Linux would promise more than it has, and then kill the process that touched it.
        if nbytes > self._limit:
            raise OutOfMemory(f"cannot map {nbytes} bytes: the machine has {self._limit}")
        if self._libc.mprotect(address, nbytes, mmap.PROT_READ | mmap.PROT_WRITE):
            raise OutOfMemory(f"cannot map {nbytes} bytes: {_last_error()}")

    def unmap(self, address: int, nbytes: int) -> None:
        # Unlike mprotect, a new mapping also gives the memory back.
        if self._inaccessible(address, nbytes, _MAP_FIXED) != address:
            raise DeviceError(f"cannot unmap {nbytes} bytes at {address:#x}: {_last_error()}")

    def release(self, address: int, nbytes: int) -> None:
        if self._libc.munmap(address, nbytes):
            raise DeviceError(f"cannot release {nbytes} bytes at {address:#x}: {_last_error()}")

    def _inaccessible(self, address: int | None, nbytes: int, flags: int) -> int | None:
        flags |= mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE
        mapped: int | None = self._libc.mmap(address, nbytes, _PROT_NONE, flags, -1, 0)
        return mapped


class Heap:
    """Allocations of whole pages, each between two that fault."""

    def __init__(self, pages: HostPages) -> None:
        self._pages = pages
        self._reserved: dict[int, int] = {}

    def allocate(self, nbytes: int) -> int:
        if nbytes < 0:
            raise DeviceError(f"cannot allocate {nbytes} bytes")
        page = self._pages.granule
        size = max(1, -(-nbytes // page)) * page
        address = self._pages.reserve(size + 2 * page) + page
        self._reserved[address] = size + 2 * page
        try:
            self._pages.map(address, size)
        except OutOfMemory:
            self.free(address)
            raise
        return address

    def free(self, address: int) -> None:
        if address not in self._reserved:
            raise DeviceError(f"cannot free {address:#x}: it is not allocated")
        self._pages.release(address - self._pages.granule, self._reserved.pop(address))

    def free_all(self) -> None:
        for address in list(self._reserved):
            self.free(address)


def _last_error() -> str:
    return os.strerror(ctypes.get_errno())
