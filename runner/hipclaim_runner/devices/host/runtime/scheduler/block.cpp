// Runs a block, one thread at a time.
//
// A block starts as a plain loop over its threads. Only when one has to wait do the rest become
// fibers, so nothing needs to know beforehand whether a kernel has barriers.
#include "block.hpp"

#include <string.h>

#include "checks/barriers.hpp"
#include "checks/ordering.hpp"

hipclaim::Thread* hipclaim_thread;
hipclaim::Index hipclaim_thread_index;

namespace hipclaim {

uint64_t now, launch_began;
Block block;
Thread threads[max_block_threads];
Fiber scheduler;
void (*after_write)();

namespace {

void run_threads() {
  const int stack = hipclaim_thread->stack;
  uint64_t* const key = reinterpret_cast<uint64_t*>(hipclaim_thread->fiber.top());
  for (;;) {
    Thread& thread = *hipclaim_thread;
    thread.key = {key, key};
    thread.acquired = 0;
    thread.has_signalled = false;
    thread.polls = 0;
    thread.barrier.site = nullptr;
    thread.trail = {};
    thread.locals = nullptr;
    thread.root_frame = __builtin_frame_address(0);
    launch.entry(launch.arguments);
    const int next = block.thread + (launch.reverse ? -1 : 1);
    if (!block.is_plain_loop || next < 0 || next == block.thread_count) break;
    finish_write();
    enter(next);
  }
  block.left_stacks[block.stacks_left++] = stack;
  suspend(State::returned);
}

// True if every thread got through without waiting.
bool run_plain_loop() {
  const int count = block.thread_count;
  start_thread(in_order(0, count));
  enter(in_order(0, count));
  scheduler.switch_to(hipclaim_thread->fiber);
  block.is_plain_loop = false;
  if (hipclaim_thread->state == State::returned) return true;

  // The loop's stack now belongs to the thread that waits on it.
  const int waiting_turn = in_order(block.thread, count);
  for (int turn = 0; turn < count; ++turn)
    if (turn != waiting_turn)
      threads[in_order(turn, count)].state = turn < waiting_turn ? State::returned : State::fresh;
  return false;
}

// False if every thread has returned.
bool release_barrier() {
  check_barrier();
  block.last_votes = {block.yes_votes, 0};
  block.yes_votes = 0;
  for (Thread* thread = threads; thread < threads + block.thread_count; ++thread) {
    thread->trail = {};
    if (thread->state != State::at_barrier) continue;
    thread->state = State::ready;
    ++block.last_votes.voters;
  }
  note_barrier();
  return block.last_votes.voters;
}

}  // namespace

void start_thread(int id) {
  const int stack =
      block.stacks_left ? block.left_stacks[--block.stacks_left] : block.stacks_taken++;
  threads[id].stack = stack;
  if (!threads[id].fiber.reset(stack, run_threads))
    fail(Status::out_of_memory, {}, "there is no memory left for a thread's stack");
}

void begin_block(uint64_t number) {
  block.number = number;
  block.is_plain_loop = true;
  block.stacks_taken = block.stacks_left = block.yes_votes = 0;
  block.began = block.last_barrier = ++now;
  block.has_fenced = false;
  block.acquired = 0;
  memset(block.waves, 0, wave_count() * sizeof *block.waves);
}

// It pauses only after a whole round, so that no wave can keep another from its turn.
Pause continue_block() {
  block.pause = Pause::none;
  if (block.is_plain_loop && run_plain_loop()) return Pause::none;
  while (block.pause == Pause::none) {
    bool arrived = true;
    for (int turn = 0, count = wave_count(); turn < count; ++turn)
      arrived &= run_wave(in_order(turn, count));
    if (arrived && !release_barrier()) return Pause::none;
  }
  return block.pause;
}

Votes wait_at_barrier(const BarrierWait& barrier, bool predicate) {
  block.yes_votes += predicate;
  hipclaim_thread->barrier = barrier;
  suspend(State::at_barrier);
  return block.last_votes;
}

uint64_t read_clock() { return block.clock += 1000; }

const Site* source_of(const Thread& thread, const Site* site) {
  if (site && site->file) return site;
  if (!launch.is_rewritten) return nullptr;
  for (const uint64_t* word = thread.key.end; word-- != thread.key.begin;) {
    const Site* caller = site_in(*word);
    if (caller && caller->file) return caller;
  }
  return nullptr;
}

}  // namespace hipclaim
