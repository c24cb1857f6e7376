// Moves, and operations on the bits of a word.
#include "operation.hpp"

namespace hipclaim {
namespace {

// A value, the lowest bit of a field in it, and the field's width.
template <class Word>
void extract_field(Call& call) {
  const uint32_t start = call[1].as() & 31, width = call[2].as() & 31;
  const auto field = static_cast<uint32_t>(call[0].as<Word>() >> start);
  if (width) call.result().as<Word>() = static_cast<Word>(field << (32 - width)) >> (32 - width);
}

}  // namespace

LANE_OPERATION(v_mov_b32) { call.result().as() = call[0].as(); }

LANE_OPERATION(ubfe) { extract_field<uint32_t>(call); }
LANE_OPERATION(sbfe) { extract_field<int32_t>(call); }

}  // namespace hipclaim
