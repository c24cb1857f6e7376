// Moving values between the lanes of a wave.
#include "operation.hpp"
#include "target.hpp"

namespace hipclaim {
namespace {

// Gives each lane an operand of the lane that `source_of` names for it; or zero, if that is
// inactive.
template <class SourceOf>
void gather(Wave wave, int operand, SourceOf source_of) {
  for (const int lane : wave)
    if (const int source = source_of(wave[lane], lane); wave.is_active(source))
      wave[lane].result().set(wave[source][operand]);
}

// For an instruction that also reads inactive lanes. Here those have no registers to read; but a
// lane past the end of the block never had a value.
void fetch(Wave wave, int lane, int source, int operand) {
  if (wave.is_active(source))
    wave[lane].result().set(wave[source][operand]);
  else if (wave.has_thread(source))
    wave[lane].refuse("reading the register of an inactive lane");
}

// Before RDNA 4, a wave of 64 permutes each half by itself.
int permuted_lane(Wave wave, int lane) {
  const int width = runs_as(rdna2 | rdna3) ? 32 : wave.size();
  return (lane & -width) | (wave[lane][0].as() / 4 & (width - 1));
}

// Within 32 lanes.
int swizzled_lane(uint32_t pattern, int lane) {
  const uint32_t kept = pattern & 31, middle = pattern >> 5 & 31;
  if (pattern >= 0xE000)  // For an FFT.
    return __builtin_bitreverse32(lane) >> 27 >> __builtin_popcount(kept) | (lane & kept);
  if (pattern >= 0xC000)  // A rotation, either way.
    return (lane & kept) | ((pattern & 0x400 ? lane - middle : lane + middle) & ~kept);
  if (pattern >= 0x8000) return (lane & ~3) | (pattern >> 2 * (lane & 3) & 3);
  return ((lane & kept) | middle) ^ pattern >> 10;
}

// The operands are the old value, the value, the selectors (two scalars of four bits a lane, or
// else each lane's own), whether to fetch inactive lanes, and the bound control.
void permute_in_rows(Wave wave, int other_row, bool has_own_selector) {
  const int flags = has_own_selector ? 3 : 4;
  for (const int lane : wave) {
    Call& call = wave[lane];
    const uint32_t selector =
        has_own_selector ? call[2].as() : wave.first()[2 + lane / 8 % 2].as() >> lane % 8 * 4;
    const int source = ((lane & ~15) ^ other_row) | (selector & 15);
    if (wave.is_active(source) || call[flags].is_true())
      fetch(wave, lane, source, 1);
    else if (!call[flags + 1].is_true())
      call.result().set(call[0]);
  }
}

// The upper lanes of the first operand change places with the lower lanes of the second.
void swap_across(Wave wave, int distance) {
  for (const int lane : wave) {
    Call& call = wave[lane];
    if (!wave.is_active(lane ^ distance)) call.refuse("a swap with an inactive lane");
    const int taken = lane & distance ? 0 : 1, kept = 1 - taken;
    call.result().as(kept) = call[kept].as();
    call.result().as(taken) = wave[lane ^ distance][kept].as();
  }
}

}  // namespace

WAVE_OPERATION(readfirstlane) {
  gather(wave, 0, [&](Call&, int) { return *wave.begin(); });
}

// The number of the lane is a scalar, and so the first lane's.
WAVE_OPERATION(readlane) {
  for (const int lane : wave) fetch(wave, lane, wave.first()[1].as() % wave.size(), 0);
}

// A value, the lane that gets it, and what the others keep. The first two are scalars.
WAVE_OPERATION(writelane) {
  const int chosen = wave.first()[1].as() % wave.size();
  for (const int lane : wave)
    wave[lane].result().set(lane == chosen ? wave.first()[0] : wave[lane][2]);
}

WAVE_OPERATION(ds_bpermute) {
  gather(wave, 1, [&](Call&, int lane) { return permuted_lane(wave, lane); });
}

WAVE_OPERATION(ds_bpermute_fi_b32) {
  for (const int lane : wave) fetch(wave, lane, permuted_lane(wave, lane), 1);
}

// Of several lanes that send to one, the highest wins.
WAVE_OPERATION(ds_permute) {
  for (const int lane : wave)
    if (const int to = permuted_lane(wave, lane); wave.is_active(to))
      wave[to].result().set(wave[lane][1]);
}

WAVE_OPERATION(ds_swizzle) {
  const uint32_t pattern = wave.first()[1].as<uint16_t>();
  gather(wave, 0,
         [&](Call&, int lane) { return (lane & 32) | (swizzled_lane(pattern, lane) & 31); });
}

WAVE_OPERATION(mov_dpp8) {
  gather(wave, 0,
         [](Call& call, int lane) { return (lane & ~7) | (call[1].as() >> lane % 8 * 3 & 7); });
}

WAVE_OPERATION(permlane16) { permute_in_rows(wave, 0, false); }
WAVE_OPERATION(permlanex16) { permute_in_rows(wave, 16, false); }
WAVE_OPERATION(permlane16_var) { permute_in_rows(wave, 0, true); }
WAVE_OPERATION(permlanex16_var) { permute_in_rows(wave, 16, true); }

// A wave of 32 has no other half, and keeps its values.
WAVE_OPERATION(permlane64) {
  for (const int lane : wave) fetch(wave, lane, lane ^ (wave.size() - 32), 0);
}

WAVE_OPERATION(permlane16_swap) { swap_across(wave, 16); }
WAVE_OPERATION(permlane32_swap) { swap_across(wave, 32); }

}  // namespace hipclaim
