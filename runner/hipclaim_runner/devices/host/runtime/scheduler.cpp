// Runs a grid: block after block, and within a block one thread at a time.
//
// A block starts as a plain loop over its threads. Only when one has to wait do the rest become
// fibers, so nothing needs to know beforehand whether a kernel has barriers.
#include <string.h>

#include "runtime.hpp"

hipclaim::Index hipclaim_thread_index, hipclaim_block_index, hipclaim_block_size,
    hipclaim_grid_size;

namespace hipclaim {

Launch launch;
Ordering ordering;

namespace {

// A thread that spins on an atomic or a volatile must let the one that it waits for run.
constexpr unsigned atomics_per_turn = 64;
constexpr int wave_ops_per_turn = 1024;

enum class State : char { fresh, ready, at_wave_op, at_barrier, returned };

// Where in the program a thread waits: its return addresses, innermost first, and a source line.
struct Position {
  static constexpr int max_depth = 12;
  int depth;
  int line;
  uintptr_t returns[max_depth];

  // Negative if this comes earlier in the program.
  int compare(const Position& other) const {
    for (int mine = depth - 1, theirs = other.depth - 1; mine >= 0 && theirs >= 0; --mine, --theirs)
      if (returns[mine] != other.returns[theirs])
        return returns[mine] < other.returns[theirs] ? -1 : 1;
    return line - other.line;
  }
};

struct Thread {
  Fiber fiber;
  Index index;
  State state;
  Scopes acquired;
  bool looped;  // It has jumped back since its last wave operation.
  unsigned atomics;
  void* root_frame;
  const char* barrier_file;
  int barrier_line;
  uint64_t barrier_calls;  // A hash of the return addresses that led to the barrier.
  WaveOp op;
  int source;
  uint64_t mask, value, result;
  Position position;
};

Thread threads[max_block_threads];
int thread_count;
Thread* current;
Fiber scheduler;
bool plain_loop;
int yes_votes;
Votes last_votes;

int in_order(int turn, int count) { return launch.reverse ? count - 1 - turn : turn; }

void enter(int id) {
  current = &threads[id];
  hipclaim_thread_index = current->index;
  ordering.thread = id;
  ordering.wave = id >> __builtin_ctz(launch.wave_size);
  ordering.thread_acquired = &current->acquired;
  ordering.stretch += 0x9E3779B97F4A7C15;
}

__attribute__((always_inline)) inline void suspend(State state) {
  if (has_suspect) judge_suspect();
  current->state = state;
  current->fiber.switch_to(scheduler);
}

void let_others_run() {
  if (thread_count > 1 && ++current->atomics % atomics_per_turn == 0) suspend(State::ready);
}

void run_threads() {
  for (;;) {
    current->acquired = 0;
    current->atomics = 0;
    current->position.depth = current->position.line = 0;
    current->root_frame = __builtin_frame_address(0);
    launch.entry(launch.arguments);
    const int next = ordering.thread + (launch.reverse ? -1 : 1);
    if (!plain_loop || next < 0 || next == thread_count) break;
    if (has_suspect) judge_suspect();
    enter(next);
  }
  suspend(State::returned);
}

void start(int id, int stack) {
  if (!threads[id].fiber.reset(stack, run_threads))
    fail(Status::out_of_memory, 0, "there is no memory left for a thread's stack");
}

__attribute__((always_inline)) inline void resume(int id) {
  enter(id);
  scheduler.switch_to(current->fiber);
}

// One wave of the current block. Sets of lanes are bit masks.
struct Wave {
  int number;
  Thread* lanes;
  int size;

  template <class Predicate>
  uint64_t where(Predicate holds) const {
    uint64_t found = 0;
    for (int lane = 0; lane < size; ++lane) found |= uint64_t{holds(lanes[lane])} << lane;
    return found;
  }

  const Thread& first(uint64_t set) const { return lanes[__builtin_ctzll(set)]; }

  // The lanes that execute an operation together with this one. Forms with a mask meet wherever
  // in the program they are.
  uint64_t group_of(const Thread& leader) const {
    return where([&](const Thread& lane) {
      if (lane.state != State::at_wave_op || lane.op != leader.op) return false;
      if (leader.mask != active_lanes) return lane.mask == leader.mask;
      return lane.position.compare(leader.position) == 0;
    });
  }

  uint64_t earliest_group(uint64_t among) const {
    const Thread* earliest = &first(among);
    for (; among; among &= among - 1)
      if (first(among).position.compare(earliest->position) < 0) earliest = &first(among);
    return group_of(*earliest);
  }

