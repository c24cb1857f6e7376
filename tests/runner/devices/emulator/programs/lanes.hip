// Operations across a wave, and on bits, against values worked out from AMD's ISA documents.
// A case whose name starts with a family's is only for the targets of that family.
#include <cassert>

#include "cases.hpp"

// From lane `first` on, the lanes have these values.
__device__ bool lanes_have(int value, int first, std::initializer_list<int> wanted) {
  return unsigned(LANE - first) >= wanted.size() || value == wanted.begin()[LANE - first];
}

KERNEL_CASE(shuffles, 1, 128) {
  const int lane = LANE;
  assert(__shfl(lane, 3, 32) == (lane < 32 ? 3 : 35));
  assert(__shfl(0.5 * lane, lane + 1, 8) == 0.5 * ((lane & ~7) + (lane + 1) % 8));
  assert(lanes_have(__shfl_up(lane, 2), 0, {0, 1, 0, 1, 2}));
  assert(lanes_have(__shfl_down(1ll << 40 | lane, 1, 16) - (1ll << 40), 14, {15, 15, 17}));
  assert(__shfl_xor(float(lane), 17) == (lane ^ 17));
  if (lane >= 5 && lane < 32) assert(__shfl(1, 0) == 0);
}

__device__ int write_lane(int, int, int) __asm("llvm.amdgcn.writelane");

KERNEL_CASE(single_lanes, 1, 64) {
  const int lane = LANE;
  assert(__builtin_amdgcn_readlane(lane * 3, 7) == 21);
  assert(lanes_have(write_lane(99, 2, lane), 0, {0, 1, 99, 3}));
  if (lane >= 5) assert(__builtin_amdgcn_readfirstlane(lane) == 5);
}

KERNEL_CASE(permutes, 1, 64) {
  const int lane = LANE;
  assert(lanes_have(__builtin_amdgcn_ds_permute((lane + 1) * 4, lane + 100), 1, {100, 101}));
  assert(lanes_have(__builtin_amdgcn_ds_permute(lane / 4 * 4, lane + 100), 0, {103, 107}));
#if defined(__GFX11__) || __AMDGCN_WAVEFRONT_SIZE__ == 32
  assert(__builtin_amdgcn_ds_bpermute(33 * 4, lane) == (lane < 32 ? 1 : 33));
#else
  assert(__builtin_amdgcn_ds_bpermute(33 * 4, lane) == 33);
#endif
}

KERNEL_CASE(swizzles, 1, 64) {
  const int lane = LANE;
  assert(__builtin_amdgcn_ds_swizzle(lane, 0x041F) == (lane ^ 1));
  assert(lanes_have(__builtin_amdgcn_ds_swizzle(lane, 0x0078), 6, {3, 3, 11, 11}));
  assert(lanes_have(__builtin_amdgcn_ds_swizzle(lane, 0x801B), 4, {7, 6, 5, 4}));
  assert(lanes_have(__builtin_amdgcn_ds_swizzle(lane, 0xC020), 30, {31, 0, 33}));
  assert(lanes_have(__builtin_amdgcn_ds_swizzle(lane, 0xC420), 0, {31, 0, 1}));
  assert(lanes_have(__builtin_amdgcn_ds_swizzle(lane, 0xE000), 0, {0, 16, 8, 24, 4, 20}));
  assert(lanes_have(__builtin_amdgcn_ds_swizzle(lane, 0xE010), 15, {15, 16, 24, 20}));
}

#define DPP(control, rows, banks, zeros) \
  __builtin_amdgcn_update_dpp(-1, LANE, control, rows, banks, zeros)

KERNEL_CASE(dpp_in_rows, 1, 64) {
  assert(lanes_have(DPP(0x1B, 15, 15, false), 4, {7, 6, 5, 4}));
  assert(lanes_have(DPP(0x112, 15, 15, false), 15, {13, -1, -1, 16}));
  assert(lanes_have(DPP(0x101, 15, 15, true), 14, {15, 0, 17}));
  assert(lanes_have(DPP(0x121, 15, 15, true), 15, {14, 31, 16}));
  assert(lanes_have(DPP(0x140, 1, 14, true), 3, {-1, 11, 10}));
  assert(lanes_have(DPP(0x140, 1, 14, true), 15, {0, -1, -1, -1, -1, -1}));
  assert(lanes_have(DPP(0x141, 15, 15, true), 7, {0, 15, 14}));
  assert(lanes_have(DPP(0x153, 15, 15, true), 15, {3, 19}));
  if (LANE != 1) assert(lanes_have(DPP(0x111, 15, 15, false), 2, {-1, 2}));
}

