#include <hip/hip_runtime.h>

#ifdef NEEDS_WAVE64
static_assert(warpSize == 64, "written for 64 lanes");
#endif

template <int Count>
__global__ void through_shared(float* x) {
  __shared__ float kept[Count];
  kept[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  x[threadIdx.x] = kept[blockIdx.x];
}

// Every value is live at once, and a block of 1024 threads leaves each at most 128 registers.
template <int Count>
__global__ void in_registers(volatile float* x) {
  float kept[Count];
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    kept[i] = x[threadIdx.x + i];
  }
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    x[threadIdx.x + i] = kept[Count - 1 - i];
  }
}

extern "C" __global__ void plain(float* x) { x[0] = 1; }
