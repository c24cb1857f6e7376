// Whether an earlier access is sure to come before what the running thread does now.
//
// Barriers and a wave's own operations order accesses exactly. Atomics and fences are followed by
// time alone: a wave that has used the value of another's atomic write has seen all that anyone
// had signalled by then. That can hide a race beside unrelated signals, and never invents one.
#pragma once

#include "scheduler/block.hpp"
#include "shadow.hpp"

namespace hipclaim {

inline bool is_own_wave(const Touch& earlier, bool shared) {
  return earlier.time >= (shared ? block.began : block.run_began) &&
         wave_of(earlier.thread) == block.wave;
}

// The common reasons, which are quick to see.
__attribute__((always_inline)) inline bool is_settled(const Touch& earlier, bool shared) {
  const uint64_t time = earlier.time;
  if (!shared && time < block.run_began) return time < launch_began;
  if (time < block.last_barrier) return true;
  return wave_of(earlier.thread) == block.wave &&
         (earlier.thread == block.thread || time < block.waves[block.wave].last_operation);
}

// All reasons.
bool is_ordered(const Touch& earlier, bool shared);

// The block that made the access.
uint64_t block_of(const Touch& earlier, bool shared);

void begin_ordering();
void note_run();
void note_barrier();
void note_fence(bool for_grid);
// Whether any thread of the launch has made a fence that reaches beyond its block.
bool has_published();
// An atomic has come upon this write.
void note_atomic(const Touch& found, Access access, bool shared);

}  // namespace hipclaim
