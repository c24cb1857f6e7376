// Arithmetic on floating-point numbers. What a GPU approximates is as exact here as the C library.
#include <float.h>
#include <math.h>

#include "operation.hpp"

namespace hipclaim {
namespace {

// The fraction of 2 / pi.
constexpr uint64_t two_over_pi[] = {
    0xA2F9836E4E441529, 0xFC2757D1F534DDC0, 0xDB6295993C439041, 0xFE5163ABDEBBC561,
    0xB7246E3A424DD2E0, 0x06492EEA09D1921C, 0xFE1DEB1CB129A73E, 0xE88235F52EBB4484,
    0xE99C7026B45F7E41, 0x3991D639835339F4, 0x9C845F8BBDF9283B, 0x1FF897FFDE05980F,
    0xEF2F118B5A0A6D1F, 0x6D367ECF27CB09B7, 0x4F463F669E5FEA2D, 0x7527BAC7EBE5F17B,
    0x3D0739F78A5292EA, 0x6BFB5FB11F8D5D08, 0x56033046FC7B6BAB};

uint64_t word_of_two_over_pi(size_t at) {
  return at < sizeof two_over_pi / sizeof *two_over_pi ? two_over_pi[at] : 0;
}

// The instructions that approximate a function take a subnormal float as zero, and give none.
double flushed(double x, const Value& like) {
  return like.type().bytes == 4 && fabs(x) < FLT_MIN ? copysign(0, x) : x;
}

// Exact at each quarter of a turn. Only -0 gives -0.
double sine_of_turns(double turns) {
  const double part = turns ? remainder(turns, 1) + 0.0 : turns;
  return sin(2 * M_PI * (fabs(part) > 0.25 ? copysign(0.5, part) - part : part));
}

// As `fmin` and `fmax`, which leave it open whether -0 is less than 0.
double least(double a, double b) { return a == b && signbit(a) ? a : a == b ? b : fmin(a, b); }
double greatest(double a, double b) { return -least(-a, -b); }

int precision_of(const Value& value) {
  return value.type().bytes == 2 ? 11 : value.type().bytes == 4 ? FLT_MANT_DIG : DBL_MANT_DIG;
}

// From the lowest bit: signalling and quiet NaN, then from minus infinity up to plus infinity.
int class_of(const Value& value) {
  const int bits = 8 * value.type().bytes, fraction_bits = precision_of(value) - 1;
  const uint64_t magnitude = value.natural() << (65 - bits) >> (65 - bits);
  if (isnan(value.real())) return magnitude >> (fraction_bits - 1) & 1;
  const int rank = isinf(value.real()) ? 3 : magnitude >> fraction_bits ? 2 : magnitude ? 1 : 0;
  return value.with_sign() < 0 ? 5 - rank : 6 + rank;
}

}  // namespace

#define REAL_FUNCTION(name, formula)                   \
  LANE_OPERATION(name) {                               \
    const double x = flushed(call[0].real(), call[0]); \
    call.result().set_real(flushed(formula, call[0])); \
  }

REAL_FUNCTION(rcp, 1 / x)
REAL_FUNCTION(rsq, 1 / sqrt(x))

// LLVM has intrinsics of its own with these names, which the rewriter keeps. Here the logarithm is
// to base 2, and angles are in turns.
REAL_FUNCTION(sqrt, sqrt(x))
REAL_FUNCTION(exp2, exp2(x))
REAL_FUNCTION(log, log2(x))
LANE_OPERATION(sin) { call.result().set_real(sine_of_turns(call[0].real())); }
LANE_OPERATION(cos) { call.result().set_real(sine_of_turns(0.25 - remainder(call[0].real(), 1))); }

// Always less than 1.
LANE_OPERATION(fract) {
  const double x = call[0].real(), most = 1 - ldexp(1, -precision_of(call[0]));
  call.result().set_real(x - floor(x) > most ? most : x - floor(x));
}

LANE_OPERATION(frexp_mant) {
  int exponent;
  call.result().set_real(frexp(call[0].real(), &exponent));
}

LANE_OPERATION(frexp_exp) {
  if (isfinite(call[0].real())) frexp(call[0].real(), &call.result().as<int>());
}

LANE_OPERATION(class) { call.result().as<bool>() = call[1].as() >> class_of(call[0]) & 1; }

// With a NaN, it is the least of the others.
LANE_OPERATION(fmed3) {
  const double a = call[0].real(), b = call[1].real(), c = call[2].real();
  const bool has_nan = isnan(a) || isnan(b) || isnan(c);
  call.result().set_real(has_nan ? least(least(a, b), c)
                                 : greatest(least(a, b), least(greatest(a, b), c)));
}

// One of the 53-bit pieces of 2 / pi with which a large angle is reduced.
LANE_OPERATION(trig_preop) {
  const int exponent = call[0].as<uint64_t>() >> 52 & 0x7FF;
  const int shift = (call[1].as() & 31) * 53 + (exponent > 1077 ? exponent - 1077 : 0);
  const __uint128_t pair =
      __uint128_t{word_of_two_over_pi(shift / 64)} << 64 | word_of_two_over_pi(shift / 64 + 1);
  const auto piece = static_cast<uint64_t>(pair << shift % 64 >> (128 - 53));
  call.result().as<double>() = ldexp(piece, (exponent >= 1968 ? 128 : 0) - 53 - shift);
}

}  // namespace hipclaim
