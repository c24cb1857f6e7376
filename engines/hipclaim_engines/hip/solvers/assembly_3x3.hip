// A 3x3 convolution of fp32 tensors at stride 1, whose inner loop is CDNA assembly.
//
// A block is one wave. The padded columns of every strip of four output rows are laid end to end,
// and each lane takes one. It loads its six inputs, and gets those on either side from its
// neighbours, so the wave's first and last lanes only supply theirs. All lanes share four filters,
// whose weights lie in scalar registers.
#include "planar.hpp"

// Other targets lack shifts across a whole wave.
#if defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)

constexpr int kRows = 4, kFilters = 4, kLanes = 64;
// A buffer load at this offset or beyond reads nothing and gives 0, which makes the padding.
constexpr unsigned kOutside = 1u << 31;

using Descriptor = unsigned __attribute__((ext_vector_type(4)));

// Of a buffer of plain 32-bit words.
__device__ __forceinline__ Descriptor descriptor_of(const float* base) {
  const auto address = reinterpret_cast<unsigned long long>(base);
  return {static_cast<unsigned>(address), static_cast<unsigned>(address >> 32), kOutside, 4 << 15};
}

// Input row i is in v2i, v3i and v4i, from the left. Tap t of the filter F is in sFt, where F is
// 2, 4, 6 or 8, since a load of eight words must start at a multiple of four.
// clang-format off
#define LOAD_FILTER(F)                                       \
  "s_load_dwordx8 s[" #F "0:" #F "7], %[filter" #F "], 0\n"  \
  "s_load_dword s" #F "8, %[filter" #F "], 32\n"
#define LOAD_ROW(i) "buffer_load_dword v3" #i ", %[offset" #i "], %[plane], 0 offen\n"
// Vector loads return in order, so the row has come once only the `later` ones are left.
#define SPREAD_ROW(i, later)                                                              \
  "s_waitcnt vmcnt(" #later ")\n"                                                         \
  "v_mov_b32_dpp v2" #i ", v3" #i " wave_shr:1 row_mask:0xf bank_mask:0xf bound_ctrl:1\n" \
  "v_mov_b32_dpp v4" #i ", v3" #i " wave_shl:1 row_mask:0xf bank_mask:0xf bound_ctrl:1\n"
#define ADD_TAP(F, t, column, i0, i1, i2, i3)                   \
  "v_fmac_f32 %[sum" #F "0], s" #F #t ", v" #column #i0 "\n"    \
  "v_fmac_f32 %[sum" #F "1], s" #F #t ", v" #column #i1 "\n"    \
  "v_fmac_f32 %[sum" #F "2], s" #F #t ", v" #column #i2 "\n"    \
  "v_fmac_f32 %[sum" #F "3], s" #F #t ", v" #column #i3 "\n"
#define ADD_FILTER(F)                                                                       \
  ADD_TAP(F, 0, 2, 0, 1, 2, 3) ADD_TAP(F, 1, 3, 0, 1, 2, 3) ADD_TAP(F, 2, 4, 0, 1, 2, 3)    \
  ADD_TAP(F, 3, 2, 1, 2, 3, 4) ADD_TAP(F, 4, 3, 1, 2, 3, 4) ADD_TAP(F, 5, 4, 1, 2, 3, 4)    \
  ADD_TAP(F, 6, 2, 2, 3, 4, 5) ADD_TAP(F, 7, 3, 2, 3, 4, 5) ADD_TAP(F, 8, 4, 2, 3, 4, 5)
#define SUMS(F, of) \
  [sum##F##0] "+v"(of[0]), [sum##F##1] "+v"(of[1]), [sum##F##2] "+v"(of[2]), [sum##F##3] "+v"(of[3])
#define SIX(name) name "0", name "1", name "2", name "3", name "4", name "5"
#define NINE(name) SIX(name), name "6", name "7", name "8"

// The compiler sees no hazards within a block. The scalar loads come first, to give the five wait
// states that a buffer load or a shift needs after a vector instruction wrote its scalar registers
// or `exec`. Every load is waited for here, since the compiler would not know to.
__device__ __forceinline__ void add_channel(float (&sums)[kFilters][kRows], Descriptor plane,
                                            const unsigned (&offsets)[kRows + 2],
                                            const float* const (&filters)[kFilters]) {
  asm volatile(
      LOAD_FILTER(2) LOAD_FILTER(4) LOAD_FILTER(6) LOAD_FILTER(8)
      LOAD_ROW(0) LOAD_ROW(1) LOAD_ROW(2) LOAD_ROW(3) LOAD_ROW(4) LOAD_ROW(5)
      SPREAD_ROW(0, 5) SPREAD_ROW(1, 4) SPREAD_ROW(2, 3)
      SPREAD_ROW(3, 2) SPREAD_ROW(4, 1) SPREAD_ROW(5, 0)
      "s_waitcnt lgkmcnt(0)\n"
      ADD_FILTER(2) ADD_FILTER(4) ADD_FILTER(6) ADD_FILTER(8)
      : SUMS(2, sums[0]), SUMS(4, sums[1]), SUMS(6, sums[2]), SUMS(8, sums[3])
      : [plane] "s"(plane),
        [offset0] "v"(offsets[0]), [offset1] "v"(offsets[1]), [offset2] "v"(offsets[2]),
        [offset3] "v"(offsets[3]), [offset4] "v"(offsets[4]), [offset5] "v"(offsets[5]),
        [filter2] "s"(filters[0]), [filter4] "s"(filters[1]),
        [filter6] "s"(filters[2]), [filter8] "s"(filters[3])
      : SIX("v2"), SIX("v3"), SIX("v4"), NINE("s2"), NINE("s4"), NINE("s6"), NINE("s8"));
}
// clang-format on

extern "C" __global__ void __launch_bounds__(kLanes)
    assembly_3x3(Planar p, const float* x, const float* w, void* y) {
  const int lane = threadIdx.x, first_filter = blockIdx.y * kFilters, group = blockIdx.z;
  Digits digits(blockIdx.x * (kLanes - 2) + lane);
  const int column = digits.take(p.columns.outputs + 2) - 1;
  const int row = digits.take(tiles_in(p.rows.outputs, kRows)) * kRows, image = digits.rest;

  unsigned offsets[kRows + 2];
#pragma unroll
  for (int i = 0; i < kRows + 2; ++i) {
    const int x_row = p.rows.start(row) + i, x_column = p.columns.start(column) + 1;
    const bool is_inside = image < p.images && p.rows.holds(x_row) && p.columns.holds(x_column);
    offsets[i] = is_inside ? sizeof(float) * p.x.at(image, group, 0, x_row, x_column) : kOutside;
  }
  const float* filters[kFilters];
#pragma unroll
  for (int k = 0; k < kFilters; ++k) {
    filters[k] = w + p.w.at(min(first_filter + k, p.filters - 1), group, 0, 0, 0);
  }

  float sums[kFilters][kRows] = {};
  for (int channel = 0; channel < p.channels; ++channel) {
    add_channel(sums, descriptor_of(x + channel * p.x.channel), offsets, filters);
#pragma unroll
    for (int k = 0; k < kFilters; ++k) filters[k] += p.w.channel;
  }

  if (lane == 0 || lane == kLanes - 1) return;
  if (image >= p.images || column < 0 || column >= p.columns.outputs) return;
#pragma unroll
  for (int k = 0; k < kFilters; ++k) {
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      if (first_filter + k < p.filters && row + i < p.rows.outputs) {
        store(y, p.y.type, p.y.at(image, group, first_filter + k, row + i, column), sums[k][i]);
      }
    }
  }
}

#endif
