// Items that a whole block works on together. The block's size is a power of two, up to 256.
#pragma once

#include "result.hpp"

#define FOR_EACH_BLOCK_ITEM(item, count) \
  for (Index item = blockIdx.x; item < (count); item += gridDim.x)
#define FOR_EACH_IN_BLOCK(item, count) \
  for (Index item = threadIdx.x; item < (count); item += blockDim.x)

constexpr int kMaxBlockThreads = 256;

// Every thread must call it, and every thread gets the result.
template <typename Combine>
__device__ inline double across_block(double own, Combine combine) {
  __shared__ double parts[kMaxBlockThreads];
  parts[threadIdx.x] = own;
  for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half)
      parts[threadIdx.x] = combine(parts[threadIdx.x], parts[threadIdx.x + half]);
  }
  __syncthreads();
  const double all = parts[0];
  __syncthreads();
  return all;
}

__device__ inline double block_total(double own) {
  return across_block(own, [](double a, double b) { return a + b; });
}

__device__ inline Sum block_total(Sum own) {
  return {block_total(own.total), block_total(own.squares), block_total(own.carried)};
}