KERNEL_CASE(votes, 1, 80) {
  const int lanes = min(warpSize, 80 - SELF / warpSize * warpSize), lane = LANE;
  const unsigned long long all = ~0ull >> (64 - lanes);
  assert(__ballot(lane % 2) == (all & 0xAAAAAAAAAAAAAAAA) && __activemask() == all);
  assert(__any(lane == 9) && __all(lane < lanes) && !__all(lane));
  assert(__builtin_amdgcn_sicmp(lane - 2, 1, 40) == 7);
  assert(__builtin_amdgcn_uicmp(lane - 2, 1, 37) == 12);
  assert(__builtin_amdgcn_fcmpf(lane == 5 ? NAN : lane, 2, 4) == 3);
  assert(__builtin_amdgcn_fcmpf(lane == 5 ? NAN : lane, 2, 12) == 35);
#if __AMDGCN_WAVEFRONT_SIZE__ == 64
  assert(__builtin_amdgcn_inverse_ballot_w64(10) == (lane == 1 || lane == 3));
#endif
}

KERNEL_CASE(counting_lanes, 1, dim3(5, 3, 7)) {
  const int lane = (threadIdx.x + 5 * threadIdx.y + 15 * threadIdx.z) % warpSize;
  assert(__lane_id() == lane && warpSize == __AMDGCN_WAVEFRONT_SIZE__);
  assert(__builtin_amdgcn_mbcnt_lo(0b1010, 7) == 7 + (lane > 1) + (lane > 3));
  assert(__builtin_amdgcn_mbcnt_hi(0b1010, 7) == 7 + (lane > 33) + (lane > 35));
}

KERNEL_CASE(reductions, 1, 64) {
  if (const int value = LANE - 4; LANE >= 2 && LANE < 8) {
    assert(__builtin_amdgcn_wave_reduce_add_u32(value, 0) == 3);
    assert(__builtin_amdgcn_wave_reduce_sub_u32(value, 0) == -3u);
    assert(__builtin_amdgcn_wave_reduce_min_i32(value, 0) == -2);
    assert(__builtin_amdgcn_wave_reduce_max_i64(value, 0) == 3);
    assert(__builtin_amdgcn_wave_reduce_min_u32(value, 0) == 0);
    assert(__builtin_amdgcn_wave_reduce_max_u32(value, 0) == -1u);
    assert(__builtin_amdgcn_wave_reduce_and_b32(LANE | 8, 0) == 8);
    assert(__builtin_amdgcn_wave_reduce_or_b32(LANE, 0) == 7);
    assert(__builtin_amdgcn_wave_reduce_xor_b32(LANE, 0) == 1);
    assert(__builtin_amdgcn_wave_reduce_fadd_f32(value / 2.f, 0) == 1.5);
    assert(__builtin_amdgcn_wave_reduce_fsub_f32(value / 2.f, 0) == -1.5);
    assert(__builtin_amdgcn_wave_reduce_fmin_f32(value, 0) == -2);
    assert(__builtin_amdgcn_wave_reduce_fmax_f32(value, 0) == 3);
  }
}

KERNEL_CASE(votes_under_divergence, 1, 32) {
  for (int pass = 0; pass < LANE % 4; ++pass) {
    assert(__activemask() == (pass == 0 ? 0xEEEEEEEE : pass == 1 ? 0xCCCCCCCC : 0x88888888));
    if (LANE < 16) continue;
    assert(__activemask() == (pass == 0 ? 0xEEEE0000 : pass == 1 ? 0xCCCC0000 : 0x88880000));
  }
  assert(__activemask() == 0xFFFFFFFF && __match_any(LANE / 8) == 0xFFull << LANE / 8 * 8);
}

KERNEL_CASE(votes_of_a_block, 2, 200) {
  assert(__syncthreads_count(SELF % 3 == 0) == 67);
  assert(__syncthreads_or(SELF == 199) && !__syncthreads_and(SELF != 70));
}

KERNEL_CASE(clocks_and_places, 1, 64) {
  const long long before = clock64(), wall = wall_clock64();
  __builtin_amdgcn_s_sleep(1);
  assert(clock64() > before && wall_clock64() > wall && __shfl(before, 0) == before);
  assert(__smid() == 0);
}

__global__ void leave(int* data) {
  atomicAdd(data, 1);
  if (SELF < 64) __builtin_amdgcn_endpgm();
  __syncthreads();
  atomicAdd(data, 1000);
}

