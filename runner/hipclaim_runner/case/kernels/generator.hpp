// An input's values, each a function of its index.
#pragma once
#include "view.hpp"

// The twin of the one in generator.py.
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

__device__ inline Bits times(Bits bits, Bits factor) {
#ifdef __CUDA_ARCH__
  // Three instructions, where the compiler's own takes four.
  asm("{.reg .b32 low, high, a, b;\n"
      "mov.b64 {a, b}, %0; mul.wide.u32 %0, a, %1; mov.b64 {low, high}, %0;\n"
      "mad.lo.u32 high, a, %2, high; mad.lo.u32 high, b, %1, high; mov.b64 %0, {low, high};}"
      : "+l"(bits)
      : "r"(unsigned(factor)), "r"(unsigned(factor >> 32)));
  return bits;
#else
  return bits * factor;
#endif
}

__device__ inline Bits mixed(Bits bits) {
  bits = times(bits ^ bits >> 30, 0xBF58476D1CE4E5B9ull);
  bits = times(bits ^ bits >> 27, 0x94D049BB133111EBull);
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

// `Real` may be float if the value is to be stored by way of one.
template <typename Real = double>
__device__ inline Real drawn(const Generator& generator, Bits random) {
  const double ranged = in_range(generator, random);
  Real value = Real(generator.whole ? floor(ranged) : ranged);
  if (random >> 32 & generator.random_sign) value = -value;
  if (unsigned(random) % kShareSteps >= generator.kept_below) value = 0;
  return unsigned(random) / kShareSteps < generator.nan_below ? Real(not_a_number()) : value;
}

__device__ inline double draw(const Generator& generator, Index index, Index offset) {
  if (generator.by_offset) index = offset;
  if (generator.table) return generator.table[take(index, generator.table_size)];
  const Bits random = mixed(spaced(index) + generator.key);
  return is_plain(generator) ? in_range(generator, random) : drawn(generator, random);
}
