// Ordinary HIP: the same source is built for an AMD GPU and for the emulator.
#include "add.hpp"

namespace {

constexpr unsigned kBlock = 256;

__global__ void add_kernel(const float* a, const float* b, float* sum, long long count) {
  const long long i = static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < count) sum[i] = a[i] + b[i];
}

}  // namespace

hipError_t add(const float* a, const float* b, float* sum, long long count, hipStream_t stream) {
  const auto blocks = static_cast<unsigned>((count + kBlock - 1) / kBlock);
  add_kernel<<<blocks, kBlock, 0, stream>>>(a, b, sum, count);
  return hipGetLastError();
}
