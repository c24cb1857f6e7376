"""`abs`, whose vector's length says what goes wrong, and in which call. See test_queue.py."""

import ctypes
from itertools import count

import numpy as np

from hipclaim import Plan

SOURCE = """
extern "C" __global__ void run(const float* x, float* y, int size, int deed) {
  if (deed == 1) y[1 << 23] = 0;
  while (deed == 2) __nanosleep(1000);
  if (deed == 3) __trap();
  for (int nap = 0; deed == 4 && nap < 20; ++nap) __nanosleep(1000000);
  if (threadIdx.x < size) y[threadIdx.x] = fabsf(x[threadIdx.x]);
}
"""
DEEDS = ("nothing", "strays", "hangs", "traps", "takes a new stream")


class Engine:
    name = "QUEUED"

    def check(self, graph, target):
        pass

    def build(self, graph, device):
        kernel, calls = device.compile(SOURCE).kernel("run"), count(1)
        size = graph.tensors[0].size
        deed, call = divmod(size, 10)

        def run(buffers, workspace):
            if DEEDS[deed] == "takes a new stream":
                return on_a_new_stream(kernel, buffers[0].address, buffers[1].address, size, deed)
            now = np.int32(deed if next(calls) == call else 0)
            return kernel.launch((1,), (64,), (buffers[0], buffers[1], np.int32(size), now))

        return Plan(run, may_be_queued=True)


def on_a_new_stream(kernel, *values):
    """One that does not wait for stream 0, nor stream 0 for it."""
    from cuda.bindings import driver

    _, stream = driver.cuStreamCreate(driver.CUstream_flags.CU_STREAM_NON_BLOCKING)
    types = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int, ctypes.c_int)
    shape = (1, 1, 1, 64, 1, 1, 0)
    [status] = driver.cuLaunchKernel(kernel.function.handle, *shape, stream, (values, types), 0)
    assert not status
    driver.cuStreamDestroy(stream)
