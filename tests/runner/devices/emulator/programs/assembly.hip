// Inline assembly. A case whose name starts with `bad_` must be reported.
#include "cases.hpp"

using Words = int __attribute__((ext_vector_type(4)));
using Floats = float __attribute__((ext_vector_type(4)));
using Halves = _Float16 __attribute__((ext_vector_type(4)));

#ifdef __GFX9__
#define ON_CDNA(...) __VA_ARGS__
#define ON_RDNA(...)
#define ADD_WITH_CARRY "v_addc_co_u32"
#define BARRIER "s_barrier"
#define LOAD_WORDS "global_load_dwordx4"
#else
#define ON_CDNA(...)
#define ON_RDNA(...) __VA_ARGS__
#define ADD_WITH_CARRY "v_add_co_ci_u32"
#define BARRIER "s_barrier_signal -1\n s_barrier_wait -1"
#define LOAD_WORDS "global_load_b128"
#endif

__device__ unsigned bits(float value) { return __float_as_uint(value); }
__device__ unsigned bits(int value) { return value; }
__device__ unsigned bits(unsigned value) { return value; }

// %0 starts as `old`, and the other three are sources.
#define GIVES(wanted, text, old, a, b, c)                                         \
  do {                                                                            \
    unsigned result = bits(old);                                                  \
    asm volatile(text : "+v"(result) : "v"(bits(a)), "v"(bits(b)), "v"(bits(c))); \
    assert(result == bits(wanted));                                               \
  } while (0)

// A case that is one wave of 64 threads, or two of 32.
#define WAVE_CASE(name) KERNEL_CASE(name, 1, 64)

WAVE_CASE(integers) {
  GIVES(9, "v_add3_u32 %0, %1, %2, %3", 0, 2, 3, 4);
  GIVES(1, "v_subrev_u32_e32 %0, %1, %2 ; a comment", 0, 2, 3, 0);
  GIVES(-1, "v_add_u32 %0, %1, %2 clamp", 0, -2, 3, 0);
  GIVES(3, "v_mul_hi_u32 %0, %1, %2", 0, -1, 4, 0);
  GIVES(-1, "v_mul_hi_i32 %0, %1, %2", 0, -1, 4, 0);
  GIVES(-5, "v_mad_i32_i24 %0, %1, %2, %3", 0, 0x12FFFFFE, 3, 1);
  GIVES(-4, "v_ashrrev_i32 %0, 33, %1", 0, -8, 0, 0);
  GIVES(0x31, "v_lshl_or_b32 %0, %1, 4, %2", 0, 3, 1, 0);
  GIVES(0xAB, "v_bfe_u32 %0, %1, 4, 8", 0, 0xFAB1, 0, 0);
  GIVES(0x1B, "v_bfi_b32 %0, %1, %2, %3", 0, 0xF0, 0x12, 0xAB);
  GIVES(0x00FF11AA, "v_perm_b32 %0, %1, %2, %3", 0, 0x11, 0xAA, 0x0C0D0400);
  GIVES(0x21000000, "v_alignbit_b32 %0, %1, %2, 8", 0, 0x21, 0, 0);
  GIVES(1, "v_med3_i32 %0, %1, %2, %3", 0, 5, -3, 1);
  GIVES(5, "v_med3_u32 %0, %1, %2, %3", 0, 5, -3, 1);
  GIVES(7, "v_sad_u32 %0, %1, %2, %3", 0, 2, 8, 1);
  GIVES(-1, "v_ffbh_u32 %0, %1", 0, 0, 0, 0);
  GIVES(8, "v_mov_b32 v9, %1\n v_lshlrev_b32 v[8], 1, v9\n v_mov_b32 %0, v8", 0, 4, 0, 0);
}

