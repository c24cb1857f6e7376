// Checks on a kernel's memory accesses. The compiler's thread sanitizer calls a hook before each;
// these are our own hooks, and its library is never linked.
//
// The only race reported is the lost update: two threads each read a location and then change it,
// with nothing to order them. No order of whole threads shows that one, and no correct kernel has
// it. Both tables forget, which can hide a race and never invents one.
#include <string.h>

#include "runtime.hpp"

namespace hipclaim {

bool has_suspect;

namespace {

uintptr_t static_begin, dynamic_begin;
// What lies between the dynamic shared memory that the launch asked for and the end of our array.
uintptr_t overrun_begin, overrun_size;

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
Update suspect, rival;

uint64_t& read_slot(uintptr_t address) { return recent_reads[(address >> 2) % read_slots]; }

bool is_unordered(const Update& earlier) {
  if (earlier.time < ordering.launch_began) return false;
  if (earlier.time < ordering.block_began)
    return !is_shared(earlier.address) &&
           !((ordering.block_acquired | *ordering.thread_acquired) & grid_scope);
  if (*ordering.thread_acquired) return false;
  if (earlier.thread == ordering.thread || earlier.time < ordering.last_barrier) return false;
  return earlier.thread / launch.wave_size != ordering.wave ||
         earlier.time >= ordering.last_wave_op[ordering.wave];
}

__attribute__((noinline)) void note_update(uintptr_t address, size_t size) {
  if (size > 8) size = 8;
  Update& last = updates[address * 0x9E3779B97F4A7C15 >> (64 - update_bits)];
  const Update update{address,
                      ordering.now,
                      value_at(address, size),
                      hipclaim_block_index,
                      static_cast<uint16_t>(ordering.thread),
                      static_cast<uint8_t>(size)};
  if (last.address == address && last.size == size && last.before != update.before &&
      is_unordered(last)) {
    suspect = update;
    rival = last;
    has_suspect = true;
  }
  last = update;
}

[[noreturn]] void fail_overrun(const char* access, uintptr_t address, size_t size) {
  fail(Status::shared_overrun, 0,
       "%s of %zu bytes at offset %zu of dynamic shared memory, past the %zu bytes that the "
       "launch asked for (shared_bytes)",
       access, size, size_t{address - dynamic_begin}, launch.dynamic_size);
}

__attribute__((always_inline)) inline void check_shared_bounds(uintptr_t address, size_t size) {
  const uintptr_t last = address + size - 1;
  if (last - overrun_begin < overrun_size) fail_overrun("write", address, size);
  if (last - static_begin < launch.static_size && !launch.static_map[last - static_begin])
    fail(Status::shared_overrun, 0, "write of %zu bytes outside a __shared__ array", size);
}

// The compiler drops a load whose value is unused, but only after it has placed the hook.
__attribute__((always_inline)) inline void touch(const void* pointer, size_t size) {
  static_cast<void>(static_cast<const volatile char*>(pointer)[0]);
  if (size > 8) static_cast<void>(static_cast<const volatile char*>(pointer)[size - 1]);
}

// Apart, so that the common read saves no registers.
__attribute__((noinline)) void on_watched_read(uintptr_t address, size_t size) {
  if (launch.seeks_races || vain_polls) note_access(address, size, Access::read, 0);
  if (has_rivals && is_shared(address)) land_rival_writes(address, size);
}

__attribute__((always_inline)) inline void on_read(const void* pointer, size_t size) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  if (in_stacks(address)) return touch(pointer, size);
  if (address + size - 1 - overrun_begin < overrun_size) fail_overrun("read", address, size);
  read_slot(address) = address ^ ordering.stretch;
  touch(pointer, size);
  if (has_rivals | launch.seeks_races | vain_polls) on_watched_read(address, size);
}

__attribute__((always_inline)) inline void on_write(const void* pointer, size_t size) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  if (in_stacks(address)) return;
  if (has_suspect) judge_suspect();
  check_shared_bounds(address, size);
  const auto code = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
  if (launch.seeks_races || vain_polls) note_access(address, size, Access::write, code);
  if (is_shared(address)) note_shared_write(address, size, code);
  if (read_slot(address) == (address ^ ordering.stretch)) note_update(address, size);
}

// Lanes take each volatile access in step, which is what wave-synchronous code relies on.
void on_volatile(const void* pointer, size_t size, bool writes) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  if (in_stacks(address)) return;
  // The last-wave reduction reads past the end, and drops what it finds there.
  if (writes) check_shared_bounds(address, size);
  note_acquire(address);
  hipclaim_wave(WaveOp::volatile_access, 0, 0, active_lanes, 0);
  if (!writes) note_poll(address, size);
  if (launch.seeks_races && is_shared(address))
    note_access(address, size, writes ? Access::write : Access::read, 0);
}

}  // namespace

uint64_t value_at(uintptr_t address, size_t size) {
  uint64_t value = 0;
  const void* bytes = reinterpret_cast<const void*>(address);
  if (size == 4)
    memcpy(&value, bytes, 4);
  else
    memcpy(&value, bytes, size);
  return value;
}

bool is_shared(uintptr_t address) {
  return address - static_begin < launch.static_size ||
         address - dynamic_begin < launch.dynamic_capacity;
}

void begin_checks(char* dynamic_shared) {
  dynamic_begin = reinterpret_cast<uintptr_t>(dynamic_shared);
  static_begin = dynamic_begin + launch.static_offset;
  overrun_begin = dynamic_begin + launch.dynamic_size;
  overrun_size = launch.dynamic_capacity ? launch.dynamic_capacity - launch.dynamic_size : 0;
  has_suspect = has_rivals = false;
}

