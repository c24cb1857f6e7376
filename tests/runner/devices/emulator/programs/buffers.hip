// Buffer resources. A case whose name starts with `bad_` must be reported.
#include "cases.hpp"

using Words = int __attribute__((ext_vector_type(4)));
using Halves = _Float16 __attribute__((ext_vector_type(2)));
using Resource = __amdgpu_buffer_rsrc_t;
using Shared = __attribute__((address_space(3))) void*;
using Global = __attribute__((address_space(1))) void*;

#ifdef __GFX9__
constexpr int raw = 0x20000, structured = raw;
#else
constexpr int raw = 0x31004000, structured = 0x01004000;
#endif

#define INTRINSIC(name) __asm("llvm.amdgcn." name)
#define ATOMIC(Type, name, suffix) \
  __device__ Type atomic_##name(Type, Words, int, int, int) INTRINSIC("raw.buffer.atomic." suffix)

__device__ Words load_words(Words, int, int, int) INTRINSIC("raw.buffer.load.v4i32");
__device__ int load_field(Resource, int, int, int, int) INTRINSIC("struct.ptr.buffer.load.i32");
__device__ void store_field(int, Words, int, int, int, int) INTRINSIC("struct.buffer.store.i32");
__device__ int compare_swap(int, int, Words, int, int, int)
    INTRINSIC("raw.buffer.atomic.cmpswap.i32");
ATOMIC(int, add, "add.i32");
ATOMIC(long, sub, "sub.i64");
ATOMIC(int, smin, "smin.i32");
ATOMIC(int, umin, "umin.i32");
ATOMIC(int, inc, "inc.i32");
ATOMIC(int, dec, "dec.i32");
ATOMIC(float, fadd, "fadd.f32");
ATOMIC(Halves, fadd, "fadd.v2f16");
ATOMIC(double, fmax, "fmax.f64");

__device__ Resource resource(int* data, int records, short stride = 0, int flags = raw) {
  return __builtin_amdgcn_make_buffer_rsrc(data, stride, records, flags);
}

__device__ Words words(int* data, int records, int stride = 0, int flags = raw) {
  const auto address = reinterpret_cast<uintptr_t>(data);
  return {int(address), int(address >> 32) | stride << 16, records, flags};
}

// Returns 64 numbers that count from 100.
__device__ int* counted(int* data) {
  data[1 + SELF] = 100 + SELF;
  __syncthreads();
  return data + 1;
}

COUNTING_CASE(each_dword_is_checked, 1, 64) {
  const Words got = load_words(words(counted(data), 4 * 40 + 3), 4 * SELF, 0, 0);
  bool is_right = true;
  for (int at = 0; at < 4; ++at) is_right &= got[at] == (SELF + at < 40 ? 100 + SELF + at : 0);
  atomicAdd(data, is_right);
}

COUNTING_CASE(the_scalar_offset_counts, 1, 64) {
  const int got =
      __builtin_amdgcn_raw_buffer_load_b32(resource(counted(data), 160), 4 * SELF, 8, 0);
  atomicAdd(data, got == (SELF < 38 ? 102 + SELF : 0));
}

COUNTING_CASE(an_offset_may_wrap_into_range, 1, 64) {
  const Words got = load_words(words(counted(data), 256), -8, 0, 0);
  atomicAdd(data, !got[0] && !got[1] && got[2] == 100 && got[3] == 101);
}

COUNTING_CASE(stores_past_the_end_are_dropped, 1, 64) {
  __builtin_amdgcn_raw_buffer_store_b8(7, resource(data + 1, 33), SELF, 0, 0);
  __syncthreads();
  atomicAdd(data, reinterpret_cast<char*>(data + 1)[SELF] == (SELF < 33 ? 7 : 0));
}

COUNTING_CASE(records_are_checked_by_index, 1, 64) {
  const int got = load_field(resource(counted(data), 10, 12, structured), SELF, 8, 0, 0);
  store_field(got, words(data + 100, 5, 8, structured), SELF, 4, 0, 0);
  __syncthreads();
  const int wanted = 102 + 3 * SELF;
  atomicAdd(data, got == (SELF < 10) * wanted && data[101 + 2 * SELF] == (SELF < 5) * wanted);
}

COUNTING_CASE(a_resource_with_no_format_is_unbound, 1, 64) {
  atomicAdd(data, !load_words(words(counted(data), 256, 0, raw & ~0x7F000), 0, 0, 0)[0]);
}

COUNTING_CASE(the_flags_for_cdna_give_zeros_on_rdna, 1, 64) {
  const int got = load_words(words(counted(data), 256, 0, 0x20000), 0, 0, 0)[0];
  atomicAdd(data, got == (warpSize == 64 ? 100 : 0));
}

