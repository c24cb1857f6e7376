// Dot products of the numbers in two words, added to a third operand.
#include "number_formats.hpp"

namespace hipclaim::dots {
namespace {

using namespace numbers;

// The sum is followed by whether to saturate it.
template <int bits>
void integer_dot(Call& call, uint32_t a, bool a_is_signed, uint32_t b, bool b_is_signed, int sum_at,
                 bool is_signed) {
  const auto item = [](uint32_t word, int at, bool has_sign) -> int64_t {
    word <<= 32 - bits - at;
    return has_sign ? int64_t{static_cast<int32_t>(word)} >> (32 - bits) : word >> (32 - bits);
  };
  int64_t sum = is_signed ? int64_t{call[sum_at].as<int32_t>()} : call[sum_at].as();
  for (int at = 0; at < 32; at += bits) sum += item(a, at, a_is_signed) * item(b, at, b_is_signed);
  if (call[sum_at + 1].is_true()) sum = saturated(integer(32, is_signed), sum);
  call.result().as() = sum;
}

template <int bits>
void plain_dot(Call& call, bool is_signed) {
  integer_dot<bits>(call, call[0].as(), is_signed, call[1].as(), is_signed, 2, is_signed);
}

// Before each word is whether it is signed.
template <int bits>
void mixed_dot(Call& call) {
  integer_dot<bits>(call, call[1].as(), call[0].is_true(), call[3].as(), call[2].is_true(), 4,
                    true);
}

void real_dot(Call& call, Format a, Format b, Format d, bool clamps = false) {
  const bool flushes = runs_as(cdna2 | cdna3 | cdna4) || (d.bits == 16 && d.bias == bf16.bias);
  const auto taken = [&](Format format, double x) { return flushes ? flushed(format, x) : x; };
  double sum = taken(d, number_at(call[2], d));
  for (int at = 0; at < 32 / a.bits; ++at)
    sum += taken(a, number_at(call[0], a, at)) * taken(b, number_at(call[1], b, at));
  set_number(call.result(), d, 0, clamps ? clamped(sum, 0, 1) : taken(d, sum));
}

}  // namespace

LANE_OPERATION(sdot2) { plain_dot<16>(call, true); }
LANE_OPERATION(udot2) { plain_dot<16>(call, false); }
LANE_OPERATION(sdot4) { plain_dot<8>(call, true); }
LANE_OPERATION(udot4) { plain_dot<8>(call, false); }
LANE_OPERATION(sdot8) { plain_dot<4>(call, true); }
LANE_OPERATION(udot8) { plain_dot<4>(call, false); }
LANE_OPERATION(sudot4) { mixed_dot<8>(call); }
LANE_OPERATION(sudot8) { mixed_dot<4>(call); }

LANE_OPERATION(fdot2) { real_dot(call, f16, f16, f32, call[3].is_true()); }
LANE_OPERATION(fdot2_f32_bf16) { real_dot(call, bf16, bf16, f32, call[3].is_true()); }
LANE_OPERATION(fdot2c_f32_bf16) { real_dot(call, bf16, bf16, f32, call[3].is_true()); }
LANE_OPERATION(fdot2_f16_f16) { real_dot(call, f16, f16, f16); }
LANE_OPERATION(fdot2_bf16_bf16) { real_dot(call, bf16, bf16, bf16); }
LANE_OPERATION(dot4_f32_fp8_fp8) { real_dot(call, fp8(), fp8(), f32); }
LANE_OPERATION(dot4_f32_fp8_bf8) { real_dot(call, fp8(), bf8(), f32); }
LANE_OPERATION(dot4_f32_bf8_fp8) { real_dot(call, bf8(), fp8(), f32); }
LANE_OPERATION(dot4_f32_bf8_bf8) { real_dot(call, bf8(), bf8(), f32); }

}  // namespace hipclaim::dots