void check_shared_write(uintptr_t address, size_t size) { check_shared_bounds(address, size); }

void note_acquire(uintptr_t address) {
  *ordering.thread_acquired |= is_shared(address) ? block_scope : block_scope | grid_scope;
}

void judge_suspect() {
  has_suspect = false;
  if (value_at(suspect.address, suspect.size) == suspect.before) return;
  const unsigned id = rival.thread;
  const Index size = launch.block;
  fail(Status::race, 0,
       "race: two threads each read and then change one location in %s memory, with no barrier "
       "or atomic between them, so a GPU can lose an update: first in thread (%u, %u, %u) of block "
       "(%u, %u, %u), then again",
       is_shared(suspect.address) ? "shared" : "global", id % size.x, id / size.x % size.y,
       id / size.x / size.y, rival.block.x, rival.block.y, rival.block.z);
}

}  // namespace hipclaim

using namespace hipclaim;

#define ACCESS_HOOKS(prefix, size)                                                          \
  HIPCLAIM_API void prefix##read##size(void* at) { on_read(at, size); }                     \
  HIPCLAIM_API void prefix##write##size(void* at) { on_write(at, size); }                   \
  HIPCLAIM_API void prefix##volatile_read##size(void* at) { on_volatile(at, size, false); } \
  HIPCLAIM_API void prefix##volatile_write##size(void* at) { on_volatile(at, size, true); }
#define ALL_ACCESS_HOOKS(size) ACCESS_HOOKS(__tsan_, size) ACCESS_HOOKS(__tsan_unaligned_, size)

ALL_ACCESS_HOOKS(1)
ALL_ACCESS_HOOKS(2)
ALL_ACCESS_HOOKS(4)
ALL_ACCESS_HOOKS(8)
ALL_ACCESS_HOOKS(16)

HIPCLAIM_API void __tsan_init() {}
HIPCLAIM_API void __tsan_vptr_read(void*) {}
HIPCLAIM_API void __tsan_vptr_update(void*, void*) {}
HIPCLAIM_API void __tsan_read_range(void* at, size_t size) { on_read(at, size); }
HIPCLAIM_API void __tsan_write_range(void* at, size_t size) { on_write(at, size); }

HIPCLAIM_API void* __tsan_memmove(void* to, const void* from, size_t size) {
  if (size) {
    on_read(from, size);
    on_write(to, size);
  }
  return memmove(to, from, size);
}

HIPCLAIM_API void* __tsan_memcpy(void* to, const void* from, size_t size) {
  return __tsan_memmove(to, from, size);
}

HIPCLAIM_API void* __tsan_memset(void* to, int byte, size_t size) {
  if (size) on_write(to, size);
  return memset(to, byte, size);
}

// The sanitizer turns the compiler's own atomic builtins into these. One thread runs at a time.
#define ATOMIC_HOOK(bits, name, stored)                                            \
  HIPCLAIM_API uint##bits##_t __tsan_atomic##bits##_##name(uint##bits##_t* at,     \
                                                           uint##bits##_t value) { \
    hipclaim_atomic(at, sizeof *at);                                               \
    const uint##bits##_t old = *at;                                                \
    *at = stored;                                                                  \
    return old;                                                                    \
  }
#define COMPARE_EXCHANGE_HOOK(bits, name)                                      \
  HIPCLAIM_API int __tsan_atomic##bits##_compare_exchange_##name(              \
      uint##bits##_t* at, uint##bits##_t* expected, uint##bits##_t value) {    \
    const uint##bits##_t wanted = *expected;                                   \
    *expected = __tsan_atomic##bits##_compare_exchange_val(at, wanted, value); \
    return *expected == wanted;                                                \
  }
#define ATOMIC_HOOKS(bits)                                                           \
  HIPCLAIM_API uint##bits##_t __tsan_atomic##bits##_load(const uint##bits##_t* at) { \
    hipclaim_atomic_load(at, sizeof *at);                                            \
    return *at;                                                                      \
  }                                                                                  \
  HIPCLAIM_API uint##bits##_t __tsan_atomic##bits##_compare_exchange_val(            \
      uint##bits##_t* at, uint##bits##_t expected, uint##bits##_t value) {           \
    hipclaim_atomic(at, sizeof *at);                                                 \
    const uint##bits##_t old = *at;                                                  \
    if (old == expected) *at = value;                                                \
    return old;                                                                      \
  }                                                                                  \
  COMPARE_EXCHANGE_HOOK(bits, strong)                                                \
  COMPARE_EXCHANGE_HOOK(bits, weak)                                                  \
  ATOMIC_HOOK(bits, store, value)                                                    \
  ATOMIC_HOOK(bits, exchange, value)                                                 \
  ATOMIC_HOOK(bits, fetch_add, old + value)                                          \
  ATOMIC_HOOK(bits, fetch_sub, old - value)                                          \
  ATOMIC_HOOK(bits, fetch_and, old bitand value)                                     \
  ATOMIC_HOOK(bits, fetch_or, old | value)                                           \
  ATOMIC_HOOK(bits, fetch_xor, old ^ value)                                          \
  ATOMIC_HOOK(bits, fetch_nand, ~(old & value))

ATOMIC_HOOKS(8)
ATOMIC_HOOKS(16)
ATOMIC_HOOKS(32)
ATOMIC_HOOKS(64)

HIPCLAIM_API void __tsan_atomic_thread_fence(int) { hipclaim_atomic(nullptr, 0); }
HIPCLAIM_API void __tsan_atomic_signal_fence(int) {}
