// Traps, clocks, and what a thread may ask about itself.
#include "checks/regions.hpp"
#include "operation.hpp"
#include "target.hpp"

namespace hipclaim {
namespace {

// A clock is a scalar, and so the same for the lanes that read it together.
void read_one_clock(Wave wave) {
  const uint64_t time = read_clock();
  for (const int lane : wave) wave[lane].result().as<uint64_t>() = time;
}

void check_whole_wave_ends(Group group) {
  const Wave wave(group);
  for (int lane = 0; wave.has_thread(lane); ++lane)
    if (!wave.is_active(lane) && group.lanes[lane].state != State::returned)
      wave.first().refuse("ending a wave from a branch that only some of its lanes take");
}

// Every block runs on the first compute unit, whose four SIMDs take its waves in turn.
uint32_t hardware_register(Call& call, int number) {
  constexpr int cdna_id = 4, chiplet_id = 20, rdna_id = 23, cycles = 29;
  const int slot = block.wave / 4, simd = block.wave % 4;
  if (number == cdna_id) return slot | simd << 4;
  if (number == chiplet_id && runs_as(cdna3 | cdna4)) return 0;
  if (number == rdna_id && runs_as(rdna)) return slot | simd << 8;
  if (number == cycles && runs_as(rdna)) return read_clock();
  call.refuse("this hardware register");
}

}  // namespace

LANE_OPERATION(trap) {
  const char* function = call.site()->function ? call.site()->function : "";
  if (const char* suffix = strrchr(function, '_'); suffix && !strcmp(suffix, "_sync"))
    fail(Status::trap, {call.site()},
         "the mask of %s is not the set of lanes that call it, so an AMD GPU traps", function);
  if (!strcmp(function, "__assert_fail")) fail(Status::trap, {call.site()}, "an assertion failed");
  fail(Status::trap, {call.site()}, "trap: the kernel aborted");
}

BARRIER_OPERATION(endpgm) {
  hipclaim_in_wave(check_whole_wave_ends, &call);
  suspend(State::returned);
}

LANE_OPERATION(s_sleep) { let_others_run(); }
LANE_OPERATION(s_sleep_var) { let_others_run(); }

WAVE_OPERATION(s_memtime) { read_one_clock(wave); }
WAVE_OPERATION(s_memrealtime) { read_one_clock(wave); }
WAVE_OPERATION(readcyclecounter) { read_one_clock(wave); }
WAVE_OPERATION(readsteadycounter) { read_one_clock(wave); }

WAVE_OPERATION(s_sendmsg_rtn) {
  constexpr uint32_t get_realtime = 131;
  if (wave.first()[0].as() != get_realtime) wave.first().refuse("this message");
  read_one_clock(wave);
}

// From its lowest bits up, the operand has the register, a field's place, and its width less one.
WAVE_OPERATION(s_getreg) {
  const uint32_t field = wave.first()[0].as<uint16_t>();
  const uint32_t bits = hardware_register(wave.first(), field & 63) >> (field >> 6 & 31);
  for (const int lane : wave) wave[lane].result().as() = bits & ~0u >> (31 - (field >> 11));
}

// Only the bit of the mode, FP16_OVFL, by which conversions to 8-bit floats saturate.
WAVE_OPERATION(s_setreg) {
  constexpr uint16_t saturation = 1 | 23 << 6;
  if (wave.first()[0].as<uint16_t>() != saturation) wave.first().refuse("this hardware register");
  block.waves[block.wave].saturates = wave.first()[1].is_true();
}

LANE_OPERATION(wave_id) { call.result().as() = block.wave; }

LANE_OPERATION(is_private) { call.result().as<bool>() = in_stacks(call[0].as<uintptr_t>()); }

LANE_OPERATION(is_shared) {
  const auto address = call[0].as<uintptr_t>();
  if (const View& view = view_slot(address); view.holds(address, 1)) {
    call.result().as<bool>() = view.is_shared();
    return;
  }
  const Region near = launch.locate(address);
  call.result().as<bool>() = near.is_shared() && address - near.begin < near.size + near.slack;
}

}  // namespace hipclaim
