// The language and the device libraries, against what their definitions give.
#include <hip/hip_runtime.h>
// These need that first.
#include <hip/hip_bf16.h>
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_fp16.h>

#include <cassert>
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

KERNEL_CASE(to_integers, 1, 1) {
  const float huge = 1e20f * one, nan = __int_as_float(0x7FC00000 * one), x = one;
  assert(__float2int_rn(huge) == INT_MAX && __float2uint_rz(-huge) == 0 && int(nan) == 0);
  assert(int(-1e20 * x) == INT_MIN && unsigned(1e20 * x) == UINT_MAX);
  assert(uint8_t(300 * x) == 44 && uint8_t(-x) == 255 && uint16_t(-x) == 0 && short(huge) == -1);
  assert(short(_Float16(60000 * x)) == SHRT_MAX && int64_t(_Float16(-3.5f * x)) == -3);
  assert(int64_t(-5.5f * x) == -5 && int64_t(-0x1p40 * x - 1.5) == -(1ll << 40) - 1);
  assert(uint64_t(0x1.8p63f * x) == 0xC000000000000000 && int64_t(nan) == 0);
  assert(int64_t(1e30 * x) == 0x7FFFFFFF00000000 && uint64_t(1e30f * x) == 0xFFFFFFFF00000000);
  using Floats = float __attribute__((ext_vector_type(2)));
  using Integers = int __attribute__((ext_vector_type(2)));
  const Integers both = __builtin_convertvector(Floats{huge, nan}, Integers);
  assert(both.x == INT_MAX && both.y == 0 && (both / Integers{one, -one}).x == INT_MAX);
}

KERNEL_CASE(shifts_use_the_low_bits_of_the_count, 1, 1) {
  for (int at = 0; at < 64 * one; ++at) assert((1u << at) == 1u << at % 32);
  assert(1ll << (65 * one) == 2 && -8 >> (33 * one) == -4);
}

KERNEL_CASE(narrow_reals, 1, 1) {
  const float x = one;
  assert(__half2int_rn(__float2half(2.75f * x)) == 2);
  assert(__half2float(__hadd(__float2half(2048 * x), __float2half(1))) == 2048);
  // 2055 less a little: it would round to 2056 if it were a float on the way.
  assert(__half2float(__hfma(__half(411 * x), __half(5.f), __half(-0x1p-24f))) == 2054);
  assert(__half2float(__float2half_rz(2051 * x)) == 2050 && __half2float(__half(0x1p-24f * x)) > 0);
  assert(__high2float(__hmul2(__floats2half2_rn(x, 3), __floats2half2_rn(x, 5 * x))) == 15);
  assert(float(__bf16(257 * x)) == 256 && float(__bf16(257.0000001 * x)) == 258);
  assert(__bfloat162float(__hadd(__float2bfloat16(256 * x), __float2bfloat16(3))) == 260);
}

KERNEL_CASE(least_and_greatest, 1, 1) {
  const float zero = one - 1;
  assert(signbit(fminf(zero, -zero)) && signbit(fminf(-zero, zero)));
  assert(!signbit(fmaxf(zero, -zero)) && !signbit(fmaxf(-zero, zero)));
  assert(fmin(zero / zero, 2.0) == 2 && __builtin_fmaxf16(zero / zero, one) == 1);
}

KERNEL_CASE(directed_rounding, 1, 1) {
  const float x = one, step = 0x1p-23f;
  assert(__fadd_ru(x, 1e-20f) == 1 + step && __fadd_rd(x, 1e-20f) == 1);
  assert(__fsub_rd(-x, 1e-20f) == -1 - step && __fsub_rz(-x, 1e-20f) == -1);
  assert(__fmul_ru(x + step, x + step) == 1 + 3 * step && __fmaf_rz(x, x, -1e-20f) == 1 - step / 2);
  assert(__dadd_ru(x, 1e-40) == 1 + 0x1p-52 && x + 1e-20f == 1);
}

__global__ void scoped_atomics(int* data, __half2* halves) {
  __shared__ unsigned long long shared;
  if (SELF == 0) shared = 0;
  __syncthreads();
  __hip_atomic_fetch_add(&shared, 1ull << 32, __ATOMIC_ACQ_REL, __HIP_MEMORY_SCOPE_WORKGROUP);
  __hip_atomic_fetch_xor(data, 1 << SELF % 3, __ATOMIC_SEQ_CST, __HIP_MEMORY_SCOPE_SYSTEM);
  atomicDec(reinterpret_cast<unsigned*>(data + 1), 9u);
  atomicAdd_system(data + 2, atomicExch(data + 3, 1));
  for (int wanted = 0, seen; (seen = atomicCAS(data + 4, wanted, wanted + 2)) != wanted;)
    wanted = seen;
  unsafeAtomicAdd(halves, __floats2half2_rn(1, 2));
  __syncthreads();
  assert(shared == 64ull << 32);
}

CASE(more_atomics) {
  int* data = zeros(5);
  __half2* halves = zeros<__half2>(1);
  scoped_atomics<<<3, 64>>>(data, halves);
  EXPECT((fetched(data, 5) == std::vector{6, 8, 191, 1, 384}));
  const __half2 sums = fetched(halves, 1)[0];
  EXPECT(__low2float(sums) == 192 && __high2float(sums) == 384);
}

