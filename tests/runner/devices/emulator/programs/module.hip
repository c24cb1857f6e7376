#include <hip/hip_runtime.h>

__device__ int calls;

extern "C" __global__ void add(char amount, int* data) {
  *data += amount;
  ++calls;
}

extern "C" __global__ void overrun(int* data) { data[1] = 0; }

// Lanes of one wave cannot take turns at a lock like this.
extern "C" __global__ void deadlock(int* lock) {
  while (atomicCAS(lock, 0, 1)) {
  }
  atomicExch(lock, 0);
}
