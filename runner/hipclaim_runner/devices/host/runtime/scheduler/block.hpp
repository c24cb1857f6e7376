// The block that is running, its threads, and the ways in which they wait.
#pragma once

#include "fiber.hpp"
#include "launch.hpp"

namespace hipclaim {

// How far a thread has come in the program: words that compare in order, outermost call first.
// Of the lanes that wait in a wave, those with the least key go on together.
struct Key {
  uint64_t* end;
  uint64_t* begin;

  // Negative if this comes earlier.
  int compare(const Key& other) const {
    const uint64_t *mine = begin, *theirs = other.begin;
    for (; mine != end && theirs != other.end; ++mine, ++theirs)
      if (*mine != *theirs) return *mine < *theirs ? -1 : 1;
    return (mine != end) - (theirs != other.end);
  }
};

// In a rewritten kernel's key, a word is a site or else an odd number that counts a loop's passes.
inline const Site* site_in(uint64_t word) {
  return word & 1 ? nullptr : reinterpret_cast<const Site*>(word);
}

struct Thread;

// Lanes that execute an operation together. Sets of lanes are bit masks.
struct Group {
  Thread* lanes;
  uint64_t active;
};

struct WaveWait {
  void (*operation)(Group);  // Null if the lanes only meet.
  void* operands;
  // The rest is for keys that do not count the passes of loops.
  uint64_t mask;   // Lanes that give the same mask meet, wherever they are.
  uint64_t named;  // The lanes without which the operation is incomplete.
  bool looped;     // It has jumped back since its last wave operation.
  bool is_access;  // It is only taking an access in step.
};

struct BarrierWait {
  const Site* site;
  uint64_t identity;  // Of the barrier, and of the calls that led to it.
  bool is_for_all;    // Otherwise it is the bare instruction, and waves may wait at different ones.
};

// The last of each that a thread has done since its last barrier.
struct Trail {
  const Site* write;
  const Site *loop, *repeated_loop;  // It has begun a pass of the one, and ended one of the other.
};

// An array on a thread's stack, to which pointers may lead.
struct Local {
  const Local* previous;
  uintptr_t begin;
  size_t size;
};

enum class State : char { fresh, ready, at_wave_op, at_barrier, returned };

struct Thread {
  Key key;  // First, since rewritten kernels move its end.
  Fiber fiber;
  Index index;
  State state;
  unsigned char acquired;  // See header/header.hpp.
  bool has_signalled;      // A split barrier, and has not yet waited at it.
  uint16_t stack;
  unsigned polls;
  WaveWait wave;
  BarrierWait barrier;
  Trail trail;
  const Local* locals;
  void* root_frame;
};

// Times are ticks of `now`, which advances at everything that may order two accesses.
extern uint64_t now, launch_began;

struct WaveTimes {
  uint64_t last_operation;
  uint64_t last_signal;  // A fence, or an atomic or volatile write.
  // The latest write by another wave that its atomics have come upon, and the latest of those
  // whose value it has used; each in any memory, and in global memory.
  uint64_t met, met_in_grid, horizon, grid_horizon;
  bool saturates;  // No time, but a mode that s_setreg sets.
};

// Why a block stops before its end.
enum class Pause : char { none, waits_for_others, reads_unwritten };

// All that a snapshot must hold, beside the threads and shared memory.
struct Block {
  uint64_t number;
  int thread_count;
  bool is_plain_loop;
  Pause pause;
  // A thread that returns leaves its stack, still in the cache, to the next that starts.
  int stacks_taken, stacks_left;
  uint16_t left_stacks[max_block_threads];
  int yes_votes;
  Votes last_votes;
  uint64_t clock;
  unsigned accesses;

  int thread, wave;  // Those that are running.
  uint64_t stretch;  // Differs for each uninterrupted stretch of a thread's run.

  uint64_t began, last_barrier;
  uint64_t run_began;   // When it last took over from another block.
  uint64_t last_order;  // The latest of that, a barrier, and any wave's signal.
  bool has_fenced;
  unsigned char acquired;
  WaveTimes waves[max_block_threads / 32];
};

extern Block block;
extern Thread threads[max_block_threads];
extern Fiber scheduler;

}  // namespace hipclaim

// The one that is running.
HIPCLAIM_API hipclaim::Thread* hipclaim_thread;

namespace hipclaim {

inline int wave_of(int thread) { return thread >> __builtin_ctz(launch.wave_size); }
inline int wave_count() { return wave_of(block.thread_count - 1) + 1; }
inline int in_order(int turn, int count) { return launch.reverse ? count - 1 - turn : turn; }

inline Index index_in(Index size, uint64_t number) {
  return {unsigned(number % size.x), unsigned(number / size.x % size.y),
          unsigned(number / size.x / size.y)};
}

inline void enter(int id) {
  hipclaim_thread = &threads[id];
  hipclaim_thread_index = threads[id].index;
  block.thread = id;
  block.wave = wave_of(id);
  block.stretch += 0x9E3779B97F4A7C15;
}

// A check that must see what a write stores leaves this, to be called before anything else runs.
extern void (*after_write)();

inline void finish_write() {
  if (after_write) after_write();
}

__attribute__((always_inline)) inline void suspend(State state) {
  finish_write();
  hipclaim_thread->state = state;
  hipclaim_thread->fiber.switch_to(scheduler);
}

// A thread that spins on memory must let the one that it waits for run.
inline void let_others_run() {
  constexpr unsigned polls_per_turn = 64;
  if (++hipclaim_thread->polls % polls_per_turn == 0) suspend(State::ready);
}

// The innermost place in the user's own code on a thread's way to `site`; or null.
const Site* source_of(const Thread& thread, const Site* site);

// grid.cpp
void run_grid();

// block.cpp
void begin_block(uint64_t number);
Pause continue_block();
void start_thread(int id);
Votes wait_at_barrier(const BarrierWait& barrier, bool predicate);
uint64_t read_clock();

// wave.cpp: true once every lane has returned or reached a barrier.
bool run_wave(int number);

}  // namespace hipclaim
