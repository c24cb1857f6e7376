#include <hip/hip_runtime.h>

// Each thread notes its block's size, the grid's, and how many threads met at its barrier.
extern "C" __global__ void shapes(int* out, int width, int height) {
  const int x = blockIdx.x * 48 + threadIdx.x, y = blockIdx.y * 2 + threadIdx.y;
  const int z = blockIdx.z * 2 + threadIdx.z;
  int* own = out + ((z * height + y) * width + x) * 3;
  own[0] += (blockDim.x * 10 + blockDim.y) * 10 + blockDim.z;
  own[1] += (gridDim.x * 10 + gridDim.y) * 10 + gridDim.z;
  own[2] += __syncthreads_count(1);
}

extern "C" __global__ void optional(int* out, const int* absent) { *out = absent ? *absent : 7; }
