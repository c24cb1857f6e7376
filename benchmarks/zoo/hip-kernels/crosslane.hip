// The weight gradient: a wave for each weight, and DPP to add up its lanes' sums.
#include "tensor.hpp"

#if defined(__GFX9__) || defined(__GFX11__)

constexpr int kShiftRight = 0x110, kFromLastRow = 0x142, kFromLowerHalf = 0x143;

// A lane that has no source, or is in none of these rows of 16, gets zero.
template <int control, int rows = 0b1111>
__device__ float moved(float value) {
  return __int_as_float(
      __builtin_amdgcn_update_dpp(0, __float_as_int(value), control, rows, 0b1111, false));
}

__device__ float in_lane(float value, int lane) {
  return __int_as_float(__builtin_amdgcn_readlane(__float_as_int(value), lane));
}

// The last lane of each row gets the result.
__device__ float row_sum(float value) {
  value += moved<kShiftRight + 1>(value);
  value += moved<kShiftRight + 2>(value);
  value += moved<kShiftRight + 4>(value);
  return value + moved<kShiftRight + 8>(value);
}

#endif

#if defined(__GFX9__)

constexpr int kWave = 64;

__device__ float wave_sum(float value) {
  value = row_sum(value);
  value += moved<kFromLastRow, 0b1010>(value);
  value += moved<kFromLowerHalf, 0b1100>(value);
  return in_lane(value, 63);
}

#elif defined(__GFX11__)

constexpr int kWave = 32;

__device__ float wave_sum(float value) {
  const int own = __float_as_int(row_sum(value)), last_lanes = -1;
  const int other = __builtin_amdgcn_permlanex16(own, own, last_lanes, last_lanes, false, false);
  return in_lane(__int_as_float(own) + __int_as_float(other), 15);
}

#else

#define kWave warpSize

__device__ float wave_sum(float value) {
  for (int step = kWave / 2; step > 0; step /= 2) value += __shfl_xor(value, step);
  return value;
}

#endif

extern "C" __global__ void weight_gradient(Convolution p, const In* x, Out* dw, const In* dy) {
  const Place tap = p.w.place(blockIdx.x);
  float sum = 0;
  for (Index term = threadIdx.x; term < weight_terms(p); term += kWave) {
    sum += weight_term(p, x, dy, tap, term);
  }
  sum = wave_sum(sum);
  if (threadIdx.x == 0) dw[p.w.offset(tap)] = narrowed(sum);
}
