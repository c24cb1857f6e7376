#include <hip/hip_runtime.h>

extern "C" __global__ void absolute(const float* x, float* y) {
  y[threadIdx.x] = fabsf(x[threadIdx.x]);
}

extern "C" __global__ void doubled(const float* x, float* y) {
  y[threadIdx.x] = 2.0f * fabsf(x[threadIdx.x]);
}

extern "C" __global__ void spin(const float*, volatile float* y) {
  for (;;) {
    y[threadIdx.x] = 0.0f;
  }
}

extern "C" __global__ void stray(const float*, float* y) {
  constexpr long long kFarAway = 1LL << 44;
  y[kFarAway + threadIdx.x] = 0.0f;
}
