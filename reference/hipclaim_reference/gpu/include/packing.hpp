// Copying the operands for tiles.hip: in logical order, with their padding, as doubles or as
// floats.
#pragma once
#include "view.hpp"

constexpr int kZeroAt = -1;  // A packed operand has a 0 here, for terms past the end of a sum.

enum Plane { kValue, kError, kSize, kSizeAndError };

// One axis of a packed copy.
struct Axis {
  unsigned size;
  unsigned before;             // Zeros, then
  unsigned held;               // so many of the operand's elements,
  unsigned multiplier, shift;  // To multiply and then shift by these is to divide by `size`.
  Index stride;                // this far apart in it.
};

// The innermost axis first.
struct Padding {
  unsigned size;
  int rank;
  Axis axes[kMaxRank];
};

struct Packing {
  View operand;
  Padding padding;
  int plane;
  void* packed;
};

struct Packings {
  Packing of[2];
};

// What the kernels of one op tell each other.
struct Notes {
  int has_nan;      // Among the outputs. It comes first: see `Result::has_nan`.
  double units[2];  // What 1 stands for in each packed operand.
};

// `read` takes an offset in the operand. Its result is not looked at until all are on their way.
template <typename Word, int kAtOnce, typename Read, typename Convert>
__device__ __forceinline__ void pack(const Packing& packing, Read read, Convert convert) {
  const Padding& padding = packing.padding;
  Word* packed = static_cast<Word*>(packing.packed);
  if (blockIdx.x == 0 && threadIdx.x == 0) packed[kZeroAt] = 0;
  const unsigned size = padding.size, stride = gridDim.x * blockDim.x * kAtOnce;
  for (unsigned first = blockIdx.x * blockDim.x * kAtOnce + threadIdx.x; first < size;
       first += stride) {
    unsigned rests[kAtOnce];
    Index offsets[kAtOnce] = {};
    bool is_within[kAtOnce];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) rests[i] = first + i * blockDim.x, is_within[i] = true;
    const auto move = [&](int i, const Axis& axis, unsigned place) {
      is_within[i] &= place - axis.before < axis.held;
      offsets[i] += (place - axis.before) * axis.stride;
    };
#pragma unroll 1
    for (int number = 0; number < padding.rank - 1; ++number) {
      const Axis axis = padding.axes[number];
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        const unsigned quotient = Bits(rests[i]) * axis.multiplier >> axis.shift;
        move(i, axis, rests[i] - quotient * axis.size);
        rests[i] = quotient;
      }
    }
    const Axis outermost = padding.axes[padding.rank - 1];
    decltype(read(0)) found[kAtOnce] = {};
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      move(i, outermost, rests[i]);
      if (is_within[i] && rests[i] < outermost.size) found[i] = read(offsets[i]);
    }
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      if (rests[i] < outermost.size) packed[first + i * blockDim.x] = convert(found[i]);
    }
  }
}

__device__ inline double plane_of(Estimate known, int plane) {
  if (plane == kValue) return known.value;
  if (plane == kError) return known.error;
  return fabs(known.value) + (plane == kSizeAndError ? known.error : 0);
}

// Products of what is between these, and of its squares, neither overflow nor underflow.
template <typename Word>
__device__ inline Word ordinary_or_nan(Word value, Word least, Word most) {
  return value == 0 || (fabs(value) > least && fabs(value) < most) ? value : Word(not_a_number());
}

extern "C" __global__ void pack_doubles(Packings packings, Notes* notes) {
  if (blockIdx.x == 0 && threadIdx.x == 0) *notes = {0, {1, 1}};
#pragma unroll 1
  for (int side = 0; side < 2; ++side) {
    const Packing& packing = packings.of[side];
    pack<double, 4>(
        packing,
        [&](Index offset) { return plane_of(packing.operand.load(offset), packing.plane); },
        [](double value) { return ordinary_or_nan(value, 0x1p-240, 0x1p240); });
  }
}

// For values that floats hold exactly. A float has little room for squares, so they are scaled by
// the mean exponent of a sample, which is the same in every block. A poor sample costs only time.
extern "C" __global__ void pack_floats(Packings packings, Notes* notes) {
  constexpr int kSample = 32, kWanted = 4;
  __shared__ int totals[2], counts[2];
  if (threadIdx.x < 2) totals[threadIdx.x] = counts[threadIdx.x] = 0;
  __syncthreads();
#pragma unroll 1
  for (int side = 0; side < 2; ++side) {
    if (threadIdx.x / kSample != side) continue;
    const View& operand = packings.of[side].operand;
    const unsigned scattered = (threadIdx.x + 1) * 0x9E3779B9u;
    const double value = operand.value(operand.offset(scattered * Bits(operand.size) >> 32));
    if (value == 0 || !is_finite(value)) continue;
    atomicAdd(&totals[side], int(__double_as_longlong(fabs(value)) >> 52) - 1023 - kWanted);
    atomicAdd(&counts[side], 1);
  }
  __syncthreads();
#pragma unroll 1
  for (int side = 0; side < 2; ++side) {
    const Packing& packing = packings.of[side];
    const View& operand = packing.operand;
    const int exponent = max(-126, totals[side] / max(1, counts[side]));
    if (blockIdx.x == 0 && threadIdx.x == 0)
      notes->has_nan = 0, notes->units[side] = ldexp(1.0, exponent);
    const float scale = ldexpf(1, -exponent);
    const auto scaled = [&](float value) {
      // The range is for sums of up to 2^14 terms. What is scaled to 0 must not pass for 0.
      return value != 0 && value * scale == 0 ? float(not_a_number())
                                              : ordinary_or_nan(value * scale, 0x1p-31f, 0x1p27f);
    };
    const auto as = [&](auto word, Kind kind) {
      pack<float, 8>(
          packing, [&](Index offset) { return static_cast<decltype(word)*>(operand.data)[offset]; },
          [&](Bits bits) { return scaled(decode({kind}, bits)); });
    };
    if (operand.format.kind == kFloat) {
      as(0u, kFloat);
    } else if (operand.format.kind == kHalf) {
      as((unsigned short)0, kHalf);
    } else if (operand.format.kind == kBfloat16) {
      as((unsigned short)0, kBfloat16);
    } else {
      pack<float, 1>(packing, [&](Index offset) { return float(operand.value(offset)); }, scaled);
    }
  }
}
