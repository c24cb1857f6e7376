// Runs the lanes of a wave, each until it waits, and picks those that go on together.
#include "block.hpp"

namespace hipclaim {
namespace {

constexpr int wave_ops_per_turn = 1024;

struct Lanes {
  Thread* lanes;

  const Thread& first(uint64_t set) const { return lanes[__builtin_ctzll(set)]; }

  // The lanes that execute an operation together with this one.
  uint64_t group_of(const Thread& leader, uint64_t among) const {
    uint64_t group = 0;
    for (; among; among &= among - 1) {
      const Thread& lane = first(among);
      const bool joins = leader.wave.mask == active_lanes ? lane.key.compare(leader.key) == 0
                                                          : lane.wave.mask == leader.wave.mask;
      if (joins && lane.wave.operation == leader.wave.operation) group |= among & -among;
    }
    return group;
  }

  uint64_t earliest_group(uint64_t among) const {
    const Thread* earliest = &first(among);
    for (uint64_t rest = among; rest; rest &= rest - 1)
      if (first(rest).key.compare(earliest->key) < 0) earliest = &first(rest);
    return group_of(*earliest, among);
  }

  bool needs(uint64_t group, uint64_t elsewhere) const {
    for (; group; group &= group - 1)
      if (first(group).wave.named & elsewhere) return true;
    return false;
  }

  // Lanes that have diverged run until they meet again, so the earliest in the program go first.
  // But where keys do not count passes, those at the top of a loop may be a whole pass ahead.
  uint64_t next_group(uint64_t waiting) const {
    uint64_t group = group_of(first(waiting), waiting);
    if (group == waiting) return group;
    group = earliest_group(waiting);
    const WaveWait& leader = first(group).wave;
    const bool incomplete = needs(group, waiting & ~group);
    const bool must_wait = incomplete && leader.mask != active_lanes;
    if (!must_wait && (!leader.looped || leader.is_access)) return group;
    for (uint64_t rest = waiting & ~group; rest;) {
      const uint64_t other = earliest_group(rest);
      if (first(other).wave.is_access) return other;
      if (incomplete && !needs(other, waiting & ~other)) return other;
      rest &= ~other;
    }
    return group;
  }

  void execute(uint64_t group) const {
    enter(&first(group) - threads);
    if (const auto operation = first(group).wave.operation) operation({lanes, group});
    for (; group; group &= group - 1) lanes[__builtin_ctzll(group)].state = State::ready;
    block.waves[block.wave].last_operation = ++now;
  }
};

}  // namespace

bool run_wave(int number) {
  const int base = number * launch.wave_size, left = block.thread_count - base;
  const int size = left < launch.wave_size ? left : launch.wave_size;
  const Lanes wave{threads + base};
  // Results must show the races that replicas excuse, so each wave gets well ahead of the next.
  const int steps = wave_ops_per_turn << (launch.has_replicas ? 8 : 0);
  for (int step = 0; step < steps; ++step) {
    uint64_t waiting = 0;
    bool yielded = false;
    for (int turn = 0; turn < size; ++turn) {
      // Of replicas that store at once, the same one must win in every run, as on a GPU.
      const int lane = launch.has_replicas ? turn : in_order(turn, size), id = base + lane;
      const State& state = threads[id].state;
      if (state == State::fresh) start_thread(id);
      if (state == State::fresh || state == State::ready) {
        enter(id);
        scheduler.switch_to(threads[id].fiber);
      }
      yielded |= state == State::ready;
      waiting |= uint64_t{state == State::at_wave_op} << lane;
    }
    if (yielded) return false;
    if (!waiting) return true;
    wave.execute(wave.next_group(waiting));
  }
  return false;
}

}  // namespace hipclaim