CASE(ending_a_wave) {
  int* data = zeros(1);
  leave<<<2, 128>>>(data);
  EXPECT(fetched(data, 1)[0] == 128256);
}

__device__ int multiply_24(int, int) __asm("llvm.amdgcn.mul.i24");
__device__ unsigned multiply_unsigned_24(int, int) __asm("llvm.amdgcn.mul.u24");

KERNEL_CASE(bits_and_bytes, 1, 1) {
  const unsigned high = 0x89ABCDEF * one, low = 0x01234567 * one;
  assert(__builtin_amdgcn_ubfe(high, 12, 8) == 0xBC && __builtin_amdgcn_ubfe(high, 3, 0) == 0);
  assert(__builtin_amdgcn_sbfe(high, 12, 8) == 0xFFFFFFBC);
  assert(__builtin_amdgcn_alignbit(high, low, 36) == 0xF0123456);
  assert(__builtin_amdgcn_alignbyte(high, low, 3) == 0xABCDEF01);
  assert(__builtin_amdgcn_perm(high, low, 0x00070403) == 0x6789EF01);
  assert(__builtin_amdgcn_perm(high, low, 0x0D0C0A09) == 0xFF00FF00);
  assert(__builtin_amdgcn_lerp(0xFF010100, 0xFF020200, 0x01000100) == 0xFF010200);
  assert(__builtin_amdgcn_sad_u8(0x01FF0305, 0x04000307, 1) == 261);
  assert(__builtin_amdgcn_msad_u8(0x01FF0305, 0x04000307, 1) == 6);
  assert(__builtin_amdgcn_sad_hi_u8(0x01FF0305, 0x04000307, 1) == 0x01040001);
  assert(__builtin_amdgcn_sad_u16(0x0001FFFF, 0x00040000, 1) == 0x10003);
  assert(__builtin_amdgcn_qsad_pk_u16_u8(0x07060504030201, 0x01010100, 1) == 0x0013000F000B0008);
  assert(__builtin_amdgcn_mqsad_pk_u16_u8(0x07060504030201, 0x01010100, 1) == 0x000F000C00090007);
  using Words = unsigned __attribute__((ext_vector_type(4)));
  assert(__builtin_amdgcn_mqsad_u32_u8(0x07060504030201, 0x01010100, Words(70000))[3] == 70015);
  assert(multiply_24(0x7FFFFFFF, 3) == -3 && multiply_unsigned_24(0x7FFFFFFF, 3) == 0x2FFFFFD);
}

KERNEL_CASE(reals, 1, 1) {
  const float x = one, tiny = 1e-40f * x;
  assert(__builtin_amdgcn_rcpf(4 * x) == 0.25 && __builtin_amdgcn_rsq(16. * x) == 0.25);
  assert(__builtin_amdgcn_sqrtf(9 * x) == 3 && __builtin_amdgcn_rcph(_Float16(8 * x)) == 0.125);
  assert(__builtin_amdgcn_logf(8 * x) == 3 && __builtin_amdgcn_exp2f(-x) == 0.5);
  assert(tiny > 0 && __builtin_amdgcn_sqrtf(tiny) == 0 && __builtin_amdgcn_exp2f(-130 * x) == 0);
  assert(__builtin_amdgcn_sinf(0.5f * x) == 0 && __builtin_amdgcn_sinf(2.75f * x) == -1);
  assert(__builtin_amdgcn_cosf(0.25f * x) == 0 && __builtin_amdgcn_cosf(-0.5f * x) == -1);
  assert(__builtin_amdgcn_fractf(-1.25f * x) == 0.75);
  assert(__builtin_amdgcn_fractf(-1e-20f * x) == 0x1.FFFFFEp-1);
  assert(__builtin_amdgcn_frexp_mantf(-12 * x) == -0.75 &&
         __builtin_amdgcn_frexp_expf(12 * x) == 4);
  assert(__builtin_amdgcn_frexp_expf(INFINITY * x) == 0);
  assert(__builtin_amdgcn_fmed3f(5, x, 3) == 3 && __builtin_amdgcn_fmed3f(5, NAN, 3 * x) == 3);
  assert(signbit(__builtin_amdgcn_fmed3f(0, -0.f, -x)) && !signbit(__builtin_amdgcn_sinf(-x)));
  assert(!signbit(__builtin_amdgcn_fmed3f(-0.f, x, 0)) && signbit(__builtin_amdgcn_sinf(-0.f * x)));
  const float classes[] = {
      __builtin_nansf(""), NAN, -INFINITY, -1, -tiny, -0.f, 0, tiny, 1, INFINITY};
  for (int at = 0; at < 10; ++at)
    assert(__builtin_amdgcn_classf(classes[at], 1 << at) &&
           !__builtin_amdgcn_classf(classes[at], ~(1 << at)));
}

