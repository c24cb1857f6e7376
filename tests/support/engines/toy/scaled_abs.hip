#include <hip/hip_runtime.h>

extern "C" __global__ void scaled_abs(const float* x, float* y, long long count, float scale) {
  const long long i = static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < count) {
    y[i] = scale * fabsf(x[i]);
  }
}
