// Votes, and moving values between lanes. An inactive lane reads as zero.
#include "operation.hpp"

namespace hipclaim {
namespace {

// Gives each lane an operand of the lane that `source_of` names for it.
template <class SourceOf>
void gather(Wave wave, int operand, SourceOf source_of) {
  for (const int lane : wave)
    if (const int source = source_of(wave[lane], lane); wave.is_active(source))
      wave[lane].result().set(wave[source][operand]);
}

}  // namespace

WAVE_OPERATION(ballot) {
  uint64_t votes = 0;
  for (const int lane : wave) votes |= uint64_t{wave[lane][0].is_true()} << lane;
  for (const int lane : wave) wave[lane].result().as<uint64_t>() = votes;
}

WAVE_OPERATION(readfirstlane) {
  gather(wave, 0, [&](Call&, int) { return *wave.begin(); });
}

// The number of the lane is a scalar, and so the first lane's.
WAVE_OPERATION(readlane) {
  gather(wave, 0, [&](Call&, int) { return wave.first()[1].as() % wave.size(); });
}

WAVE_OPERATION(ds_bpermute) {
  gather(wave, 1, [&](Call& call, int) { return call[0].as() / 4 % wave.size(); });
}

// Of several lanes that send to one, the highest wins.
WAVE_OPERATION(ds_permute) {
  for (const int lane : wave)
    if (const int to = wave[lane][0].as() / 4 % wave.size(); wave.is_active(to))
      wave[to].result().set(wave[lane][1]);
}

WAVE_OPERATION(ds_swizzle) {
  const uint32_t pattern = wave.first()[1].as() & 0xFFFF;
  if (pattern >= 0xC000) wave.first().refuse("ds_swizzle's rotations and FFT mode");
  gather(wave, 0, [&](Call&, int lane) {
    if (pattern & 0x8000) return (lane & ~3) | (pattern >> 2 * (lane & 3) & 3);
    const uint32_t kept = pattern, set = pattern >> 5, flipped = pattern >> 10;
    return (lane & 32) | ((((lane & kept) | set) ^ flipped) & 31);
  });
}

// Old value, value, two words of selectors, fetch inactive, bound control. Each lane reads from the
// other row of 16 in its pair.
WAVE_OPERATION(permlanex16) {
  for (const int lane : wave) {
    Call& call = wave[lane];
    const int source = ((lane & ~15) ^ 16) | (call[2 + lane / 8 % 2].as() >> lane % 8 * 4 & 15);
    if (wave.is_active(source))
      call.result().set(wave[source][1]);
    else if (call[4].is_true())
      call.refuse("permlanex16 that fetches from an inactive lane");
    else if (!call[5].is_true())
      call.result().set(call[0]);
  }
}

}  // namespace hipclaim