WAVE_CASE(reals) {
  GIVES(7.f, "v_fmac_f32 %0, %1, %2", 1.f, 2.f, 3.f, 0);
  GIVES(-5.5f, "v_fma_f32 %0, -|%1|, abs(%2), 0.5", 0, -2.f, -3.f, 0);
  GIVES(6.f, "v_mul_f32 %0, 0x40400000, %1", 0, 2.f, 0, 0);
  GIVES(1.f, "v_add_f32_e64 %0, %1, %2 clamp", 0, 2.f, 3.f, 0);
  GIVES(3.f, "v_max3_f32 %0, %1, %2, %3", 0, NAN, 3.f, 1.f);
  GIVES(8.f, "v_exp_f32 %0, %1", 0, 3.f, 0, 0);
  GIVES(2.f, "v_rndne_f32 %0, %1", 0, 2.5f, 0, 0);
  GIVES(INT_MAX, "v_cvt_i32_f32 %0, %1", 0, 1e20f, 0, 0);
  GIVES(171.f, "v_cvt_f32_ubyte1 %0, %1", 0, 0xAB00, 0, 0);
  GIVES(1.5f, "v_cvt_f32_f16 %0, %1", 0, 0x12343E00, 0, 0);
  GIVES(warpSize == 64 ? 0x3E00 : 0x12343E00, "v_cvt_f16_f32 %0, %1", 0x12345678, 1.5f, 0, 0);
  GIVES(7.f, "v_fma_mix_f32 %0, %1, %2, %3 op_sel:[1,0,0] op_sel_hi:[1,0,1]", 0, 0x40000000, 3.f,
        0x3C00);
}

WAVE_CASE(packed) {
  constexpr int one_two = 0x40003C00, three_four = 0x44004200;
  GIVES(0x46004400, "v_pk_add_f16 %0, %1, %2", 0, one_two, three_four, 0);
  GIVES(0x4600C000, "v_pk_add_f16 %0, %1, %2 neg_lo:[0,1]", 0, one_two, three_four, 0);
  GIVES(0x46004400, "v_pk_mul_f16 %0, %1, %2 op_sel:[0, 1] op_sel_hi:[1,0]", 0, one_two, three_four,
        0);
  GIVES(0x46004400, "v_pk_fma_f16 %0, %1, 2.0, %1 op_sel:[0,0,1] op_sel_hi:[1,0,1]", 0, one_two, 0,
        0);
  GIVES(0x7FFF0003, "v_pk_add_i16 %0, %1, %2 clamp", 0, 0x70000001, 0x70000002, 0);
  GIVES(12.f, "v_dot2_f32_f16 %0, %1, %2, %0", 1.f, one_two, three_four, 0);
  ON_CDNA(GIVES(11.f, "v_dot2c_f32_f16 %0, %1, %2", 0.f, one_two, three_four, 0));
  GIVES(one_two, "v_cvt_pkrtz_f16_f32 %0, %1, %2", 0, 1.0009f, 2.f, 0);
  GIVES(warpSize == 64 ? 0x48405678 : 0x40385678, "v_cvt_pk_fp8_f32 %0, %1, %2 op_sel:[0,0,1]",
        0x12345678, 1.f, 2.f, 0);
  ON_CDNA(GIVES(-4, "v_dot4_i32_i8 %0, %1, %2, %3", 0, 0xFF02, 0x0902, 1));
  ON_RDNA(GIVES(-4, "v_dot4_i32_iu8 %0, %1, %2, %3 neg_lo:[1,0,0]", 0, 0xFF02, 0x0902, 1));
  [[maybe_unused]] float __attribute__((ext_vector_type(2))) pair = {2, 3};
  ON_CDNA(asm("v_pk_mul_f32 %0, %0, %0" : "+v"(pair)); assert(pair[0] == 4 && pair[1] == 9));
}

WAVE_CASE(parts_of_words) {
#ifdef __GFX9__
  GIVES(-6,
        "v_mul_i32_i24 %0, sext(%1), sext(%2) dst_sel:DWORD dst_unused:UNUSED_PAD "
        "src0_sel:BYTE_1 src1_sel:BYTE_2",
        0, 0xFE00, 0x030000, 0);
  GIVES(0x12AB5678, "v_mov_b32_sdwa %0, %1 dst_sel:BYTE_2 src0_sel:WORD_1", 0x12345678, 0xAB0000, 0,
        0);
  GIVES(2.f, "v_cvt_f32_fp8 %0, %1 src0_sel:BYTE_1", 0, 0x4800, 0, 0);
#endif
}

WAVE_CASE(operands) {
  int first, second = 3;
  int* pointer = data;
  asm volatile("" : "+v"(pointer), "+m"(data[SELF]) : : "memory");
  asm("v_add_u32 %[a], %[n], %[b]\n v_swap_b32 %[a], %[b]"
      : [a] "=&v"(first), [b] "+v"(second)
      : [n] "n"(4));
  assert(pointer == data && first == 3 && second == 7);
}

