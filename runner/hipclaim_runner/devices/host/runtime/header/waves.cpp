// Barriers and wave operations. A thread's key is its return addresses, then a source line.
#include "header.hpp"

namespace hipclaim {
namespace {

constexpr int max_key_depth = 12;

struct WaveOperands {
  uint64_t value, result;
  int source;
};

WaveOperands& operands_of(const Thread& lane) {
  return *static_cast<WaveOperands*>(lane.wave.operands);
}

template <class Visit>
void for_each_lane(Group group, Visit visit) {
  for (uint64_t rest = group.active; rest; rest &= rest - 1)
    visit(group.lanes[__builtin_ctzll(rest)]);
}

// A lock that one lane holds may be the whole wave's.
void share_locks(Group group) {
  unsigned char acquired = 0;
  for_each_lane(group, [&](Thread& lane) { acquired |= lane.acquired; });
  if (acquired) for_each_lane(group, [&](Thread& lane) { lane.acquired = acquired; });
}

void shuffle(Group group) {
  share_locks(group);
  for_each_lane(group, [&](Thread& lane) {
    WaveOperands& own = operands_of(lane);
    // An inactive lane reads as zero, as on an AMD GPU.
    own.result = group.active >> own.source & 1 ? operands_of(group.lanes[own.source]).value : 0;
  });
}

void ballot(Group group) {
  share_locks(group);
  uint64_t votes = 0;
  for_each_lane(group, [&](Thread& lane) {
    votes |= uint64_t{operands_of(lane).value != 0} << (&lane - group.lanes);
  });
  for_each_lane(group, [&](Thread& lane) { operands_of(lane).result = votes; });
}

// Visits the current thread's return addresses, innermost first. Optimised code has no reliable
// frames, so there only the line tells places apart.
template <class Visit>
__attribute__((always_inline)) inline void for_each_call(Visit visit) {
  if (!launch.is_checked) return;
  for (void** frame = static_cast<void**>(__builtin_frame_address(0));;) {
    void** caller = static_cast<void**>(frame[0]);
    if (caller <= frame || caller >= hipclaim_thread->root_frame) return;
    visit(reinterpret_cast<uintptr_t>(frame[1]));
    frame = caller;
  }
}

using KeyWords = uint64_t[max_key_depth + 1];

__attribute__((always_inline)) inline Key key_here(KeyWords& words, int line) {
  uint64_t* begin = words + max_key_depth;
  *begin = line;
  for_each_call([&](uintptr_t call) {
    if (begin != words) *--begin = call;
  });
  return {words + max_key_depth + 1, begin};
}

__attribute__((always_inline)) inline void move_to(const Key& here) {
  Key& key = hipclaim_thread->key;
  key.end = key.begin;
  for (const uint64_t* word = here.begin; word != here.end; ++word) *key.end++ = *word;
}

}  // namespace
}  // namespace hipclaim

using namespace hipclaim;

Votes hipclaim_barrier(bool predicate, const char* file, int line) {
  if (block.thread_count == 1) return {predicate, 1};
  uint64_t calls = line;
  for_each_call([&](uintptr_t call) { calls = (calls + call) * 0x9E3779B97F4A7C15; });
  const Site site{file, nullptr, line};
  block.acquired |= hipclaim_thread->acquired;
  hipclaim_thread->acquired = 0;
  return wait_at_barrier({&site, calls, true}, predicate);
}

uint64_t hipclaim_wave(WaveOp op, uint64_t value, int source, uint64_t mask, int line) {
  KeyWords words;
  const Key here = key_here(words, line);
  WaveOperands operands{value, 0, source & (launch.wave_size - 1)};
  WaveWait& wait = hipclaim_thread->wave;
  wait.operation = op == WaveOp::shuffle ? shuffle : op == WaveOp::ballot ? ballot : share_locks;
  wait.operands = &operands;
  wait.mask = mask;
  wait.named = mask | uint64_t{op == WaveOp::shuffle} << operands.source;
  wait.looped = !follows_loops && here.compare(hipclaim_thread->key) <= 0;
  wait.is_access = op == WaveOp::volatile_access;
  move_to(here);
  suspend(State::at_wave_op);
  return operands.result;
}

uint64_t hipclaim_vote(bool predicate, uint64_t mask, int line) {
  return hipclaim_wave(WaveOp::ballot, predicate, 0, mask, line);
}

// A vote cannot tell which lanes it lacks, so no lane may get a pass ahead of the others. In code
// that votes, the compiler calls this in every basic block, and lanes meet where they jump back.
HIPCLAIM_API void __sanitizer_cov_trace_pc() {
  if (!follows_loops) return;
  KeyWords words;
  const Key here = key_here(words, 0);
  if (here.compare(hipclaim_thread->key) <= 0) {
    hipclaim_thread->wave = {};
    suspend(State::at_wave_op);
  }
  move_to(here);
}

int hipclaim_lane() { return block.thread & (launch.wave_size - 1); }

uint64_t hipclaim_clock() { return read_clock(); }
