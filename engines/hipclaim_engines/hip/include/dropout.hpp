// Which of attention's weights are kept: by a mask, or drawn from a seed.
#pragma once

#include "attention.hpp"

// SplitMix64's step.
__device__ inline Bits mixed(Bits x) {
  x += 0x9E3779B97F4A7C15u;
  x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9u;
  x = (x ^ x >> 27) * 0x94D049BB133111EBu;
  return x ^ x >> 31;
}

// A seed or an offset, in memory or by value.
struct Counter {
  Integers held;
  Index value;

  __device__ Bits get() const { return held.data ? held[0] : value; }
};

struct Dropout {
  Strided mask;
  Counter seed, offset;
  float probability;

  // A drawn one is a hash of its place, so that both passes and every device agree on it.
  __device__ float kept(Index row, Index key) const {
    if (mask.data) return mask.get(row, key);
    if (probability == 0) return 1;
    const Bits bits = mixed(mixed(mixed(mixed(seed.get()) ^ offset.get()) ^ row) ^ key);
    return static_cast<unsigned>(bits >> 40) >= probability * (1 << 24);
  }
};
