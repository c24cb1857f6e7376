"""A device made ready for cases: its memory pools, and hipclaim's own kernels."""

import ctypes
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hipclaim.graph.arrays import Values
from hipclaim_reference.gpu.structures import INCLUDE, View
from hipclaim_runner.case.kernels.generator import Indices
from hipclaim_runner.case.memory.arena import Arena
from hipclaim_runner.case.memory.readback import PendingRead, Readback
from hipclaim_runner.case.memory.scratch import Scratch
from hipclaim_runner.case.sampling import Sampler
from hipclaim_runner.devices.base import Backend
from hipclaim_runner.devices.errors import OutOfMemory
from hipclaim_runner.devices.launch import CheckedKernel, OwnKernel

TENSORS_SOURCE = Path(__file__).with_name("kernels") / "tensors.hip"
_SHARED_SOURCE = Path(__file__).with_name("kernels") / "shared.hip"
_BLOCK_THREADS = 256
_LEAST_TILED_WORK = 2.0**26


class PreparedDevice:
    def __init__(self, device: Backend, sharers: int = 1) -> None:
        """`sharers` is how many workers use the device's memory."""
        from hipclaim_runner.case.loans import Loans  # Its kernels' modules import this one.

        self.device, self.kind = device, device.kind
        on_host = device.on_cpu
        # The host's memory is shared with NumPy, with other workers and with the user.
        self.usable_bytes = int(device.memory_bytes * (0.25 if on_host else 0.9)) // sharers
        self.kept_bytes = self.usable_bytes // (32 if on_host else 8)
        # A GPU that has several processes takes 0.1 ms to turn to the one that waits for it.
        self.waits_are_dear = not on_host
        if sharers > 1:
            device.share()
        self.arena = Arena(device, self.kept_bytes)
        self.readback = Readback(device)
        self.loans = Loans(self)
        self.sampler = Sampler(has_spare_cores=sharers == 1 and not on_host)
        self._per_fill = Scratch(device, self.kept_bytes)
        self._spare = Scratch(device, self.kept_bytes)
        self.least_tiled_work = np.inf if on_host else _LEAST_TILED_WORK
        self.verified: set[str] = set()  # What may be timed with no further proof.
        self._kernels: dict[tuple[Path, str], OwnKernel] = {}
        self._block = min(_BLOCK_THREADS, device.busy_threads)

    def launch(self, source: Path, kernel: str, items: int, *args: object) -> None:
        self.launch_blocks(source, kernel, -(-items // self._block), *args)

    def launch_blocks(self, source: Path, kernel: str, items: int, *args: object) -> None:
        blocks = max(1, min(items, self.device.busy_threads // self._block))
        self._kernel(source, kernel, self._block).launch(blocks, args)

    def poison_shared_memory(self, byte: int) -> None:
        """On a GPU, for the first blocks of the next kernel. The host does so for every block."""
        if self.device.on_cpu:
            return
        target = self.device.target
        threads, nbytes = target.max_block_threads, target.max_shared_bytes
        args = (np.uint32(byte * 0x01010101), np.uint32(nbytes // 4))
        blocks = max(1, self.device.busy_threads // threads)
        self._kernel(_SHARED_SOURCE, "poison_shared", threads).launch(blocks, args, nbytes)

    def _kernel(self, source: Path, name: str, threads: int) -> OwnKernel:
        kernel = self._kernels.get((source, name))
        if kernel is None:
            module = self.device.compile(source, include_dirs=[INCLUDE], trusted=True)
            compiled = module.kernel(name)
            assert isinstance(compiled, CheckedKernel)
            kernel = self._kernels[source, name] = OwnKernel(compiled, self.device, threads)
        return kernel

    def scratch(self, nbytes: int) -> int:
        return self._per_fill.take(nbytes)

    def spare(self, nbytes: int) -> int | None:
        if nbytes > self.usable_bytes // 16:
            return None
        try:
            self._spare.reset()
            return self._spare.take(nbytes)
        except OutOfMemory:
            return None

    def borrowed_scratch(self) -> AbstractContextManager[None]:
        return self._per_fill.borrowed()

    def next_fill(self) -> None:
        self._per_fill.reset()

    def upload(self, array: NDArray[Any]) -> int:
        address = self.scratch(array.nbytes)
        self.device.write(address, np.ascontiguousarray(array))
        return address

    def download(self, view: View, indices: Indices | range) -> Values:
        """The elements at these logical indices, flat."""
        return self.request(view, indices).doubles()

    def request(self, view: View, indices: Indices | range) -> PendingRead:
        """The same as doubles, with no wait until they are read."""
        first = indices.start if isinstance(indices, range) else 0
        listed = 0 if isinstance(indices, range) else self.upload(indices)
        pending = self.readback.request(8 * len(indices))
        where = (ctypes.c_void_p(listed), np.int64(first), np.int64(len(indices)))
        self.launch(
            TENSORS_SOURCE, "gather", len(indices), view, *where, ctypes.c_void_p(pending.address)
        )
        return pending

    def close(self) -> None:
        self.arena.release()
        self.arena.drop_idle()
        self.loans.close()
        self.sampler.close()
        self._per_fill.close()
        self.readback.close()
        self._spare.close()