struct Shape {
  __device__ virtual ~Shape() {}
  __device__ virtual int sides() const = 0;
};

template <int count>
struct Polygon : Shape {
  __device__ int sides() const override { return count * __popcll(__activemask()); }
};

KERNEL_CASE(virtual_calls, 2, 32) {
  Shape* shape = SELF % 4 ? static_cast<Shape*>(new Polygon<3>) : new Polygon<4>;
  assert(shape->sides() == (SELF % 4 ? 3 * 24 : 4 * 8));
  delete shape;
}

__device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ int negated(int n) { return -n; }

struct Entry {
  const char* name;
  int (*function)(int);
  int* counter;
};

__device__ int counters[2] = {5, 6};
__constant__ Entry entries[] = {{"ab", fibonacci, counters}, {"cd", negated, counters + 1}};

KERNEL_CASE(recursion_through_a_table, 1, 2) {
  const Entry& entry = entries[SELF];
  assert(entry.function(10) == (SELF ? -10 : 55) && entry.name[1] == (SELF ? 'd' : 'b'));
  assert(*entry.counter == 5 + SELF);
}

__global__ void make_rows(int** rows) {
  int* row = rows[SELF] = static_cast<int*>(malloc(4 * (SELF + 1)));
  assert(uintptr_t(row) % 16 == 0 && !malloc(0) && !malloc(1ull << 60));
  row[SELF] = SELF;
}

__global__ void free_rows(int** rows) {
  assert(rows[99 - SELF][99 - SELF] == 99 - SELF);
  free(rows[99 - SELF]);
  free(nullptr);
}

CASE(the_heap_outlasts_a_launch) {
  int** rows = zeros<int*>(100);
  make_rows<<<1, 100>>>(rows);
  free_rows<<<1, 100>>>(rows);
}

KERNEL_CASE(memory_that_is_used_again_is_no_race, 64, 64) {
  int* own = new int(SELF + blockIdx.x);
  assert(*own == SELF + blockIdx.x);
  delete own;
}

// To read unwritten shared memory makes the emulator run the block again.
KERNEL_CASE(the_heap_in_a_block_that_runs_again, 2, 64) {
  __shared__ int unwritten[64];
  int* early = new int(1);
  const int unused = unwritten[SELF];
  int* late = new int(one ? 2 : unused);
  assert(*early + *late == 3);
  delete early;
  delete late;
}

#ifdef __HIP_DEVICE_COMPILE__
struct Narrow {
  __attribute__((address_space(3))) int* shared[2];
  __attribute__((address_space(5))) int* local;
  int last;
};

__device__ __attribute__((noinline)) Narrow turned(Narrow given) {
  return {{given.shared[1], given.shared[0]}, given.local + 1, given.last + 1};
}
#endif

KERNEL_CASE(structures_of_narrow_pointers, 1, 8) {
#ifdef __HIP_DEVICE_COMPILE__
  using Shared = __attribute__((address_space(3))) int*;
  __shared__ int tile[8];
  __shared__ Narrow all[8];
  int own[2] = {1, 10 * SELF};
  tile[SELF] = SELF + 100;
  all[SELF] = turned({{nullptr, Shared(tile + SELF)}, decltype(Narrow::local)(own), 7});
  __syncthreads();
  assert(sizeof(Narrow) == 16 && reinterpret_cast<int*>(all)[4 * SELF + 3] == 8);
  assert(*all[7 - SELF].shared[0] == 107 - SELF && !all[SELF].shared[one]);
  assert(*all[SELF].local == 10 * SELF);
#endif
}

namespace cg = cooperative_groups;

KERNEL_CASE(groups_in_a_block, 1, 96) {
  const auto tile = cg::tiled_partition<8>(cg::this_thread_block());
  int sum = SELF;
  for (int distance = 4; distance; distance /= 2) sum += tile.shfl_xor(sum, distance);
  tile.sync();
  assert(sum == SELF / 8 * 64 + 28 && tile.meta_group_rank() == SELF / 8);
  if (SELF < 32 && SELF % 3 == 0) {
    const auto active = cg::coalesced_threads();
    assert(active.size() == 11 && active.thread_rank() == SELF / 3 && active.shfl(SELF, 2) == 6);
  }
}

__global__ void pass_round(int* data) {
  const cg::grid_group grid = cg::this_grid();
  const int own = grid.thread_rank(), next = (own + 100) % grid.size();
  data[own] = own;
  for (int round = 0; round < 3; ++round) {
    grid.sync();
    const int taken = data[next];
    grid.sync();
    data[own] = taken;
  }
}

CASE(a_grid_in_step) {
  int* data = zeros(384);
  void* arguments[] = {&data};
  OK(hipLaunchCooperativeKernel(pass_round, 4, 96, arguments, 0, nullptr));
  const std::vector<int> got = fetched(data, 384);
  for (int at = 0; at < 384; ++at) EXPECT(got[at] == (at + 300) % 384);
}

// As rocPRIM's scans do: every wave reads the word, but the one that changes it alone needs it.
KERNEL_CASE(a_read_that_other_waves_drop_is_no_race, 1, 128) {
  __shared__ int total;
  if (SELF == 0) total = 5;
  __syncthreads();
  const int doubled = 2 * total;
  if (SELF == 127) total = doubled;
  __syncthreads();
  assert(total == 10);
}
