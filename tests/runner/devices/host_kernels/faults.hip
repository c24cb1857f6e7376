// Kernels that go wrong, each in one way.
#include <hip/hip_runtime.h>

#include <cassert>

__global__ void store(int* data, int at) {
  if (threadIdx.x == 3 && blockIdx.x == 1) data[at] = 1;
}

__global__ void unused_read(int* data, int at) {
  const int value = data[at];
  if (at < 1024) data[0] = value;
}

__global__ void wholly_unused_read(int* data, int at) {
  [[maybe_unused]] const int value = data[at];
}

__global__ void overflowing_offset(char* data, int stride) {
  for (int row = 0; row < 3; ++row) data[row * stride] = 1;
}

__global__ void vector_load(float* data, int at) {
  const float4 v = *reinterpret_cast<const float4*>(data + at);
  data[0] = v.x + v.y + v.z + v.w;
}

__global__ void divide(int* data, int by) { data[0] = 100 / by; }
__global__ void asserts(int* data, int value) { assert(value > 0); }
__global__ void aborts(int* data, int value) { abort(); }

__device__ int descend(int depth) {
  volatile int frame[256];
  frame[depth % 256] = depth;
  return depth ? descend(depth - 1) + frame[depth % 256] : 0;
}

__global__ void recurse(int* data, int depth) {
  __syncthreads();
  data[0] = descend(depth);
}

__global__ void dynamic_write(int* data, int at) {
  extern __shared__ int slots[];
  slots[at] = 1;
}

__global__ void dynamic_read(int* data, int at) {
  extern __shared__ int slots[];
  data[0] = slots[at];
}

__global__ void static_write(int* data, int at) {
  __shared__ int first[8], second[8];
  first[at] = second[at] = 1;
  data[0] = first[0] + second[0];
}

__global__ void static_read(int* data, int at) {
  __shared__ int slots[8];
  data[blockIdx.x] = slots[at];
  slots[at] = 5;
}

__global__ void uncleared_sum(float* data, int count) {
  float sum;
  for (int i = 0; i < count; ++i) sum += data[i];
  data[0] = sum;
}

template <int threads>
__global__ void __launch_bounds__(threads, 2) bounded(int* data, int) {
  data[threadIdx.x] = 1;
}

__device__ __forceinline__ int element(const int (&locals)[4], int index) { return locals[index]; }

// g++'s -ftree-pta would make checked kernels faster, and hide this.
__global__ void wholly_unused_local_read(int* data, int index) {
  const int locals[4] = {data[0]};
  [[maybe_unused]] const int value = element(locals, index);
}
