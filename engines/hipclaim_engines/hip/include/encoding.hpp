// Elements that may be floats of 8 bits or fewer. The other side is encoding.py.
#pragma once

#include "elements.hpp"

// Which codes of a narrow float are not numbers.
enum Specials : int { kNone, kLikeIeee, kAllOnesIsNan, kMinusZeroIsNan };

struct Encoding {
  int exponent_bits;  // 0 unless it is a narrow float.
  int fraction_bits;  // 0 for a power of two, which has no sign either.
  int bias;
  Specials specials;
  float largest;
  ElementType type;  // If it is no narrow float.
};

// Codes lie end to end, from the lowest bit of the first byte.
__device__ __forceinline__ unsigned code_at(const unsigned char* bytes, Index offset, int bits) {
  const Index low = offset * bits, high = low + bits - 1;
  return (bytes[low >> 3] | bytes[high >> 3] << 8) >> (low & 7) & ((1u << bits) - 1);
}

__device__ inline float decoded(const void* data, const Encoding& encoding, Index offset) {
  if (encoding.exponent_bits == 0) return load(data, encoding.type, offset);
  const unsigned char* bytes = static_cast<const unsigned char*>(data);
  const float nan = __uint_as_float(0x7FC00000), infinity = __uint_as_float(0x7F800000);
  if (encoding.fraction_bits == 0) {
    const unsigned code = bytes[offset];
    return code == 0xFF ? nan : __uint_as_float(code ? code << 23 : 1u << 22);
  }
  const int size_bits = encoding.exponent_bits + encoding.fraction_bits;
  const unsigned code = code_at(bytes, offset, size_bits + 1), all_ones = (1u << size_bits) - 1;
  const unsigned size = code & all_ones, first_normal = 1u << encoding.fraction_bits;
  const float sign = code >> size_bits ? -1.0f : 1.0f;
  if (encoding.specials == kAllOnesIsNan && size == all_ones) return nan;
  if (encoding.specials == kMinusZeroIsNan && code == all_ones + 1) return nan;
  if (encoding.specials == kLikeIeee && size > all_ones - first_normal) {
    return size % first_normal ? nan : sign * infinity;
  }
  // The fields move to a float's. A subnormal is read as the least normal exponent's, less its 1.
  const unsigned rebias = (127 - encoding.bias) << 23,
                 fields = size << (23 - encoding.fraction_bits);
  if (size >= first_normal) return sign * __uint_as_float(fields + rebias);
  const unsigned least = rebias + (1u << 23);
  return sign * (__uint_as_float(fields + least) - __uint_as_float(least));
}

// The nearest number of a narrow float with a sign. Ties go to the even one, and it saturates.
__device__ inline float rounded(float value, const Encoding& encoding) {
  if (value != value) return value;
  const float size = fminf(fabsf(value), encoding.largest);
  const unsigned own = __float_as_uint(size) >> 23, least = 128 - encoding.bias;
  const float step = __uint_as_float(((own < least ? least : own) - encoding.fraction_bits) << 23);
  return copysignf(rintf(size / step) * step, value);
}

// Like `store`, but it takes fp8 too.
__device__ inline void encode(void* data, const Encoding& encoding, Index offset, float value) {
  if (encoding.exponent_bits == 0) return store(data, encoding.type, offset, value);
  const bool has_one_zero = encoding.specials == kMinusZeroIsNan;
  const float size = fabsf(rounded(value, encoding));
  const unsigned rebias = (127 - encoding.bias) << 23, least = rebias + (1u << 23);
  const unsigned fields = size >= __uint_as_float(least)
                              ? __float_as_uint(size) - rebias
                              : __float_as_uint(size + __uint_as_float(least)) - least;
  const unsigned sign = size == 0 && has_one_zero ? 0 : __float_as_uint(value) >> 31;
  const unsigned code = sign << 7 | fields >> (23 - encoding.fraction_bits);
  static_cast<unsigned char*>(data)[offset] = value == value ? code : has_one_zero ? 0x80 : 0x7F;
}
