// Reading and writing one element of any type. The type is a run-time value, so that each
// reference is compiled once.
#pragma once

#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

typedef long long Index;
typedef unsigned long long Bits;

enum Kind {
  kDouble,
  kFloat,
  kHalf,
  kBfloat16,
  kInt8,
  kUnsigned,
  kInt16,
  kInt32,
  kInt64,
  kBoolean,
  kSmallFloat,
  kSmallFloatFnuz,
  kExponentOnly,
};

struct Format {
  int kind;
  int bits;
  int precision;  // 0 for an integer type.
  int bias;
  double largest;
  double lowest;
  double smallest_normal;
  double roundoff;
};

__device__ inline double infinity() { return __longlong_as_double(0x7FF0000000000000LL); }
__device__ inline double not_a_number() { return __longlong_as_double(0x7FF8000000000000LL); }
__device__ inline bool is_nan(double value) { return value != value; }
__device__ inline bool is_finite(double value) { return fabs(value) < infinity(); }

__device__ inline double clamped(double value, double lowest, double largest) {
  return value < lowest ? lowest : value > largest ? largest : value;
}

__device__ inline double decode_small_float(const Format& format, unsigned code) {
  if (format.kind == kExponentOnly) {
    return code == 0xFF ? not_a_number() : ldexp(1.0, int(code) - 127);
  }
  const int fraction_bits = format.precision - 1;
  const unsigned sign = 1u << (format.bits - 1);
  if (format.kind == kSmallFloatFnuz && code == sign) return not_a_number();
  const int exponent = (code & (sign - 1)) >> fraction_bits;
  const unsigned fraction = code & ((1u << fraction_bits) - 1);
  const unsigned digits = exponent ? fraction | 1u << fraction_bits : fraction;
  double size = ldexp(double(digits), (exponent ? exponent : 1) - format.bias - fraction_bits);
  if (size > format.largest) size = fraction ? not_a_number() : infinity();
  return code & sign ? -size : size;
}

__device__ inline bool has_infinity(const Format& format) {
  return format.kind <= kBfloat16 || (format.kind == kSmallFloat && format.bias == 15);
}

// Rounds to nearest even, and saturates what is finite.
__device__ inline unsigned encode_small_float(const Format& format, double value) {
  const unsigned sign = 1u << (format.bits - 1);
  const Bits bits = __double_as_longlong(value);
  if (is_nan(value)) {
    // See `every_code` in hipclaim.graph.arrays.
    if (is_nan(decode_small_float(format, bits & 0xFF))) return bits & 0xFF;
    return format.kind == kSmallFloatFnuz ? sign : 2 * sign - 1;
  }
  const double held = clamped(value, format.lowest, format.largest);
  if (format.kind == kExponentOnly) return int(__double_as_longlong(held) >> 52) - 1023 + 127;
  const double size = fabs(double(float(held)));
  const int fraction_bits = format.precision - 1;
  const int exponent = int(__double_as_longlong(fmax(size, format.smallest_normal)) >> 52) - 1023;
  const unsigned digits = unsigned(rint(ldexp(size, fraction_bits - exponent)));
  unsigned code = (unsigned(exponent + format.bias - 1) << fraction_bits) + digits;
  if (!is_finite(value) && has_infinity(format)) ++code;
  return bits >> 63 && (code || format.kind != kSmallFloatFnuz) ? code | sign : code;
}

__device__ inline double decode(const Format& format, Bits bits) {
  switch (format.kind) {
    case kDouble:
      return __longlong_as_double(bits);
    case kFloat:
      return __uint_as_float(unsigned(bits));
    case kHalf:
      return __half2float(__ushort_as_half((unsigned short)bits));
    case kBfloat16:
      return __uint_as_float(unsigned(bits) << 16);
    case kInt8:
      return (signed char)bits;
    case kInt16:
      return short(bits);
    case kInt32:
      return int(bits);
    case kUnsigned:
    case kInt64:
    case kBoolean:
      return double((long long)bits);
    default:
      return decode_small_float(format, unsigned(bits));
  }
}

// The twin of `rounded` in hipclaim.graph.arrays: by way of float, and integers truncate.
__device__ inline Bits encode(const Format& format, double value) {
  switch (format.kind) {
    case kDouble:
      return __double_as_longlong(value);
    case kFloat:
      return __float_as_uint(float(value));
    case kHalf:
      return __half_as_ushort(__float2half(float(value)));
    case kBfloat16: {
      const unsigned word = __float_as_uint(float(value));
      return is_nan(value) ? 0x7FC0 : (word + 0x7FFF + (word >> 16 & 1)) >> 16;
    }
    case kBoolean:
      return value != 0;
    case kInt8:
    case kUnsigned:
    case kInt16:
    case kInt32:
    case kInt64:
      return Bits((long long)clamped(value, format.lowest, format.largest)) &
             ~0ull >> (64 - format.bits);
    default:
      return encode_small_float(format, value);
  }
}

__device__ inline Bits read_bits(const void* data, const Format& format, Index offset) {
  if (format.bits == 32) return static_cast<const unsigned*>(data)[offset];
  if (format.bits == 16) return static_cast<const unsigned short*>(data)[offset];
  if (format.bits == 64) return static_cast<const Bits*>(data)[offset];
  const unsigned char* bytes = static_cast<const unsigned char*>(data);
  if (format.bits == 8) return bytes[offset];
  const Index first = offset * format.bits;
  unsigned pair = bytes[first / 8];
  if (first % 8 + format.bits > 8) pair |= unsigned(bytes[first / 8 + 1]) << 8;
  return pair >> first % 8 & ((1u << format.bits) - 1);
}

__device__ inline void write_bits(void* data, const Format& format, Index offset, Bits bits) {
  if (format.bits == 32) {
    static_cast<unsigned*>(data)[offset] = unsigned(bits);
  } else if (format.bits == 16) {
    static_cast<unsigned short*>(data)[offset] = (unsigned short)bits;
  } else if (format.bits == 64) {
    static_cast<Bits*>(data)[offset] = bits;
  } else if (format.bits == 8) {
    static_cast<unsigned char*>(data)[offset] = (unsigned char)bits;
  } else {
    // Packed elements share words with those of other threads.
    unsigned* words = reinterpret_cast<unsigned*>(Bits(data) & ~3ull);
    const Index first = Index(Bits(data) & 3) * 8 + offset * format.bits;
    for (int bit = 0; bit < format.bits; ++bit) {
      unsigned* word = words + (first + bit) / 32;
      const unsigned mask = 1u << (first + bit) % 32;
      bits >> bit & 1 ? atomicOr(word, mask) : atomicAnd(word, ~mask);
    }
  }
}