WAVE_CASE(masks) {
  GIVES(LANE < 5 ? 20 : 10, "v_cmp_lt_i32 vcc, %1, 5\n v_cndmask_b32 %0, %2, %3, vcc", 0, LANE, 10,
        20);
  GIVES(8 + (LANE > 0), "v_add_co_u32 %0, vcc, %1, %2\n" ADD_WITH_CARRY " %0, vcc, %3, 1, vcc", 0,
        -1, LANE, 7);
  uint64_t mask;
  asm volatile("v_cmp_u_f32 %0, %1, %1" : "=s"(mask) : "v"(LANE % 8 ? 1.f : NAN));
  assert(uint32_t(mask) == 0x01010101);
}

WAVE_CASE(other_lanes) {
  GIVES(LANE % 16 < 2 ? 100 : LANE + 98, "v_add_u32 %0, %1, %2 row_shr:2 bound_ctrl:0", 7, LANE,
        100, 0);
  GIVES(LANE % 16 < 2 ? 7 : LANE + 98, "v_add_u32_dpp %0, %1, %2 row_shr:2", 7, LANE, 100, 0);
  GIVES(LANE / 16 == 1 ? LANE ^ 1 : 7,
        "v_mov_b32_dpp %0, %1 quad_perm:[1,0,3,2] row_mask:0x2 bank_mask:0xf", 7, LANE, 0, 0);
  GIVES(LANE ^ 3, "ds_bpermute_b32 %0, %1, %2\n s_waitcnt lgkmcnt(0)", 0, 4 * (LANE ^ 3), LANE, 0);
  GIVES(LANE ^ 4, "ds_swizzle_b32 %0, %1 offset:swizzle(SWAP, 4)", 0, LANE, 0, 0);
  GIVES(12, "v_readlane_b32 %0, %1, 6", 0, 2 * LANE, 0, 0);
  ON_RDNA(GIVES(LANE | 7, "v_mov_b32_dpp %0, %1 dpp8:[7, 7, 7, 7, 7, 7, 7, 7]", 0, LANE, 0, 0));
}

WAVE_CASE(matrices) {
  const auto own = _Float16(LANE % 5);
#ifdef __GFX9__
  const Halves a = {own, 1, 2, 3}, b = {1, own, 0, 2};
  Floats sum = own;
  const Floats wanted = __builtin_amdgcn_mfma_f32_4x4x4f16(a, b, sum, 2, 1, 3);
  asm volatile("v_mfma_f32_4x4x4_16b_f16 %0, %1, %2, %0 cbsz:2 abid:1 blgp:3"
               : "+a"(sum)
               : "v"(a), "v"(b));
#elif defined(__GFX12__)
  const _Float16 __attribute__((ext_vector_type(8))) a = {own, 1, 2}, b = {1, own, 3};
  float __attribute__((ext_vector_type(8))) sum;
  const auto wanted = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(a, b, decltype(sum)(0));
  asm volatile("v_wmma_f32_16x16x16_f16 %0, %1, %2, 0" : "=&v"(sum) : "v"(a), "v"(b));
#else
  const Floats sum = own, wanted = own;
#endif
  assert(sum[0] == wanted[0] && sum[3] == wanted[3]);
}

__device__ Words resource(int* data, int bytes) {
  const auto address = reinterpret_cast<uintptr_t>(data);
  return {int(address), int(address >> 32), bytes, 0x31024000};
}

__device__ unsigned address_of(void* shared) { return reinterpret_cast<uintptr_t>(shared); }

WAVE_CASE(global_memory) {
  const Words own = {SELF, -2, 3, 4};
  asm volatile("global_store_dwordx4 %0, %1, off offset:16"
               :
               : "v"(data + 4 * SELF), "v"(own)
               : "memory");
  asm volatile("s_waitcnt vmcnt(0) & lgkmcnt(0)\n" BARRIER : : : "memory");
  Words other;
  int narrow, old;
  asm volatile(LOAD_WORDS " %0, %1, %2 offset:%3*4"
               : "=v"(other)
               : "v"(16 * (63 - SELF)), "s"(data), "n"(4));
  asm volatile("flat_load_sbyte %0, %1 offset:-4" : "=v"(narrow) : "v"(data + 6));
  asm volatile("global_atomic_add %0, %1, %2, off sc0" : "=v"(old) : "v"(data), "v"(2) : "memory");
  __syncthreads();
  assert(other[0] == 63 - SELF && other[3] == 4 && narrow == -2 && old % 2 == 0 && *data == 128);
}

