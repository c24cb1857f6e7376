// Drawing eight neighbouring 16-bit elements at once, with the values that `draw` gives each.
// For so few bytes the hash is all that a GPU has time for, so every other instruction counts.
#pragma once
#include "generator.hpp"

constexpr int kOctet = 8;

struct alignas(16) Octet {
  unsigned pairs[kOctet / 2];
};

// From an octet's first element to others. The twin of the one in walks.py.
struct Within {
  Index index_step;
  // `spaced` of the steps to the other seven, and then to the next octet that the thread draws.
  // The compiler would multiply these out each time.
  Bits counters[kOctet];
};

#if __CUDA_ARCH__ >= 800

// NVIDIA's GPUs add and shift in one pipe, and multiply in another. The hash keeps the first
// busier, so these two go through the second, by way of a 1 that the compiler cannot know.
__device__ inline unsigned minus(unsigned a, unsigned b) { return a * blockDim.z - b; }

__device__ inline Bits plus(Bits a, Bits b) {
  asm("{.reg .b32 low, high, c, d; mov.b64 {low, high}, %0; mov.b64 {c, d}, %1;\n"
      "add.cc.u32 low, low, c; madc.lo.u32 high, high, %2, d; mov.b64 %0, {low, high};}"
      : "+l"(a)
      : "l"(b), "r"(blockDim.z));
  return a;
}

// The leading 24 bits, times `kUnit`. As a float's own bits they need no conversion.
constexpr double kUnit = 0x1p-149;
__device__ inline float leading_bits(Bits random) { return __uint_as_float(random >> 40); }

// As `encode` does, of anything but NaN.
template <Kind kKind>
__device__ inline unsigned encode_pair(float first, float second) {
  unsigned pair;
  if (kKind == kHalf) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  }
  return pair;
}

#else

__device__ inline unsigned minus(unsigned a, unsigned b) { return a - b; }
__device__ inline Bits plus(Bits a, Bits b) { return a + b; }

constexpr double kUnit = 1;
__device__ inline float leading_bits(Bits random) { return unsigned(random >> 40); }

template <Kind kKind>
__device__ inline unsigned encode_pair(float first, float second) {
  return unsigned(encode({kKind}, first) | encode({kKind}, second) << 16);
}

#endif

template <Kind kKind, typename Value>
__device__ __forceinline__ Octet next_octet(Bits& counter, const Within& within, Value value_of) {
  Octet octet;
#pragma unroll
  for (int i = 0; i < kOctet; i += 2) {
    const Bits even = i ? plus(counter, within.counters[i - 1]) : counter;
    const Bits odd = plus(counter, within.counters[i]);
    octet.pairs[i / 2] = encode_pair<kKind>(value_of(mixed(even)), value_of(mixed(odd)));
  }
  counter = plus(counter, within.counters[kOctet - 1]);
  return octet;
}

// Then `in_range` rounds only on its way to a float, as one multiply-add of floats does.
__device__ inline bool is_exact_in_doubles(const Generator& generator) {
  const double start = fabs(generator.start), width = generator.width;
  const bool are_close = start <= 8 * width && start >= 0x1p-24 * width;
  return float(width) == width && (are_close || start == 0 || width == 0);
}

// Calls `work` with a function that draws one octet after another, from the element `first` on.
template <typename Work>
__device__ __forceinline__ void with_octets(const Generator& generator, int kind, Index first,
                                            const Within& within, Work work) {
  Bits counter = spaced(first) + generator.key;
  const auto with = [&](auto value_of) {
    if (kind == kHalf) {
      work([&] { return next_octet<kHalf>(counter, within, value_of); });
    } else {
      work([&] { return next_octet<kBfloat16>(counter, within, value_of); });
    }
  };
  constexpr float kToFraction = 0x1p-24 / kUnit;
  const float start = generator.start, width = generator.width, step = width * kToFraction;
  if (!is_plain(generator) || !is_exact_in_doubles(generator)) {
    with([&](Bits random) { return drawn<float>(generator, random); });
  } else if (step == generator.width * kToFraction) {
    with([&](Bits random) { return fmaf(leading_bits(random), step, start); });
  } else {
    with([&](Bits random) { return fmaf(leading_bits(random) * kToFraction, width, start); });
  }
}