KERNEL_CASE(cdna_dpp_across_rows, 1, 64) {
#ifdef __GFX9__
  assert(lanes_have(DPP(0x130, 15, 15, false), 62, {63, -1}));
  assert(lanes_have(DPP(0x134, 15, 15, false), 62, {63, 0}));
  assert(lanes_have(DPP(0x138, 15, 15, false), 0, {-1, 0}));
  assert(lanes_have(DPP(0x13C, 15, 15, false), 0, {63, 0}));
  assert(DPP(0x142, 10, 15, false) == (LANE / 16 == 1 ? 15 : LANE / 16 == 3 ? 47 : -1));
  assert(DPP(0x143, 12, 15, false) == (LANE < 32 ? -1 : 31));
#endif
}

KERNEL_CASE(cdna4_swaps_and_bits, 1, 64) {
#ifdef __gfx950__
  const auto rows = __builtin_amdgcn_permlane16_swap(LANE, LANE + 100, false, false);
  assert(lanes_have(rows[0], 15, {15, 100}) && lanes_have(rows[1], 15, {31, 116}));
  assert(lanes_have(rows[0], 47, {47, 132}) && lanes_have(rows[1], 47, {63, 148}));
  const auto halves = __builtin_amdgcn_permlane32_swap(LANE, LANE + 100, false, false);
  assert(lanes_have(halves[0], 31, {31, 100}) && lanes_have(halves[1], 31, {63, 132}));
  assert(__builtin_amdgcn_bitop3_b32(0xF0 * one, 0xCC, 0xAA, 0x1E) == 0x1E);
  assert(__builtin_amdgcn_prng_b32(0x80000001 * one) == 199);
#endif
}

KERNEL_CASE(rdna_permutes, 1, 64) {
#if defined(__GFX11__) || defined(__GFX12__)
  const int lane = LANE;
  assert(lanes_have(DPP(0x169, 15, 15, false), 15, {6, 25}));
  assert(lanes_have(__builtin_amdgcn_mov_dpp8(lane, 001234567), 6, {1, 0, 15, 14}));
  const int own = __builtin_amdgcn_permlane16(-1, lane, 0x000000F2, 0x30000001, false, false);
  assert(lanes_have(own, 0, {2, 15, 0}) && lanes_have(own, 15, {3, 18, 31}));
  const int other = __builtin_amdgcn_permlanex16(-1, lane, 0x000000F2, 0x30000001, false, false);
  assert(lanes_have(other, 7, {16, 17}) && lanes_have(other, 15, {19, 2, 15}));
  assert(__builtin_amdgcn_permlane64(lane) == (warpSize == 64 ? lane ^ 32 : lane));
  if (lane < 16) {
    assert(__builtin_amdgcn_permlanex16(-1, lane, 0, 0, false, false) == -1u);
    assert(__builtin_amdgcn_permlanex16(-1, lane, 0, 0, false, true) == 0);
  }
  const auto time = __builtin_amdgcn_s_sendmsg_rtnl(131);
  assert(__builtin_amdgcn_s_sendmsg_rtnl(131) > time);
#endif
}

KERNEL_CASE(rdna4_permutes, 1, 64) {
#ifdef __GFX12__
  const int lane = LANE;
  assert(lanes_have(__builtin_amdgcn_permlane16_var(-1, lane, lane + 1, 0, 0), 14, {15, 0, 17}));
  assert(lanes_have(__builtin_amdgcn_permlanex16_var(-1, lane, lane + 1, 0, 0), 14, {31, 16, 1}));
  assert(__builtin_amdgcn_ds_bpermute_fi_b32(12, lane) == 3);
#endif
}

KERNEL_CASE(rdna4_split_barrier, 2, 128) {
#ifdef __GFX12__
  __shared__ int tile[128];
  for (int pass = 0; pass < 2; ++pass) {
    tile[SELF] = SELF + pass;
    __builtin_amdgcn_s_barrier_signal(-1);
    data[blockIdx.x * 128 + SELF] += 1;
    __builtin_amdgcn_s_barrier_wait(-1);
    assert(tile[127 - SELF] == 127 - SELF + pass);
    __syncthreads();
  }
#endif
}