WAVE_CASE(shared_memory) {
  __shared__ int numbers[129];
  numbers[128] = 0;
  asm volatile("ds_write2st64_b32 %0, %1, %2 offset1:1"
               :
               : "v"(address_of(numbers + SELF)), "v"(SELF), "v"(-SELF)
               : "memory");
  __syncthreads();
  int __attribute__((ext_vector_type(2))) pair;
  asm volatile("ds_read2_b32 %0, %1 offset0:3 offset1:69" : "=v"(pair) : "v"(address_of(numbers)));
  asm volatile("ds_max_i32 %0, %1 offset:512"
               :
               : "v"(address_of(numbers)), "v"(SELF - 9)
               : "memory");
  __syncthreads();
  assert(pair[0] == 3 && pair[1] == -5 && numbers[128] == 54);
}

WAVE_CASE(exec_leaves_lanes_out) {
  const uint64_t saved = __builtin_amdgcn_read_exec();
  int got = -1;
  asm volatile(
      "v_cmpx_le_u32 exec, 1, %3\n"
      "buffer_store_dword %1, %1, %2, 0 offen offset:4\n"
      "buffer_load_dword %0, %1, %2, 0 offen offset:4\n"
      "s_mov_b64 exec %4"
      : "+v"(got)
      : "v"(4 * SELF), "s"(resource(data, 4 * 41)), "v"(SELF % 2), "s"(saved)
      : "memory");
  const int stored = SELF % 2 && SELF < 40 ? 4 * SELF : 0;
  assert(data[1 + SELF] == stored && got == (SELF % 2 ? stored : -1));
}

WAVE_CASE(m0_lasts_from_block_to_block) {
#ifdef __GFX9__
  __shared__ int staged[66];
  data[SELF] = SELF;
  asm volatile("s_mov_b32 m0, %0" : : "s"(address_of(staged)) : "memory");
  asm volatile("s_add_u32 m0, %0, m0" : : "n"(8) : "memory");
  asm volatile("buffer_load_dword %0, %1, 0 offen lds"
               :
               : "v"(4 * (63 - SELF)), "s"(resource(data, 256))
               : "memory");
  assert(staged[2 + SELF] == 63 - SELF);
#endif
}

WAVE_CASE(lanes_load_one_register_in_turn) {
#ifdef __GFX9__
  data[0] = 5, data[1] = 7;
  int got = 0;
  asm volatile(
      "v_cmpx_gt_u32 vcc, 32, %2\n global_load_dword %0, %1, off\n s_mov_b64 exec, -1\n"
      "v_cmpx_le_u32 vcc, 32, %2\n global_load_dword %0, %1, off offset:4\n s_mov_b64 exec, -1\n"
      "s_waitcnt vmcnt(0)"
      : "+v"(got)
      : "v"(data), "v"(SELF)
      : "vcc", "memory");
  assert(got == (SELF < 32 ? 5 : 7));
#endif
}

KERNEL_CASE(coherent_accesses_are_atomic, 2, 1) {
  Words flag = int(blockIdx.x);
  if (blockIdx.x) asm volatile("global_store_dwordx4 %0, %1, off sc1" : : "v"(data), "v"(flag));
  while (!flag[3]) asm volatile("global_load_dwordx4 %0, %1, off sc1" : "=v"(flag) : "v"(data));
}

WAVE_CASE(bad_mnemonic) { asm volatile("s_nop 0\n s_sethalt 1"); }
WAVE_CASE(bad_target) { asm volatile("s_nop 0\n s_wait_loadcnt 0"); }
WAVE_CASE(bad_modifier) { asm volatile("v_mul_f32 %0, %0, %0 mul:2" : "+v"(data[SELF])); }
WAVE_CASE(bad_operands) { asm volatile("v_mul_f32 %0, %0" : "+v"(data[SELF])); }
WAVE_CASE(bad_label) { asm volatile("again: s_branch again"); }
WAVE_CASE(bad_register) { asm volatile("v_mov_b32 %0, v7" : "=v"(data[SELF])); }
WAVE_CASE(bad_exec_left) { asm volatile("v_cmpx_lt_i32 exec, 1, %0" : : "v"(SELF)); }
WAVE_CASE(bad_exec_set) { asm volatile("s_mov_b64 exec, 1"); }
WAVE_CASE(bad_shared_address) { asm volatile("ds_write_b32 %0, %0" : : "v"(4 * SELF)); }
WAVE_CASE(bad_wait) { GIVES(0, "ds_bpermute_b32 %0, %1, %2\n v_not_b32 %0, %0", 0, 0, -1, 0); }
WAVE_CASE(bad_overrun) { asm volatile("flat_store_dword %0, %1" : : "v"(data + 1024), "v"(1)); }
