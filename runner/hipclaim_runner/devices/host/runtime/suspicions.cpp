// What may explain a case that fails: a race, or a block that waits for another. Correct kernels
// can do either, so none of this ends a launch or changes a result.
#include <stdio.h>
#include <time.h>

#include "runtime.hpp"

namespace hipclaim {

unsigned vain_polls;

namespace {

struct Touch {
  uint64_t time;
  uint16_t thread, site;
  bool is_atomic;
};

// The last write to a byte, and the first read that nothing has yet ordered. It may forget.
struct Touched {
  uintptr_t address;
  Touch write, read;
};

constexpr size_t shared_slots = 1 << 17;
constexpr int global_bits = 16;
Touched shared_touches[shared_slots], global_touches[1 << global_bits];

// Addresses that were used, each mixed with the value that a poll found there.
uint64_t seen[1 << global_bits];
constexpr unsigned polls_of_a_wait = 1 << 14, polls_forgiven_for_news = 8;

size_t global_slot(uintptr_t address) { return address * 0x9E3779B97F4A7C15 >> (64 - global_bits); }

// Neighbours in a page stay neighbours, which spares the processor's cache.
size_t neighbourly_slot(uintptr_t address) {
  return (global_slot(address >> 12) + address % 4096 / 2) % (1 << global_bits);
}

bool may_race_with(const Touch& earlier, bool shared) {
  if (earlier.time < (shared ? ordering.block_began : ordering.launch_began)) return false;
  if (!shared && (ordering.block_acquired | *ordering.thread_acquired) & grid_scope) return false;
  if (earlier.time < ordering.block_began) return true;
  if (earlier.thread == ordering.thread || earlier.time < ordering.last_barrier) return false;
  return earlier.thread / launch.wave_size != ordering.wave ||
         earlier.time >= ordering.last_wave_op[ordering.wave];
}

void suspect_race(const char* does, const Touch& earlier, const char* did, bool shared) {
  const Index own = hipclaim_thread_index, size = launch.block;
  const unsigned id = earlier.thread;
  const bool in_block = earlier.time >= ordering.block_began;
  snprintf(launch.suspicions->race, sizeof launch.suspicions->race,
           "possible race in %.200s: thread (%u, %u, %u) %s %s memory that thread (%u, %u, %u)%s "
           "%s, %s",
           launch.name, own.x, own.y, own.z, does, shared ? "shared" : "global", id % size.x,
           id / size.x % size.y, id / size.x / size.y, in_block ? "" : " of another block", did,
           in_block ? "with no barrier between them; is a __syncthreads() missing?"
                    : "and nothing orders the blocks of a launch");
  launch.seeks_races = false;
}

void suspect_unwritten() {
  const Index own = hipclaim_thread_index;
  if (!launch.suspicions->unwritten[0])
    snprintf(launch.suspicions->unwritten, sizeof launch.suspicions->unwritten,
             "in %.200s, thread (%u, %u, %u) reads shared memory that its block has not written: "
             "a race if a barrier is missing, or else a missing write or a wrong index",
             launch.name, own.x, own.y, own.z);
}

void seek_race(uintptr_t address, bool shared, bool writes, const Touch& now, size_t size) {
  Touched& last =
      shared ? shared_touches[address % shared_slots] : global_touches[neighbourly_slot(address)];
  if (last.address != address) last = {address, {}, {}};
  // Many threads may store one value with one statement.
  const bool are_alike =
      writes && (now.is_atomic ? last.write.is_atomic : now.site == last.write.site);
  const char* does = writes ? "writes" : "reads";
  if (!are_alike && may_race_with(last.write, shared))
    return suspect_race(does, last.write, "wrote", shared);
  const bool has_other_reader = may_race_with(last.read, shared);
  if (writes && has_other_reader) return suspect_race(does, last.read, "read", shared);
  // A lone byte may be the compiler's own flag for an array's constructors.
  if (shared && size > 1 && (!writes || now.is_atomic) && last.write.time < ordering.block_began &&
      *reinterpret_cast<const uint8_t*>(address) == launch.poison)
    suspect_unwritten();
  if (writes)
    last.write = now;
  else if (!has_other_reader)
    last.read = now;
}

void suspect_wait() {
  const Index block = hipclaim_block_index, grid = launch.grid;
  snprintf(launch.suspicions->wait, sizeof launch.suspicions->wait,
           "in %.200s, block (%u, %u, %u) keeps polling memory that nothing changes%s", launch.name,
           block.x, block.y, block.z,
           grid.x * grid.y * grid.z == 1
               ? ""
               : ". The host runs blocks one after another, in either order, so blocks that wait "
                 "on each other (a look-back scan, a spin lock, a grid barrier) can hang here and "
                 "be right on a GPU");
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  launch.suspicions->waiting_since = now.tv_sec + now.tv_nsec * 1e-9;
}

// Whether this is the first that the kernel sees of an address, or of this value there.
bool is_news(uintptr_t address, uint64_t value) {
  const uint64_t mixed = address ^ value * 0x9E3779B97F4A7C15;
  uint64_t& slot = seen[global_slot(mixed)];
  if (slot == mixed) return false;
  slot = mixed;
  vain_polls -= vain_polls < polls_forgiven_for_news ? vain_polls : polls_forgiven_for_news;
  if (vain_polls < polls_of_a_wait / 2) launch.suspicions->waiting_since = 0;
  return true;
}

}  // namespace

__attribute__((noinline)) void note_access(uintptr_t address, size_t size, Access access,
                                           uintptr_t code) {
  const bool shared = is_shared(address);
  if (vain_polls && !shared && access != Access::atomic) is_news(address, 0);
  const Touch now{ordering.now, static_cast<uint16_t>(ordering.thread), static_cast<uint16_t>(code),
                  access == Access::atomic};
  for (size_t byte = 0; launch.seeks_races && byte < (shared ? size : 1); ++byte)
    seek_race(address + byte, shared, access != Access::read, now, size);
}

void note_poll(uintptr_t address, size_t size) {
  if (!launch.suspicions || (address && (is_shared(address) || in_stacks(address)))) return;
  if (address && is_news(address, value_at(address, size < 8 ? size : 8))) return;
  if (vain_polls < polls_of_a_wait)
    ++vain_polls;
  else if (!launch.suspicions->waiting_since)
    suspect_wait();
}

void end_wait() {
  vain_polls = 0;
  if (launch.suspicions) launch.suspicions->waiting_since = 0;
}

}  // namespace hipclaim
