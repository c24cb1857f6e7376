// Arithmetic on floating-point numbers. What a GPU approximates is as exact here as the C library.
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

}  // namespace

#define REAL_FUNCTION(name, formula) \
  LANE_OPERATION(name) {             \
    const double x = call[0].real(); \
    call.result().set_real(formula); \
  }

REAL_FUNCTION(rcp, 1 / x)
REAL_FUNCTION(rsq, 1 / sqrt(x))

// LLVM has intrinsics of its own with these names, which the rewriter keeps. Here the logarithm is
// to base 2, and angles are in turns.
REAL_FUNCTION(sqrt, sqrt(x))
REAL_FUNCTION(exp2, exp2(x))
REAL_FUNCTION(log, log2(x))
REAL_FUNCTION(sin, sin(2 * M_PI * x))
REAL_FUNCTION(cos, cos(2 * M_PI * x))

// With a NaN, it is the least of the others.
LANE_OPERATION(fmed3) {
  const double a = call[0].real(), b = call[1].real(), c = call[2].real();
  const bool has_nan = isnan(a) || isnan(b) || isnan(c);
  call.result().set_real(has_nan ? fmin(fmin(a, b), c) : fmax(fmin(a, b), fmin(fmax(a, b), c)));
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
