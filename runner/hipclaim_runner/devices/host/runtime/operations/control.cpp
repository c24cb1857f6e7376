// Barriers, traps, clocks, and what a thread may ask about itself.
#include <initializer_list>

#include "operation.hpp"

namespace hipclaim {

// Waves may wait at different bare instructions, as those that take turns at loading do. HIP's own
// functions promise more.
BARRIER_OPERATION(s_barrier) {
  uint64_t identity = 0;
  const Key& key = hipclaim_thread->key;
  for (const uint64_t* word = key.begin; word != key.end; ++word)
    if (site_in(*word)) identity = (identity + *word) * 0x9E3779B97F4A7C15;
  wait_at_barrier({call.site(), identity, call.site()->function != nullptr}, false);
}

LANE_OPERATION(trap) {
  const char* function = call.site()->function ? call.site()->function : "";
  if (const char* suffix = strrchr(function, '_'); suffix && !strcmp(suffix, "_sync"))
    fail(Status::trap, {call.site()},
         "the mask of %s is not the set of lanes that call it, so an AMD GPU traps", function);
  if (!strcmp(function, "__assert_fail")) fail(Status::trap, {call.site()}, "an assertion failed");
  fail(Status::trap, {call.site()}, "trap: the kernel aborted");
}

// Lanes are always in step and every access ends at once, so these have nothing left to do.
LANE_OPERATION(wave_barrier) {}
LANE_OPERATION(s_waitcnt) {
  for (const char* counter : {"vmcnt", "lgkmcnt", "expcnt", "&"}) call.modifier(counter);
}

// These only affect speed.
LANE_OPERATION(s_nop) {}
LANE_OPERATION(s_setprio) {}
LANE_OPERATION(sched_barrier) {}
LANE_OPERATION(sched_group_barrier) {}
LANE_OPERATION(iglp_opt) {}

LANE_OPERATION(s_sleep) { let_others_run(); }

LANE_OPERATION(s_memtime) { call.result().as<uint64_t>() = read_clock(); }
LANE_OPERATION(s_memrealtime) { call.result().as<uint64_t>() = read_clock(); }
LANE_OPERATION(readcyclecounter) { call.result().as<uint64_t>() = read_clock(); }
LANE_OPERATION(readsteadycounter) { call.result().as<uint64_t>() = read_clock(); }

LANE_OPERATION(wavefrontsize) { call.result().as() = launch.wave_size; }

// The bits of a mask that stand for lanes below this one, counted on from a number.
LANE_OPERATION(mbcnt_lo) {
  const uint64_t below = (uint64_t{1} << own_lane()) - 1;
  call.result().as() = call[1].as() + __builtin_popcountll(call[0].as() & below);
}

LANE_OPERATION(mbcnt_hi) {
  const uint64_t below = (uint64_t{1} << own_lane()) - 1;
  call.result().as() = call[1].as() + __builtin_popcountll(call[0].as() & below >> 32);
}

LANE_OPERATION(is_private) { call.result().as<bool>() = in_stacks(call[0].as<uintptr_t>()); }

LANE_OPERATION(is_shared) {
  const auto address = call[0].as<uintptr_t>();
  const Region near = launch.locate(address);
  call.result().as<bool>() = near.is_shared() && address - near.begin < near.size + near.slack;
}

}  // namespace hipclaim
