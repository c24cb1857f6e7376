// Combining one value from each thread of a block, at any wavefront width, in a fixed order.
#pragma once

#include "elements.hpp"

constexpr int kMostWaves = 32;

// The block must be whole wavefronts. Every thread must call it, and every thread gets the result.
template <typename Combine>
__device__ inline float across_block(float value, Combine combine) {
  __shared__ float of_wave[kMostWaves];
  for (int distance = warpSize / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_down(value, distance));
  }
  if (threadIdx.x % warpSize == 0) of_wave[threadIdx.x / warpSize] = value;
  __syncthreads();
  value = of_wave[0];
#pragma unroll 1
  for (unsigned wave = 1; wave < blockDim.x / warpSize; ++wave)
    value = combine(value, of_wave[wave]);
  __syncthreads();
  return value;
}

__device__ inline float block_sum(float value) {
  return across_block(value, [](float a, float b) { return a + b; });
}
