// 8-bit floats, decoded by hand, times a power of two for each block of a row.
#include "tensor.hpp"

struct Format {
  Index fraction_bits, bias;
  Index has_infinity;   // As in IEEE 754, its top exponent is for infinity and NaN.
  Index unsigned_zero;  // The code of -0 is its only NaN.
};

struct Rows {
  Index size, length, block, blocks;
};

__device__ inline float infinity() { return __uint_as_float(0x7F800000u); }
__device__ inline float not_a_number() { return __uint_as_float(0x7FC00000u); }

__device__ inline float decoded(const Format& format, int code) {
  const int bits = format.fraction_bits, bias = format.bias;
  const int exponent = (code & 0x7F) >> bits, fraction = code & ((1 << bits) - 1);
  const float sign = code & 0x80 ? -1 : 1;
  if (format.unsigned_zero) {
    if (code == 0x80) return not_a_number();
  } else if (format.has_infinity) {
    if (exponent == 0x7F >> bits) return fraction ? not_a_number() : sign * infinity();
  } else {
    if ((code & 0x7F) == 0x7F) return not_a_number();
  }
  if (exponent == 0) return sign * ldexpf(fraction, 1 - bias - bits);
  return sign * ldexpf(fraction + (1 << bits), exponent - bias - bits);
}

__device__ inline float factor_of(int code) {
  return code == 0xFF ? not_a_number() : ldexpf(1, code - 127);
}

extern "C" __global__ void dequantize(Format format, Rows p, const In* x, const In* scale, Out* y) {
  const Index i = thread_index();
  if (i >= p.size) return;
  const float factor = factor_of(scale[i / p.length * p.blocks + i % p.length / p.block]);
  y[i] = static_cast<Out>(decoded(format, x[i]) * factor);
}
