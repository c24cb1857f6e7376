// Operations on the bits and the bytes of a word.
#include <stdlib.h>

#include "operation.hpp"

namespace hipclaim {
namespace {

// A value, the lowest bit of a field in it, and the field's width.
template <class Word>
void extract_field(Call& call) {
  if (call[0].type().bytes != sizeof(Word)) call.refuse("a field of a wider word");
  const uint32_t start = call[1].as() & 31, width = call[2].as() & 31;
  const auto field = static_cast<uint32_t>(call[0].as<Word>() >> start);
  if (width) call.result().as<Word>() = static_cast<Word>(field << (32 - width)) >> (32 - width);
}

// The first operand above the second.
uint64_t joined(Call& call) { return uint64_t{call[0].as()} << 32 | call[1].as(); }

// After the eight bytes come the signs of the four halves, then zero, then ones.
uint8_t selected_byte(uint64_t bytes, uint8_t selector) {
  if (selector < 8) return bytes >> 8 * selector;
  if (selector < 12) return -(bytes >> (16 * (selector - 8) + 15) & 1);
  return selector == 12 ? 0 : 0xFF;
}

// Between the first operand's parts from `start` on and the second's, whose zeros may be a mask.
template <class Part>
uint32_t differences(Call& call, bool skips_zeros, int start = 0) {
  uint32_t sum = 0;
  for (size_t at = 0; at < 4 / sizeof(Part); ++at)
    if (const int reference = call[1].as<Part>(at); reference || !skips_zeros)
      sum += abs(call[0].as<Part>(start + at) - reference);
  return sum;
}

template <class Sum>
void four_differences(Call& call, bool skips_zeros) {
  for (int at = 0; at < 4; ++at)
    call.result().as<Sum>(at) = call[2].as<Sum>(at) + differences<uint8_t>(call, skips_zeros, at);
}

int64_t signed_24(Value value) { return static_cast<int32_t>(value.as() << 8) >> 8; }
int64_t unsigned_24(Value value) { return value.as() & 0xFFFFFF; }

}  // namespace

LANE_OPERATION(ubfe) { extract_field<uint32_t>(call); }
LANE_OPERATION(sbfe) { extract_field<int32_t>(call); }

LANE_OPERATION(alignbyte) { call.result().as() = joined(call) >> 8 * (call[2].as() & 3); }

LANE_OPERATION(perm) {
  for (int at = 0; at < 4; ++at)
    call.result().as<uint8_t>(at) = selected_byte(joined(call), call[2].as<uint8_t>(at));
}

// The mean of each pair of bytes, which the third operand may round up.
LANE_OPERATION(lerp) {
  for (int at = 0; at < 4; ++at)
    call.result().as<uint8_t>(at) =
        (call[0].as<uint8_t>(at) + call[1].as<uint8_t>(at) + (call[2].as<uint8_t>(at) & 1)) / 2;
}

LANE_OPERATION(sad_u8) { call.result().as() = call[2].as() + differences<uint8_t>(call, false); }
LANE_OPERATION(msad_u8) { call.result().as() = call[2].as() + differences<uint8_t>(call, true); }
LANE_OPERATION(sad_u16) { call.result().as() = call[2].as() + differences<uint16_t>(call, false); }
LANE_OPERATION(sad_hi_u8) {
  call.result().as() = call[2].as() + (differences<uint8_t>(call, false) << 16);
}
LANE_OPERATION(qsad_pk_u16_u8) { four_differences<uint16_t>(call, false); }
LANE_OPERATION(mqsad_pk_u16_u8) { four_differences<uint16_t>(call, true); }
LANE_OPERATION(mqsad_u32_u8) { four_differences<uint32_t>(call, true); }

LANE_OPERATION(mul_i24) { call.result().as<int64_t>() = signed_24(call[0]) * signed_24(call[1]); }
LANE_OPERATION(mul_u24) {
  call.result().as<int64_t>() = unsigned_24(call[0]) * unsigned_24(call[1]);
}

// Any function of three bits, by its truth table. The first operand's is the highest of a row.
LANE_OPERATION(bitop3) {
  for (int row = 0; row < 8; ++row) {
    const auto matching = [&](int at) {
      return row >> (2 - at) & 1 ? call[at].as() : ~call[at].as();
    };
    if (call[3].as() >> row & 1) call.result().as() |= matching(0) & matching(1) & matching(2);
  }
}

LANE_OPERATION(prng_b32) { call.result().as() = call[0].as() << 1 ^ (call[0].as() >> 31) * 197; }

}  // namespace hipclaim
