// engine.py launches each of these with one thread for each element, rounded up to whole blocks.
// The arguments are the inputs, the output and the number of elements.

#include <hip/hip_runtime.h>

#include <cstdint>

__device__ inline int64_t element_index() {
  return static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x;
}

extern "C" __global__ void abs_kernel(const float* x, float* y, int64_t count) {
  const int64_t i = element_index();
  if (i < count) {
    y[i] = fabsf(x[i]);
  }
}

extern "C" __global__ void add_kernel(const float* a, const float* b, float* y, int64_t count) {
  const int64_t i = element_index();
  if (i < count) {
    y[i] = a[i] + b[i];
  }
}