  // Whether the group names, in its mask or as a shuffle's source, a lane that waits elsewhere.
  bool needs(uint64_t group, uint64_t elsewhere) const {
    uint64_t named = first(group).mask;
    if (first(group).op == WaveOp::shuffle)
      for (; group; group &= group - 1) named |= uint64_t{1} << first(group).source;
    return named & elsewhere;
  }

  // Lanes that have diverged run until they meet again, so the earliest in the program go first.
  // But those at the top of a loop may be a whole pass ahead of others further down in it.
  uint64_t next_group(uint64_t waiting) const {
    uint64_t group = group_of(first(waiting));
    if (group == waiting) return group;
    group = earliest_group(waiting);
    const Thread& leader = first(group);
    const bool incomplete = needs(group, waiting & ~group);
    const bool must_wait = incomplete && leader.mask != active_lanes;
    if (!must_wait && (!leader.looped || leader.op == WaveOp::volatile_access)) return group;
    for (uint64_t rest = waiting & ~group; rest;) {
      const uint64_t other = earliest_group(rest);
      if (first(other).op == WaveOp::volatile_access) return other;
      if (incomplete && !needs(other, waiting & ~other)) return other;
      rest &= ~other;
    }
    return group;
  }

  void execute(uint64_t group) {
    uint64_t ballot = 0;
    Scopes acquired = 0;
    for (uint64_t rest = group; rest; rest &= rest - 1) {
      if (first(rest).value) ballot |= rest & -rest;
      acquired |= first(rest).acquired;
    }
    for (uint64_t rest = group; rest; rest &= rest - 1) {
      Thread& lane = lanes[__builtin_ctzll(rest)];
      // An inactive lane reads as zero, as on an AMD GPU.
      if (lane.op == WaveOp::shuffle)
        lane.result = group >> lane.source & 1 ? lanes[lane.source].value : 0;
      else
        lane.result = ballot;
      lane.acquired = acquired;
      lane.state = State::ready;
    }
    ordering.last_wave_op[number] = ++ordering.now;
  }

