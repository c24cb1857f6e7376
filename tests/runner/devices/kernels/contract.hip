// What every device must take. Compiled with T=float and N=4, names that headers like to use.
#include <hip/hip_bf16.h>
#include <hip/hip_bfloat16.h>
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>
#include <stdint.h>

#include <algorithm>
#include <cassert>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

// Neither this, kernel<<<1, 1>>>(), nor what follows is code.
#if 0
void launcher() { hipLaunchKernelGGL(scale, 1, 1, 0, 0); }
__device__ void matrix() { __builtin_amdgcn_mfma_f32_4x4x1f32(); }
#endif

static_assert(std::is_same_v<std::conditional_t<(N > 2), T, int>, float>);
static_assert(std::is_same<std::remove_cv_t<std::remove_reference_t<const T&>>, T>::value);
static_assert(std::is_same_v<std::make_unsigned_t<int16_t>, std::uint16_t>);
static_assert(std::is_same_v<std::common_type_t<int, T>, std::decay_t<const T>>);
static_assert(std::is_floating_point_v<T> && std::is_signed_v<int8_t> &&
              std::is_unsigned_v<size_t>);
static_assert(std::is_pointer_v<T* const> && std::is_trivially_copyable_v<__half>);
static_assert(std::numeric_limits<int8_t>::lowest() == INT8_MIN);
static_assert(std::numeric_limits<int64_t>::max() == INT64_MAX);
static_assert(std::numeric_limits<unsigned>::max() == UINT_MAX);
static_assert(std::numeric_limits<T>::lowest() == -FLT_MAX);
static_assert(std::numeric_limits<double>::epsilon() == DBL_EPSILON);
static_assert(std::make_index_sequence<N>::size() == N);
static_assert(sizeof(std::ptrdiff_t) == 8 && sizeof(__half2) == 4 && sizeof(hip_bfloat16) == 2);
static_assert(alignof(float4) == 16 && alignof(int2) == 8 && sizeof(float3) == 12);

__host__ __device__ __forceinline__ int flat(int x, int y, int z, int width, int height) {
  return x + width * (y + height * z);
}

extern "C" __global__ void positions(int* out) {
  int block = flat(blockIdx.x, blockIdx.y, blockIdx.z, gridDim.x, gridDim.y);
  int thread = flat(hipThreadIdx_x, threadIdx.y, threadIdx.z, hipBlockDim_x, blockDim.y);
  int at = block * blockDim.x * blockDim.y * blockDim.z + thread;
  out[at] = at + gridDim.z;
}

__global__ void __launch_bounds__(64) scale(T* __restrict__ data, T factor, int64_t count) {
  assert(count > 0);
  int64_t i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) data[i] *= factor * N;
}

__global__ void idle() {}

// Would like more registers than a block of 1024 threads leaves it.
__global__ void crowded(int* data) {
  volatile int* own = data + threadIdx.x * 100;
  int held[100];
#pragma unroll
  for (int i = 0; i < 100; ++i) held[i] = own[i];
#pragma unroll
  for (int i = 0; i < 100; ++i) own[i] = held[99 - i];
}

namespace library {
__global__ void store(int* out, int value) { *out = value; }
}  // namespace library

template <class Number, int Count>
__global__ void sum(const Number* in, Number* out) {
  Number total = 0;
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    if constexpr (std::is_integral_v<Number>) {
      total -= in[i];
    } else {
      total += in[i];
    }
  }
  *out = total;
}

struct Problem {
  int8_t sign;
  int64_t offset;
  float weights[3];
  const float* in;
};
static_assert(offsetof(Problem, in) == 32);

__global__ void by_value(int8_t first, Problem problem, __half last, bool twice, double* out) {
  int i = threadIdx.x;
  double weighted = problem.sign * problem.weights[i] * problem.in[i];
  out[i] = (weighted + problem.offset + first + __half2float(last)) * (twice ? 2 : 1);
}

// Reverses `count` values through dynamic shared memory, and adds their sum.
__global__ void shared_memory(int* data, int count) {
  extern __shared__ int staged[];
  __shared__ int partial[128];
  int self = threadIdx.x;
  partial[self] = 0;
  for (int i = self; i < count; i += blockDim.x) partial[self] += staged[i] = data[i];
  for (int step = blockDim.x / 2; step > 0; step /= 2) {
    __syncthreads();
    if (self < step) partial[self] += partial[self + step];
  }
  int thirds = __syncthreads_count(self % 3 == 0);
  for (int i = self; i < count; i += blockDim.x)
    data[i] = staged[count - 1 - i] + partial[0] + thirds;
}

__global__ void shuffles(int64_t* out) {
  __shared__ int by_lane[64];  // From ROCm 7 on, warpSize is no constant.
  int self = threadIdx.x;
  if (self < warpSize) by_lane[self] = self;
  __syncthreads();
  out += self * 10;
  out[0] = by_lane[self % warpSize];
  out[1] = __shfl(self, 3);
  out[2] = __shfl_up(float(self), 2);
  out[3] = __shfl_down(double(self), 1, 8);
  out[4] = __shfl_xor((long long)self << 33, 5) >> 33;
  out[5] = __half2float(__shfl(__int2half_rn(self), 1, 4));
  static_assert(sizeof(__ballot(0)) == 8);
  out[6] = __ballot(self % 3 == 0);
  out[7] = 2 * __any(self == 7) + __all(self != 7);
  if (self % 2) {
    out[8] = __ballot(1);
    out[9] = __shfl_xor(self, 2);
  }
}

