// An input's values, each a function of its index.
#pragma once
#include "view.hpp"

// The twin of the one in inputs.py.
struct Generator {
  Bits key;
  double start;
  double width;
  const double* table;  // If not null, the values in logical order, cycled.
  Index table_size;
  unsigned kept_below;
  unsigned nan_below;
  bool whole;
  bool random_sign;
  bool by_offset;
};

constexpr unsigned kShareSteps = 1 << 16;

// SplitMix64 is `mixed(spaced(index) + key)`.
__device__ inline Bits spaced(Index index) { return Bits(index) * 0x9E3779B97F4A7C15ull; }

__device__ inline Bits mixed(Bits bits) {
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ull;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EBull;
  return bits ^ bits >> 31;
}

__device__ inline double in_range(const Generator& generator, Bits random) {
  return generator.start + double(unsigned(random >> 40)) * (1.0 / (1 << 24)) * generator.width;
}

// Whether `drawn` is `in_range` and no more.
__device__ inline bool is_plain(const Generator& generator) {
  return generator.kept_below >= kShareSteps && !generator.nan_below && !generator.whole &&
         !generator.random_sign;
}

__device__ inline double drawn(const Generator& generator, Bits random) {
  if (unsigned(random >> 16) % kShareSteps < generator.nan_below) return not_a_number();
  if (unsigned(random) % kShareSteps >= generator.kept_below) return 0;
  double value = in_range(generator, random);
  if (generator.whole) value = floor(value);
  return generator.random_sign && (random >> 32 & 1) ? -value : value;
}