  // True once every lane has returned or reached a barrier.
  bool run() {
    for (int step = 0; step < wave_ops_per_turn; ++step) {
      uint64_t waiting = 0;
      bool paused = false;
      for (int turn = 0; turn < size; ++turn) {
        const int lane = in_order(turn, size), id = lanes + lane - threads;
        const State& state = lanes[lane].state;
        if (state == State::fresh) start(id, in_order(id, thread_count));
        if (state == State::fresh || state == State::ready) resume(id);
        paused |= state == State::ready;
        waiting |= uint64_t{state == State::at_wave_op} << lane;
      }
      if (paused) return false;
      if (!waiting) return true;
      execute(next_group(waiting));
    }
    return false;
  }
};

void run_to_barrier() {
  const int wave_count = (thread_count + launch.wave_size - 1) / launch.wave_size;
  for (bool arrived = false; !arrived;) {
    arrived = true;
    for (int turn = 0; turn < wave_count; ++turn) {
      const int number = in_order(turn, wave_count), first = number * launch.wave_size;
      const int left = thread_count - first;
      Wave wave{number, threads + first, left < launch.wave_size ? left : launch.wave_size};
      arrived &= wave.run();
    }
  }
}

void check_same_barrier(const Thread& first, const Thread& other) {
  const bool same_line =
      first.barrier_line == other.barrier_line &&
      (first.barrier_file == other.barrier_file || !strcmp(first.barrier_file, other.barrier_file));
  if (same_line && first.barrier_calls == other.barrier_calls) return;
  enter(&other - threads);
  fail(Status::divergent_barrier, 0,
       "part of a block never reaches a barrier, so on a GPU its threads race or hang: "
       "thread (%u, %u, %u) waits at %s:%d, "
       "while another waits at %s:%d%s",
       first.index.x, first.index.y, first.index.z, first.barrier_file, first.barrier_line,
       other.barrier_file, other.barrier_line,
       same_line ? " (in another call of that function, or at another barrier on that line)" : "");
}

// False if every thread has returned.
bool release_barrier() {
  const Thread* first = nullptr;
  last_votes = {yes_votes, 0};
  yes_votes = 0;
  for (Thread* thread = threads; thread < threads + thread_count; ++thread) {
    ordering.block_acquired |= thread->acquired;
    thread->acquired = 0;
    if (thread->state != State::at_barrier) continue;
    if (!first) first = thread;
    check_same_barrier(*first, *thread);
    thread->state = State::ready;
    ++last_votes.voters;
  }
  ordering.last_barrier = ++ordering.now;
  return first;
}

void run_block() {
  ordering.block_began = ++ordering.now;
  ordering.block_acquired = 0;
  end_wait();
  yes_votes = 0;
  plain_loop = true;
  start(in_order(0, thread_count), 0);
  resume(in_order(0, thread_count));
  if (current->state == State::returned) return;

  // The loop's stack now belongs to the thread that waits on it.
  plain_loop = false;
  const int waiting_turn = in_order(ordering.thread, thread_count);
  for (int turn = 0; turn < thread_count; ++turn)
    if (turn != waiting_turn)
      threads[in_order(turn, thread_count)].state =
          turn < waiting_turn ? State::returned : State::fresh;
  do run_to_barrier();
  while (release_barrier());
}

// Visits the current thread's return addresses, innermost first. Optimised code has no reliable
// frames, so there only the line tells positions apart.
template <class Visit>
__attribute__((always_inline)) inline void for_each_call(Visit visit) {
  if (!launch.checked) return;
  for (void** frame = static_cast<void**>(__builtin_frame_address(0));;) {
    void** caller = static_cast<void**>(frame[0]);
    if (caller <= frame || caller >= current->root_frame) return;
    visit(reinterpret_cast<uintptr_t>(frame[1]));
    frame = caller;
  }
}

__attribute__((always_inline)) inline void note_position(int line) {
  // Written in place: to copy what has just been written stalls the processor.
  const Position before = current->position;
  Position& here = current->position;
  here.depth = 0;
  here.line = line;
  for_each_call([&](uintptr_t call) {
    if (here.depth < Position::max_depth) here.returns[here.depth++] = call;
  });
  current->looped = here.compare(before) <= 0;
}

}  // namespace

void run_grid() {
  const Index grid = hipclaim_grid_size = launch.grid;
  const Index block = hipclaim_block_size = launch.block;
  thread_count = 0;
  for (unsigned z = 0; z < block.z; ++z)
    for (unsigned y = 0; y < block.y; ++y)
      for (unsigned x = 0; x < block.x; ++x) threads[thread_count++].index = {x, y, z};

  char* dynamic_shared = launch.dynamic_shared();
  void* static_shared =
      reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(dynamic_shared) + launch.static_offset);
  ordering.launch_began = ++ordering.now;
  begin_checks(dynamic_shared);
  const bool seeks_races = launch.seeks_races;
  const uint64_t blocks = uint64_t{grid.x} * grid.y * grid.z;
  uint64_t turn = 0;
  for (unsigned z = 0; z < grid.z; ++z)
    for (unsigned y = 0; y < grid.y; ++y)
      for (unsigned x = 0; x < grid.x; ++x) {
        hipclaim_block_index =
            launch.reverse ? Index{grid.x - 1 - x, grid.y - 1 - y, grid.z - 1 - z} : Index{x, y, z};
        memset(static_shared, launch.poison, launch.static_size);
        if (launch.dynamic_capacity) memset(dynamic_shared, launch.poison, launch.dynamic_size);
        // The search is slow, and the blocks in the middle are much like those at the ends.
        const bool is_at_an_end = turn < 2 || turn == blocks - 1;
        launch.seeks_races = seeks_races && is_at_an_end && !launch.suspicions->race[0];
        run_block();
        ++turn;
      }
}

}  // namespace hipclaim

using namespace hipclaim;

Votes hipclaim_barrier(bool predicate, const char* file, int line) {
  if (thread_count == 1) return {predicate, 1};
  yes_votes += predicate;
  current->barrier_file = file;
  current->barrier_line = line;
  uint64_t calls = 0;
  for_each_call([&](uintptr_t call) { calls = (calls + call) * 0x9E3779B97F4A7C15; });
  current->barrier_calls = calls;
  suspend(State::at_barrier);
  return last_votes;
}

uint64_t hipclaim_wave(WaveOp op, uint64_t value, int source, uint64_t mask, int line) {
  note_position(line);
  current->op = op;
  current->value = value;
  current->source = source & (launch.wave_size - 1);
  current->mask = mask;
  suspend(State::at_wave_op);
  return current->result;
}

void hipclaim_atomic(const volatile void* address, size_t size) {
  const auto at = reinterpret_cast<uintptr_t>(address);
  if (at && launch.checked) check_shared_write(at, size);
  if (at && launch.seeks_races && !in_stacks(at)) note_access(at, size, Access::atomic, 0);
  note_poll(at, size);
  note_acquire(at);
  let_others_run();
}

void hipclaim_atomic_load(const volatile void* address, size_t size) {
  note_poll(reinterpret_cast<uintptr_t>(address), size);
  note_acquire(0);
  let_others_run();
}

int hipclaim_lane() { return ordering.thread & (launch.wave_size - 1); }

uint64_t hipclaim_clock() {
  static uint64_t ticks;
  return ticks += 1000;
}
