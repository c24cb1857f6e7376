// Conversions to and from packed numbers: halves, 8-, 6- and 4-bit floats, and small integers.
#include "number_formats.hpp"

namespace hipclaim::conversions {
namespace {

using namespace numbers;

// A conversion takes only the exponent of a float as its scale.
double scale_in(const Value& operand) { return scale_of(operand.as() >> 23 & 0xFF); }

// The operand that picks a byte or a half of a word.
int part_in(const Value& operand) {
  return operand.type().bytes == 1 ? operand.is_true() : operand.as() & 3;
}

void widen(Call& call, Format to, Format from, int count, int part, double scale = 1) {
  for (int at = 0; at < count; ++at)
    set_number(call.result(), to, at, number_at(call[0], from, part * count + at) * scale);
}

// Replaces `count` numbers in the result with those of an operand; or of two, which take turns.
struct Narrowing {
  Format to, from;
  int count, part;
  double scale = 1;

  void to_nearest(Call& call, int operand, int operands = 1) const {
    for (int at = 0; at < count; ++at) {
      const double value = number_at(call[operand + at % operands], from, at / operands);
      set_number(call.result(), to, part * count + at, within_range(value / scale));
    }
  }

  double within_range(double value) const {
    if (to.bits != 8 || !block.waves[block.wave].saturates || isnan(value)) return value;
    return copysign(fmin(fabs(value), decoded(to, to.largest())), value);
  }

