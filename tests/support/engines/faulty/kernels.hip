// `abs` in one block, right and with the faults that an override may or may not excuse.
#include <hip/hip_runtime.h>

__device__ bool is_last() { return threadIdx.x == blockDim.x - 1; }

__global__ void right(const float* x, float* y) { y[threadIdx.x] = fabsf(x[threadIdx.x]); }

__global__ void scaled(const float* x, float* y) { y[threadIdx.x] = 0.97f * fabsf(x[threadIdx.x]); }

__global__ void wild(const float* x, float* y) {
  y[threadIdx.x] = is_last() ? 1e30f : fabsf(x[threadIdx.x]);
}

__global__ void wrong_for_large_values(const float* x, float* y) {
  y[threadIdx.x] = fminf(fabsf(x[threadIdx.x]), 1e30f);
}

__global__ void last_unwritten(const float* x, float* y) {
  if (!is_last()) y[threadIdx.x] = fabsf(x[threadIdx.x]);
}

__global__ void writes_past_end(const float* x, float* y) {
  y[threadIdx.x] = fabsf(x[threadIdx.x]);
  if (is_last()) y[blockDim.x] = 0.0f;
}

__global__ void overwrites_input(float* x, float* y) {
  y[threadIdx.x] = fabsf(x[threadIdx.x]);
  x[threadIdx.x] = 7.0f;
}

__global__ void reads_past_end(const float* x, float* y) {
  y[threadIdx.x] = fabsf(x[threadIdx.x]) + (x[threadIdx.x + 1] == 12345.0f);
}

// Within any tolerance of 5%, and different whenever the threads' order is.
__global__ void races(const float* x, float* y) {
  __shared__ unsigned arrivals;
  if (threadIdx.x == 0) arrivals = 0;
  __syncthreads();
  y[threadIdx.x] = (1.0f - 0.001f * atomicAdd(&arrivals, 1u)) * fabsf(x[threadIdx.x]);
}
