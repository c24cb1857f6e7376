// The formats of the numbers that instructions pack into registers. A double holds any of them.
#pragma once

#include <math.h>

#include "operation.hpp"
#include "target.hpp"

namespace hipclaim::numbers {

enum class Coding : char {
  ieee,
  no_infinity,    // Only the highest code of each sign is a NaN.
  unsigned_zero,  // The code of -0 is the one NaN, and there is no infinity.
  finite,
  signed_integer,
  unsigned_integer,
};

struct Format {
  int bits;
  Coding coding;
  int mantissa_bits = 0, bias = 0;

  bool is_integer() const { return coding >= Coding::signed_integer; }
  uint64_t sign() const { return uint64_t{1} << (bits - 1); }

  // The code of the largest finite number.
  uint64_t largest() const {
    if (coding == Coding::ieee) return sign() - (uint64_t{1} << mantissa_bits) - 1;
    return sign() - (coding == Coding::no_infinity ? 2 : 1);
  }
};

constexpr Format f64{64, Coding::ieee, 52, 1023}, f32{32, Coding::ieee, 23, 127};
constexpr Format f16{16, Coding::ieee, 10, 15}, bf16{16, Coding::ieee, 7, 127};
constexpr Format ocp_fp8{8, Coding::no_infinity, 3, 7}, ocp_bf8{8, Coding::ieee, 2, 15};
constexpr Format fnuz_fp8{8, Coding::unsigned_zero, 3, 8},
    fnuz_bf8{8, Coding::unsigned_zero, 2, 16};
constexpr Format fp6{6, Coding::finite, 3, 1}, bf6{6, Coding::finite, 2, 3};
constexpr Format fp4{4, Coding::finite, 1, 1};

constexpr Format integer(int bits, bool is_signed = true) {
  return {bits, is_signed ? Coding::signed_integer : Coding::unsigned_integer};
}

// Each target has one pair of 8-bit formats.
inline Format fp8() { return runs_as(cdna3) ? fnuz_fp8 : ocp_fp8; }
inline Format bf8() { return runs_as(cdna3) ? fnuz_bf8 : ocp_bf8; }

// Items are packed from the lowest bit up, and may straddle two words.
inline uint64_t code_at(const Value& value, int bits, int item) {
  uint64_t word;
  memcpy(&word, value.bytes() + item * bits / 8, sizeof word);
  return word >> item * bits % 8 & ~uint64_t{0} >> (64 - bits);
}

inline void set_code(const Value& value, int bits, int item, uint64_t code) {
  char* const bytes = value.bytes() + item * bits / 8;
  const int shift = item * bits % 8;
  const uint64_t mask = ~uint64_t{0} >> (64 - bits) << shift;
  uint64_t word = 0;
  const size_t size = (shift + bits + 7) / 8;
  memcpy(&word, bytes, size);
  word = (word & ~mask) | (code << shift & mask);
  memcpy(bytes, &word, size);
}

inline double power_of_two(int exponent) {
  return __builtin_bit_cast(double, static_cast<uint64_t>(exponent + 1023) << 52);
}

// A scale is an exponent with nothing else.
inline double scale_of(uint8_t code) { return code == 0xFF ? NAN : power_of_two(code - 127); }

inline double decoded(Format format, uint64_t code) {
  if (format.bits == 64) return __builtin_bit_cast(double, code);
  const auto sign = static_cast<int64_t>(format.sign()), rest = int64_t(code) & (sign - 1);
  const bool is_negative = code & sign;
  if (format.is_integer())
    return rest + (!is_negative ? 0 : format.coding == Coding::signed_integer ? -sign : sign);
  if (format.coding == Coding::unsigned_zero && is_negative && !rest) return NAN;
  const int64_t unit = int64_t{1} << format.mantissa_bits, beyond = rest - format.largest();
  const int exponent = rest >> format.mantissa_bits;
  double size = (exponent ? unit | (rest & (unit - 1)) : 2 * rest) *
                power_of_two(exponent - format.bias - format.mantissa_bits);
  if (beyond > 0) size = format.coding == Coding::ieee && beyond == 1 ? INFINITY : NAN;
  return is_negative ? -size : size;
}

// `round` makes a whole number of the size, which is counted in units of the last place. What is
// too large becomes an infinity; or else a NaN; or else the largest number.
template <class Round>
uint64_t encoded(Format format, double value, Round round) {
  if (format.bits == 64) return __builtin_bit_cast(uint64_t, value);
  if (format.is_integer()) return static_cast<int64_t>(value);
  const uint64_t sign = signbit(value) ? format.sign() : 0, overflow = format.largest() + 1;
  uint64_t code = overflow;
  if (isfinite(value)) {
    const int own = (__builtin_bit_cast(uint64_t, value) >> 52 & 0x7FF) - 1023;
    const int exponent = own > 1 - format.bias ? own : 1 - format.bias;
    code = (static_cast<uint64_t>(exponent + format.bias - 1) << format.mantissa_bits) +
           static_cast<int64_t>(round(fabs(value) * power_of_two(format.mantissa_bits - exponent)));
  }
  if (format.coding == Coding::unsigned_zero && !code) return 0;
  if (code < overflow) return sign | code;
  if (format.coding == Coding::finite) return sign | format.largest();
  const bool is_quiet_nan = format.coding == Coding::ieee && isnan(value);
  return sign | overflow | uint64_t{is_quiet_nan} << (format.mantissa_bits - 1);
}

inline uint64_t encoded(Format format, double value) {
  return encoded(format, value, [](double units) { return units + 0x1p52 - 0x1p52; });
}

inline double number_at(const Value& value, Format format, int item = 0) {
  return decoded(format, code_at(value, format.bits, item));
}

inline void set_number(const Value& value, Format format, int item, double number) {
  if (format.bits == 32 && !format.is_integer())
    value.as<float>(item) = number;
  else
    set_code(value, format.bits, item, encoded(format, number));
}

inline double flushed(Format format, double value) {
  return fabs(value) < power_of_two(1 - format.bias) ? copysign(0, value) : value;
}

// A NaN becomes zero.
inline double clamped(double value, double low, double high) {
  return isnan(value) ? 0 : value <= low ? low : value > high ? high : value;
}

inline double saturated(Format format, double value) {
  const double low = format.coding == Coding::signed_integer ? -power_of_two(format.bits - 1) : 0;
  return clamped(value, low, low + power_of_two(format.bits) - 1);
}

}  // namespace hipclaim::numbers