// Lanes part ways in a loop, a slow path and a contended atomic, and must meet again to reduce.
__global__ void reduce_after_divergence(const int* trips, unsigned long* counter, int* out) {
  int self = blockIdx.x * blockDim.x + threadIdx.x;
  int total = 0;
  for (int i = 0; i < 100; ++i) {
    if (trips[self] < 0) return;
    if (i >= trips[self]) break;
    total += i % 3 ? 1 : sin(1e30 * (i + self)) < 2;
  }
  if (self % 5 == 0) atomicAdd(counter, 1ul);
  for (int step = warpSize / 2; step > 0; step /= 2) total += __shfl_down(total, step);
  if (self % warpSize == 0) out[self / warpSize] = total;
}

struct Totals {
  unsigned long long wide;
  double precise;
  float plain, most, lowest, unsafe;
  int count, least, swapped;
  unsigned bits;
  __half2 pair;
  __half narrow;
  __hip_bfloat16 brain;
};

__global__ void atomics(Totals* totals) {
  __shared__ int in_block;
  int self = blockIdx.x * blockDim.x + threadIdx.x;
  if (threadIdx.x == 0) in_block = 0;
  __syncthreads();
  atomicAdd(&in_block, 1);
  __syncthreads();
  if (threadIdx.x == 0) atomicAdd(&totals->count, in_block);
  atomicAdd(&totals->wide, 1ull << 33);
  atomicAdd(&totals->precise, 0.25);
  atomicAdd(&totals->plain, 0.5f);
  atomicMax(&totals->most, self - 40.0f);
  atomicMin(&totals->lowest, self - 40.0f);
  unsafeAtomicAdd(&totals->unsafe, 2.0f);
  __hip_atomic_fetch_min(&totals->least, -self, __ATOMIC_ACQ_REL, __HIP_MEMORY_SCOPE_AGENT);
  atomicMin(&totals->least, 0);
  atomicOr(&totals->bits, 1u << self % 20);
  for (int seen = 0, old; (old = atomicCAS(&totals->swapped, seen, seen + 3)) != seen;) seen = old;
  atomicAdd(&totals->pair, __floats2half2_rn(1, 2));
  atomicAdd(&totals->narrow, __float2half(1));
  atomicAdd(&totals->brain, __float2bfloat16(1));
  __threadfence();
}

__global__ void narrow_types(const float* in, float* out) {
  float x = in[threadIdx.x];
  out += threadIdx.x * 10;
  half h = __float2half(x);
  hip_bfloat16 b(x);
  __hip_bfloat16 c = __float2bfloat16(x);
  __half2 pair = __hfma2(__halves2half2(h, -h), __float2half2_rn(2), __float2half2_rn(1));
  _Float16 native = x;
  out[0] = h;
  out[1] = b;
  out[2] = __bfloat162float(c);
  out[3] = h * h + h;
  out[4] = b * b;
  out[5] = __hadd(c, __float2bfloat16(3));
  out[6] = __low2float(pair);
  out[7] = __half22float2(pair).y;
  out[8] = h < __half(1.0f) ? __habs(h) : h;
  out[9] = native * 3.0f;
}

__global__ void vectors(const float4* in, float4* out, int2* whole) {
  float4 v = in[threadIdx.x];
  float4 w = (v + make_float4(1, 2, 3, 4)) * 2.0f - v / float4(2, 2, 4, 4);
  w += -v;
  w.w *= v.x;
  out[threadIdx.x] = w;
  int2 pair = {int(threadIdx.x), 7};
  whole[threadIdx.x] = pair * make_int2(3, -1);
}

__global__ void mathematics(const float* in, double* out) {
  float x = in[threadIdx.x];
  const double results[] = {
      expf(x),
      __logf(x + 2),
      std::sqrt(x),
      rsqrtf(x),
      tanhf(x),
      erff(x),
      std::pow(x, 3),
      fmaf(x, x, 1),
      std::exp(double(x)),
      fmaxf(x, NAN),
      std::max(x, 1.0f),
      min(x, 1.0f),
      std::clamp(x, 0.5f, 1.5f),
      std::abs(-x),
      floorf(x * float(M_PI)),
      double(std::isinf(x * std::numeric_limits<float>::infinity())),
      __frcp_rn(x),
      sqrt(2 + int(x)),
  };
  for (double result : results) out[threadIdx.x] = result, out += blockDim.x;
}

__global__ void integers(int a, int b, int* out) {
  out[0] = __mul24(a, b);
  out[1] = __umul24(a, b);
  out[2] = __umulhi(a, b);
  out[3] = __popc(a);
  out[4] = __clz(a);
  out[5] = __ffs(a);
  out[6] = __float_as_int(1.0f);
  out[7] = std::min<int64_t>(a, b) + max(a, b);
}
