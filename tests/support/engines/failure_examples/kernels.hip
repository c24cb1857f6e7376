// Kernels for `abs`, each with the bug that the guide's example of the same name shows.
#include <hip/hip_runtime.h>

#include <cassert>

#define KERNEL(name) extern "C" __global__ void name(float* x, float* y, int n)

__device__ int element() { return blockIdx.x * blockDim.x + threadIdx.x; }

KERNEL(absolute) {
  if (const int i = element(); i < n) y[i] = fabsf(x[i]);
}

KERNEL(tail) {
  if (const int i = element(); i < n / 256 * 256) y[i] = fabsf(x[i]);
}

// These two compute `exp`, whose results need not be exact.
KERNEL(fast_exp) {
  if (const int i = element(); i < n) y[i] = expf(x[i]) * (1 + (i % 3 - 1) * 0x1p-13f);
}

KERNEL(jitters) {
  __device__ static int calls;
  const int i = element();
  if (i < n) y[i] = expf(x[i]) * (i == 0 && calls++ % 2 ? 1 + 0x1p-22f : 1);
}

KERNEL(in_place) {
  if (const int i = element(); i < n) y[i] = x[i] = fabsf(x[i]);
}

KERNEL(one_too_many) {
  if (const int i = element(); i <= n) y[i] = fabsf(x[i % n]);
}

KERNEL(reads_ahead) {
  const int i = element();
  const float value = x[i];
  if (i < n) y[i] = fabsf(value);
}

KERNEL(vectors) {
  if (const int i = element(); i < n / 4) {
    const float4 v = reinterpret_cast<float4*>(x + 1)[i];
    y[i] = v.x;
  }
}

KERNEL(small_tile) {
  extern __shared__ float dynamic_tile[];
  dynamic_tile[threadIdx.x] = 0;
}

__device__ int depth(int level) { return level < 0 ? 0 : depth(level + 1) + 1; }

KERNEL(recurses) { y[0] = depth(0); }

KERNEL(divides) { y[0] = n / (n - 1000); }

KERNEL(asserts) { assert(n % 256 == 0); }

KERNEL(no_barrier) {
  __shared__ float tile[256];
  const int i = element(), mirror = 255 - threadIdx.x, other = blockIdx.x * 256 + mirror;
  tile[mirror] = other < n ? x[other] : 0;
  if (i < n) y[i] = fabsf(tile[threadIdx.x]);
}

KERNEL(empty_tile) {
  __shared__ float tile[256];
  if (const int i = element(); i < n) y[i] = fabsf(x[i]) + tile[threadIdx.x];
}

KERNEL(no_atomic) {
  __shared__ float total;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
  total += x[threadIdx.x];
  __syncthreads();
  y[0] = total;
}

KERNEL(barrier_in_branch) {
  if (element() < n) {
    __syncthreads();
    y[element()] = fabsf(x[element()]);
  } else {
    __syncthreads();
  }
}

KERNEL(waits) {
  __device__ static int ready;
  while (!atomicAdd(&ready, 0)) {
  }
}
