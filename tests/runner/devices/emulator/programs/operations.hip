// Device operations, each against what its definition gives.
#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>

#include <cmath>

#include "cases.hpp"

__global__ void coordinates(int* data) {
  const dim3 size = blockDim, grid = gridDim;
  const int block = (blockIdx.z * grid.y + blockIdx.y) * grid.x + blockIdx.x;
  const int thread = (threadIdx.z * size.y + threadIdx.y) * size.x + threadIdx.x;
  data[block * size.x * size.y * size.z + thread] = 1 + (__lane_id() == thread % warpSize);
}

CASE(ids) {
  int* data = zeros(24 * 105);
  coordinates<<<dim3(2, 3, 4), dim3(3, 5, 7)>>>(data);
  EXPECT(fetched(data, 24 * 105) == std::vector<int>(24 * 105, 2));
}

COUNTING_CASE(shuffles, 1, 128) {
  const int lane = LANE;
  bool right = __shfl(lane, 3) == 3 &&
               __shfl(0.5 * lane, lane + 1, 8) == 0.5 * ((lane & ~7) + (lane + 1) % 8);
  right &= __shfl_up(lane, 2) == (lane < 2 ? lane : lane - 2);
  right &=
      __shfl_down(1ll << 40 | lane, 1, 16) == (1ll << 40 | (lane % 16 == 15 ? lane : lane + 1));
  right &= __shfl_xor(float(lane), 17) == (lane ^ 17);
  right &= __builtin_amdgcn_readlane(lane * 3, 7) == 21;
  right &= __builtin_amdgcn_ds_permute((lane + 1) % warpSize * 4, lane) ==
           (lane + warpSize - 1) % warpSize;
  right &= __builtin_amdgcn_ds_swizzle(lane, 0x041F) == (lane ^ 1);
  if (lane >= 5) right &= __builtin_amdgcn_readfirstlane(lane) == 5 && __shfl(1, 0) == 0;
  atomicAdd(data, right);
}

COUNTING_CASE(votes, 1, 80) {
  const int lanes = min(warpSize, 80 - SELF / warpSize * warpSize);
  const unsigned long long all = ~0ull >> (64 - lanes);
  const bool has_masks = __ballot(LANE % 2) == (all & 0xAAAAAAAAAAAAAAAA) && __activemask() == all;
  atomicAdd(data, has_masks && __any(LANE == 9) && __all(LANE < lanes) && !__all(LANE));
}

COUNTING_CASE(dpp, 1, 64) {
  const int lane = LANE, place = lane % 16;
  bool right = __builtin_amdgcn_update_dpp(-1, lane, 0x1B, 15, 15, false) == (lane ^ 3);
  right &=
      __builtin_amdgcn_update_dpp(-1, lane, 0x112, 15, 15, false) == (place < 2 ? -1 : lane - 2);
  right &=
      __builtin_amdgcn_update_dpp(-1, lane, 0x101, 15, 15, true) == (place == 15 ? 0 : lane + 1);
  right &= __builtin_amdgcn_update_dpp(-1, lane, 0x140, 1, 14, true) ==
           (lane < 4 || lane > 15 ? -1 : 15 - lane);
  atomicAdd(data, right);
}

COUNTING_CASE(buffers, 1, 64) {
  using Pair = unsigned __attribute__((ext_vector_type(2)));
  const auto buffer = __builtin_amdgcn_make_buffer_rsrc(data + 1, 0, 33 * 4, 0x20000);
  __builtin_amdgcn_raw_buffer_store_b32(SELF + 1, buffer, 4 * SELF, 0, 0);
  __syncthreads();
  const Pair pair = __builtin_amdgcn_raw_buffer_load_b64(buffer, 8 * SELF, 0, 0);
  const bool is_loaded =
      pair.x == (SELF <= 16 ? 2 * SELF + 1 : 0) && pair.y == (SELF < 16 ? 2 * SELF + 2 : 0);
  atomicAdd(data, is_loaded && data[1 + SELF] == (SELF < 33 ? SELF + 1 : 0));
}

// With the layout that the CDNA 3 ISA gives for it.
COUNTING_CASE(matrix_product, 1, 64) {
  bool right = true;
#ifdef __gfx942__
  using Halves = _Float16 __attribute__((ext_vector_type(4)));
  using Floats = float __attribute__((ext_vector_type(4)));
  const auto a = [](int i, int k) { return (3 * i + k) % 7 - 2; };
  const auto b = [](int k, int j) { return (k * k + 5 * j) % 11; };
  const int first = SELF / 16 * 4, line = SELF % 16;
  Halves left, top;
  for (int k = 0; k < 4; ++k) left[k] = a(line, first + k), top[k] = b(first + k, line);
  const Floats product = __builtin_amdgcn_mfma_f32_16x16x16f16(left, top, Floats(SELF), 0, 0, 0);
  for (int row = 0; row < 4; ++row) {
    int sum = SELF;
    for (int k = 0; k < 16; ++k) sum += a(first + row, k) * b(k, line);
    right &= product[row] == sum;
  }
#endif
  atomicAdd(data, right);
}

template <int value>
__device__ __forceinline__ int immediate() {
  int result;
  asm volatile("v_mov_b32_e32 %0, %1" : "=v"(result) : "n"(value));
  return __builtin_constant_p(value) ? result : -1;
}

