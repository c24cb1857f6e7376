// What clang calls to round to bfloat16, and only the newest libgcc has. The result is returned as
// the low bits of a float's register.
#include <math.h>

#include "scheduler/launch.hpp"

HIPCLAIM_API float __truncsfbf2(float value) {
  const auto bits = __builtin_bit_cast(uint32_t, value);
  const uint32_t rounded = value != value ? bits | 0x400000 : bits + 0x7FFF + (bits >> 16 & 1);
  return __builtin_bit_cast(float, rounded >> 16);
}

// Rounded to odd on the way, so that the two roundings come to the same as one.
HIPCLAIM_API float __truncdfbf2(double value) {
  const float nearest = static_cast<float>(value);
  auto bits = __builtin_bit_cast(uint32_t, nearest);
  if (nearest != value && value == value) bits = (bits - (fabs(nearest) > fabs(value))) | 1;
  return __truncsfbf2(__builtin_bit_cast(float, bits));
}
