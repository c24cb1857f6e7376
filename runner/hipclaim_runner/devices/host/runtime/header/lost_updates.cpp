// Two threads each read a location and then change it, with nothing to order them. No order of
// whole threads shows that, and no correct kernel does it. Both tables forget, which can hide a
// race and never invents one.
#include "header.hpp"

namespace hipclaim {
namespace {

// Addresses that were read, each mixed with the stretch in which it was.
constexpr size_t read_slots = 1 << 10;
uint64_t recent_reads[read_slots];

// A write to a location that the same thread has just read.
struct Update {
  uintptr_t address;
  uint64_t time;
  uint64_t before;
  Index block;
  uint16_t thread;
  uint8_t size;
};

constexpr int update_bits = 15;
Update updates[1 << update_bits];

// An update that races with `rival`, if its write, which is yet to come, changes anything.
Update doubtful, rival;
void (*after_update)();

uint64_t& read_slot(uintptr_t address) { return recent_reads[(address >> 2) % read_slots]; }

uint64_t value_at(uintptr_t address, size_t size) {
  uint64_t value = 0;
  const void* bytes = reinterpret_cast<const void*>(address);
  if (size == 4)
    memcpy(&value, bytes, 4);
  else
    memcpy(&value, bytes, size);
  return value;
}

bool is_unordered(const Update& earlier) {
  const unsigned char acquired = hipclaim_thread->acquired;
  if (earlier.time < launch_began) return false;
  if (earlier.time < block.run_began)
    return !is_shared(earlier.address) && earlier.time < block.began &&
           !((block.acquired | acquired) & grid_scope);
  if (acquired || earlier.thread == block.thread || earlier.time < block.last_barrier) return false;
  return wave_of(earlier.thread) != block.wave ||
         earlier.time >= block.waves[block.wave].last_operation;
}

void judge_update() {
  after_write = after_update;
  finish_write();
  if (value_at(doubtful.address, doubtful.size) == doubtful.before) return;
  const Index other = threads[rival.thread].index;
  fail(Status::race, {},
       "race: two threads each read and then change one location in %s memory, with no barrier "
       "or atomic between them, so a GPU can lose an update: first in thread (%u, %u, %u) of block "
       "(%u, %u, %u), then again",
       is_shared(doubtful.address) ? "shared" : "global", other.x, other.y, other.z, rival.block.x,
       rival.block.y, rival.block.z);
}

__attribute__((noinline)) void note_update(uintptr_t address, size_t size) {
  if (size > 8) size = 8;
  Update& last = updates[address * 0x9E3779B97F4A7C15 >> (64 - update_bits)];
  const Update update{address,
                      now,
                      value_at(address, size),
                      hipclaim_block_index,
                      static_cast<uint16_t>(block.thread),
                      static_cast<uint8_t>(size)};
  if (last.address == address && last.size == size && last.before != update.before &&
      is_unordered(last)) {
    doubtful = update;
    rival = last;
    after_update = after_write;
    after_write = judge_update;
  }
  last = update;
}

}  // namespace

void note_read(uintptr_t address) { read_slot(address) = address ^ block.stretch; }

void note_write(uintptr_t address, size_t size) {
  if (read_slot(address) == (address ^ block.stretch)) note_update(address, size);
}

}  // namespace hipclaim