COUNTING_CASE(atomics, 1, 64) {
  const Words buffer = words(data + 2, 48);
  atomic_sub(1, buffer, 0, 0, 0);
  atomic_fmax(SELF, buffer, 8, 0, 0);
  const int ticket = atomic_add(2, buffer, 16, 0, 0);
  atomic_smin(5 - SELF, buffer, 20, 0, 0);
  atomic_umin(5 - SELF, buffer, 24, 0, 0);
  atomic_inc(9, buffer, 28, 0, 0);
  atomic_dec(9, buffer, 32, 0, 0);
  atomic_fadd(0.5f, buffer, 36, 0, 0);
  atomic_fadd(Halves{1, -2}, buffer, 40, 0, 0);
  const bool has_won = !compare_swap(1 + SELF, 0, buffer, 44, 0, 0);
  const int outside = atomic_add(1, buffer, 48, 0, 0);
  __syncthreads();
  const int wanted[] = {-64, -1, 0, 0x404F8000, 128, -58, 0, 4, 6, 0x42000000, int(0xD8005400)};
  bool is_right = ticket % 2 == 0 && has_won == (data[13] == 1 + SELF) && !outside && !data[14];
  for (int at = 0; at < 11; ++at) is_right &= data[2 + at] == wanted[at];
  atomicAdd(data, is_right);
}

#ifdef __gfx950__
#define ON_GFX950(...) __VA_ARGS__
#else
#define ON_GFX950(...)
#endif

COUNTING_CASE(to_shared_from_the_first_lanes_place, 1, 64) {
  __shared__ int staged[65];
  [[maybe_unused]] const Resource buffer = resource(counted(data), 4 * 50);
  ON_GFX950(__builtin_amdgcn_raw_ptr_buffer_load_lds(buffer, Shared(staged + 9 * SELF), 4,
                                                     4 * (63 - SELF), 0, 4, 0));
  atomicAdd(data, staged[1 + SELF] == (SELF > 14 ? 164 - SELF : 0));
}

COUNTING_CASE(to_shared_four_dwords_a_lane, 1, 64) {
  __shared__ Words staged[64];
  [[maybe_unused]] int* const from = counted(data) + SELF % 8;
  ON_GFX950(__builtin_amdgcn_global_load_lds(Global(from), Shared(staged), 16, 0, 0));
  atomicAdd(data, staged[63 - SELF][3] == 103 + (63 - SELF) % 8);
}

COUNTING_CASE(to_registers_transposed, 1, 64) {
  using Shorts = short __attribute__((ext_vector_type(4)));
  __shared__ Shorts tiles[64];
  tiles[SELF] = Shorts{0, 1, 2, 3} + short(4 * SELF);
  Shorts got{};
  ON_GFX950(got = __builtin_amdgcn_ds_read_tr16_b64_v4i16(
                (__attribute__((address_space(3))) Shorts*)(tiles + SELF)));
  atomicAdd(data, got[0] == SELF / 16 * 64 + SELF % 16 && got[3] == got[0] + 48);
}

COUNTING_CASE(to_registers_transposed_in_bytes_and_nibbles, 1, 64) {
  using Pair = int __attribute__((ext_vector_type(2)));
  __shared__ Pair bytes[64], nibbles[64];
  for (int at = 0; at < 8; ++at) {
    reinterpret_cast<char*>(bytes + SELF)[at] = 8 * (SELF % 16) + at;
    // Each nibble is its row plus its column.
    reinterpret_cast<char*>(nibbles + SELF)[at] = (SELF + 2 * at) % 16 | (SELF + 2 * at + 1) << 4;
  }
  Pair of_bytes{}, of_nibbles{};
  using Tile [[maybe_unused]] = __attribute__((address_space(3))) Pair*;
  ON_GFX950(of_bytes = __builtin_amdgcn_ds_read_tr8_b64_v2i32(Tile(bytes + SELF)));
  ON_GFX950(of_nibbles = __builtin_amdgcn_ds_read_tr4_b64_v2i32(Tile(nibbles + SELF)));
  const int column = SELF % 16;
  atomicAdd(data, of_bytes[1] == 0x70605040 + 0x01010101 * column &&
                      (of_nibbles[1] >> 4 & 15) == (9 + column) % 16);
}

COUNTING_CASE(to_the_largest_fp8_once_the_mode_says_so, 1, 64) {
  int before = 0, after = 0;
  ON_GFX950(before = __builtin_amdgcn_cvt_pk_fp8_f32(1000 * one, -1000, 0, false));
  ON_GFX950(__builtin_amdgcn_s_setreg(1 | 23 << 6, 1));
  ON_GFX950(after = __builtin_amdgcn_cvt_pk_fp8_f32(1001 * one, -1000, 0, false));
  atomicAdd(data, before == 0xFF7F && after == 0xFE7E);
}

KERNEL_CASE(bad_range_past_the_allocation, 1, 1) {
  *data = load_words(words(data, -1), 4088, 0, 0)[0];
}
KERNEL_CASE(bad_race, 2, 1) { store_field(blockIdx.x, words(data, 1, 4, structured), 0, 0, 0, 0); }
KERNEL_CASE(bad_alignment, 1, 1) { atomic_add(1, words(data, 16), 2, 0, 0); }
KERNEL_CASE(bad_swizzle, 1, 1) { *data = load_words(words(data, 16, 0x8004), 0, 0, 0)[0]; }

KERNEL_CASE(bad_overrun_of_shared, 1, 64) {
  __shared__ int staged[63];
  ON_GFX950(__builtin_amdgcn_global_load_lds(Global(data), Shared(staged), 4, 0, 0));
  data[SELF] = staged[0];
}