COUNTING_CASE(assembly, 1, 64) {
  int first = SELF, second, third = 9;
  asm volatile(
      "v_mov_b32 %1, %0 ; a comment\n\t"
      "s_waitcnt vmcnt(0) lgkmcnt(0)\n"
      "v_mov_b32 %0, 0x10\n s_nop 1"
      : "+v"(first), "=&v"(second));
  asm volatile("" : "+v"(third) : : "memory");
  atomicAdd(data, first == 16 && second == SELF && third == 9 && immediate<-3>() == -3);
}

COUNTING_CASE(pointers_to_shared_memory_in_32_bits, 1, 16) {
  using Narrow = __attribute__((address_space(3))) int*;
  __shared__ int fixed[16];
  extern __shared__ int dynamic[];
  bool right = true;
  for (int* array : {&fixed[0], &dynamic[0]}) {
    array[SELF] = SELF;
#ifdef __HIP_DEVICE_COMPILE__
    volatile uint32_t address = uint32_t(uintptr_t(Narrow(array)));
    right &= *Narrow(address + 4 * (SELF ^ 1)) == (SELF ^ 1);
    right &= __builtin_amdgcn_is_shared(array) && !__builtin_amdgcn_is_shared(data);
#endif
  }
  atomicAdd(data, right);
}

struct Totals {
  float sum;
  double wide;
  unsigned long long bits;
  int least;
  unsigned wrapped;
  float most;
};

__global__ void total_up(Totals* totals) {
  atomicAdd(&totals->sum, 0.5f);
  atomicAdd(&totals->wide, 0.25);
  atomicOr(&totals->bits, 1ull << SELF % 64);
  atomicMin(&totals->least, -SELF);
  atomicInc(&totals->wrapped, 99u);
  atomicMax(&totals->most, 1.5f * SELF);
}

CASE(atomics) {
  Totals* totals = zeros<Totals>(1);
  total_up<<<2, 128>>>(totals);
  const Totals got = fetched(totals, 1)[0];
  EXPECT(got.sum == 128 && got.wide == 64 && got.bits == ~0ull);
  EXPECT(got.least == -127 && got.wrapped == 56 && got.most == 190.5);
}

template <class T>
__host__ __device__ void functions_of(T x, T* results) {
  using namespace std;
  const T y = fabs(x),
          all[] = {sin(x), cos(x),   tan(x),        atan(x),  tanh(x),        erf(x),
                   log(y), log2(y),  log1p(y),      sqrt(y),  cbrt(x),        exp(-y),
                   1 / x,  round(x), fmod(x, T(3)), asinh(x), pow(y, T(0.3)), hypot(x, T(2))};
  for (const T value : all) *results++ = value;
}

template <class T>
__global__ void apply_functions(T x, T* results) {
  functions_of(x, results);
}

template <class T>
void compare_functions(T x) {
  T wanted[18], *results = zeros<T>(18);
  functions_of(x, wanted);
  apply_functions<<<1, 1>>>(x, results);
  const std::vector<T> got = fetched(results, 18);
  for (int at = 0; at < 18; ++at)
    EXPECT(std::fabs(got[at] - wanted[at]) <=
           4 * std::numeric_limits<T>::epsilon() * std::fabs(wanted[at]));
}

CASE(mathematics) {
  for (const double x : {1e-9, -0.3, 2.5, -71.25, 123456.789, 1e22, 3e37}) {
    compare_functions(x);
    compare_functions(float(x));
  }
  compare_functions(1e300);
}

COUNTING_CASE(conversions, 1, 1) {
  const float huge = 1e20f * one, nan = __int_as_float(0x7FC00000 * one);
  bool right = __float2int_rn(huge) == INT_MAX && __float2uint_rz(-huge) == 0 && int(nan) == 0;
  right &= __half2int_rn(__float2half(2.75f * one)) == 2 && __saturatef(nan) != 1;
  right &= __half2float(__hadd(__float2half(2048 * one), __float2half(1))) == 2048;
  right &= float(__bf16(257.f * one)) == 256 && float(__bf16(257.0000001 * one)) == 258;
  atomicAdd(data, right);
}

struct Arguments {
  char letter;
  double numbers[3];
};

__global__ void take_arguments(int* data, bool flag, Arguments whole, short small, double4 wide) {
  *data = flag && whole.letter == 'a' && whole.numbers[small] == 3 && wide.w == 4;
}

CASE(arguments) {
  int* data = zeros(1);
  take_arguments<<<1, 1>>>(data, true, {'a', {1, 2, 3}}, 2, {1, 2, 3, 4});
  EXPECT(fetched(data, 1)[0] == 1);
}

KERNEL_CASE(printing, 1, 2) {
  printf("%d: %s %5.2f %c %lld %#x %*d 100%% %u %u\n", -SELF, SELF ? "b" : "a", 1.5f, 'z',
         1ll << 40, 255, 3, 7, 8u, 9u);
}

KERNEL_CASE(unknown_intrinsic, 1, 1) { data[0] = __builtin_amdgcn_s_getpc(); }
KERNEL_CASE(unknown_mnemonic, 1, 1) { asm volatile("s_sethalt 1"); }
KERNEL_CASE(unknown_modifier, 1, 1) { asm volatile("v_mov_b32 %0, %0 odd:1" : "+v"(data[0])); }