  // The seed is the next operand. Its top bits are added below the last place, which is then cut
  // off. Each further number takes the next word of a shift register.
  void stochastically(Call& call, int operand) const {
    uint32_t seed = call[operand + 1].as();
    for (int at = 0; at < count; ++at, seed = seed << 1 ^ (seed >> 31 ? 197 : 0)) {
      const auto round = [&](double units) { return floor(units + seed * 0x1p-32); };
      const double value = within_range(number_at(call[operand], from, at) / scale);
      set_code(call.result(), to.bits, part * count + at, encoded(to, value, round));
    }
  }
};

Call& keeping(Call& call, int operand) {
  call.result().set(call[operand]);
  return call;
}

// Two operands become the two 16-bit halves of a word.
template <class Convert>
void pack_halves(Call& call, Convert converted) {
  for (int at = 0; at < 2; ++at) set_code(call.result(), 16, at, int64_t(converted(call[at])));
}

}  // namespace

#define BYTE_CONVERSIONS(name)                                                             \
  LANE_OPERATION(cvt_f32_##name) { widen(call, f32, name(), 1, part_in(call[1])); }        \
  LANE_OPERATION(cvt_pk_f32_##name) { widen(call, f32, name(), 2, part_in(call[1])); }     \
  LANE_OPERATION(cvt_pk_##name##_f32) {                                                    \
    Narrowing{name(), f32, 2, part_in(call[3])}.to_nearest(keeping(call, 2), 0, 2);        \
  }                                                                                        \
  LANE_OPERATION(cvt_sr_##name##_f32) {                                                    \
    Narrowing{name(), f32, 1, part_in(call[3])}.stochastically(keeping(call, 2), 0);       \
  }                                                                                        \
  LANE_OPERATION(cvt_scalef32_f32_##name) {                                                \
    widen(call, f32, name(), 1, part_in(call[2]), scale_in(call[1]));                      \
  }                                                                                        \
  LANE_OPERATION(cvt_scalef32_f16_##name) {                                                \
    const double value = number_at(call[1], name(), part_in(call[3])) * scale_in(call[2]); \
    set_number(keeping(call, 0).result(), f16, part_in(call[4]), value);                   \
  }

BYTE_CONVERSIONS(fp8)
BYTE_CONVERSIONS(bf8)

// CDNA 4's conversions with a scale. A pair of floats comes as two operands, and any other as one.
#define SCALED_PAIRS(name, format, wide, stochastic_name, stochastic_count)                        \
  LANE_OPERATION(cvt_scalef32_pk_##wide##_##name) {                                                \
    widen(call, wide, format, 2, part_in(call[2]), scale_in(call[1]));                             \
  }                                                                                                \
  LANE_OPERATION(cvt_scalef32_pk_##name##_##wide) {                                                \
    constexpr int operands = wide.bits / 16;                                                       \
    Narrowing{format, wide, 2, part_in(call[operands + 2]), scale_in(call[operands + 1])}          \
        .to_nearest(keeping(call, 0), 1, operands);                                                \
  }                                                                                                \
  LANE_OPERATION(cvt_scalef32_##stochastic_name##_##name##_##wide) {                               \
    Narrowing{format, wide, stochastic_count, part_in(call[4]), scale_in(call[3])}.stochastically( \
        keeping(call, 0), 1);                                                                      \
  }

#define SCALED_SIXES(name, wide)                                             \
  LANE_OPERATION(cvt_scalef32_pk32_##wide##_##name) {                        \
    widen(call, wide, name, 32, 0, scale_in(call[1]));                       \
  }                                                                          \
  LANE_OPERATION(cvt_scalef32_pk32_##name##_##wide) {                        \
    Narrowing{name, wide, 32, 0, scale_in(call[1])}.to_nearest(call, 0);     \
  }                                                                          \
  LANE_OPERATION(cvt_scalef32_sr_pk32_##name##_##wide) {                     \
    Narrowing{name, wide, 32, 0, scale_in(call[2])}.stochastically(call, 0); \
  }

#define SCALED_CONVERSIONS(wide)          \
  SCALED_PAIRS(fp8, ocp_fp8, wide, sr, 1) \
  SCALED_PAIRS(bf8, ocp_bf8, wide, sr, 1) \
  SCALED_PAIRS(fp4, fp4, wide, sr_pk, 2)  \
  SCALED_SIXES(fp6, wide)                 \
  SCALED_SIXES(bf6, wide)

SCALED_CONVERSIONS(f32)
SCALED_CONVERSIONS(f16)
SCALED_CONVERSIONS(bf16)

LANE_OPERATION(cvt_scalef32_2xpk16_fp6_f32) {
  Narrowing{fp6, f32, 32, 0, scale_in(call[2])}.to_nearest(call, 0, 2);
}

LANE_OPERATION(cvt_scalef32_2xpk16_bf6_f32) {
  Narrowing{bf6, f32, 32, 0, scale_in(call[2])}.to_nearest(call, 0, 2);
}

LANE_OPERATION(cvt_sr_f16_f32) {
  Narrowing{f16, f32, 1, part_in(call[3])}.stochastically(keeping(call, 0), 1);
}

LANE_OPERATION(cvt_sr_bf16_f32) {
  Narrowing{bf16, f32, 1, part_in(call[3])}.stochastically(keeping(call, 0), 1);
}

// These have no intrinsics.
LANE_OPERATION(assembly_cvt_pk_f16) { Narrowing{f16, f32, 2, 0}.to_nearest(call, 0, 2); }
LANE_OPERATION(assembly_cvt_pk_bf16) { Narrowing{bf16, f32, 2, 0}.to_nearest(call, 0, 2); }

// Rounded toward zero, no finite number becomes an infinity.
LANE_OPERATION(cvt_pkrtz) {
  pack_halves(call, [](Value from) {
    const double value = from.as<float>();
    const double within = isfinite(value) ? clamped(value, -65504, 65504) : value;
    return encoded(f16, within, [](double units) { return floor(units); });
  });
}

LANE_OPERATION(cvt_pknorm_i16) {
  pack_halves(call, [](Value from) { return rint(clamped(from.as<float>(), -1, 1) * 32767); });
}

LANE_OPERATION(cvt_pknorm_u16) {
  pack_halves(call, [](Value from) { return rint(clamped(from.as<float>(), 0, 1) * 65535); });
}

LANE_OPERATION(cvt_pk_i16) {
  pack_halves(call, [](Value from) { return saturated(integer(16), from.as<int32_t>()); });
}

LANE_OPERATION(cvt_pk_u16) {
  pack_halves(call, [](Value from) { return saturated(integer(16, false), from.as()); });
}

LANE_OPERATION(cvt_pk_u8_f32) {
  const double value = rint(clamped(call[0].as<float>(), 0, 255));
  set_number(keeping(call, 2).result(), integer(8, false), part_in(call[1]), value);
}

LANE_OPERATION(cvt_off_f32_i4) { call.result().as<float>() = number_at(call[0], integer(4)) / 16; }

}  // namespace hipclaim::conversions
