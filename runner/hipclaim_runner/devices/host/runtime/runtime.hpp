// The state of a launch, shared by the runtime's parts.
#pragma once

#include <hipclaim/abi.hpp>

#include "fiber.hpp"

namespace hipclaim {

constexpr int max_block_threads = 1024;

struct Index {
  unsigned x, y, z;
};

// Mirrors `Suspicions` in devices/suspicions.py.
struct Suspicions {
  volatile double waiting_since;
  char wait[512], race[512], unwritten[512];
};

// Packed by `Launcher` in runtime.py: first what is fixed for a kernel, then the rest.
struct Launch {
  const char* name;
  void (*entry)(void** arguments);
  // The module's shared memory: static arrays, each followed by a gap, and the dynamic array.
  char* (*dynamic_shared)();
  const char* static_map;  // Nonzero for each static byte that belongs to an array.
  size_t static_offset;    // From the dynamic array; it wraps around.
  size_t static_size;
  size_t dynamic_capacity;
  int wave_size;
  int checked;

  Suspicions* suspicions;  // Null if none are wanted.
  void** arguments;
  size_t dynamic_size;
  Index grid, block;
  int reverse;
  int poison;
  int seeks_races;
};

// Mirrored by `_ERRORS` in runtime.py.
enum class Status : int {
  done,
  out_of_memory,
  race,
  divergent_barrier,
  illegal_access,
  misaligned_access,
  shared_overrun,
  stack_overflow,
  division_by_zero,
  trap,
};

// Mirrored by `Report` in runtime.py.
struct Report {
  uintptr_t address;
  char message[1024];
};

// Since an atomic, fence or volatile access, a thread may hold a lock that we cannot see: against
// the rest of its block if that access was to shared memory, and else against the whole grid too.
using Scopes = unsigned char;
constexpr Scopes block_scope = 1, grid_scope = 2;

// What the race check knows of who is running and what they have waited for. Times are ticks of
// `now`, which advances at every launch, block, barrier and wave operation.
struct Ordering {
  uint64_t now;
  uint64_t launch_began, block_began, last_barrier;
  uint64_t last_wave_op[max_block_threads / 32];
  Scopes block_acquired;
  Scopes* thread_acquired;
  int thread, wave;
  uint64_t stretch;  // Differs for each uninterrupted stretch of a thread's run.
};

extern Launch launch;
extern Ordering ordering;

// scheduler.cpp
void run_grid();

// checks.cpp
bool is_shared(uintptr_t address);
uint64_t value_at(uintptr_t address, size_t size);
void begin_checks(char* dynamic_shared);
void check_shared_write(uintptr_t address, size_t size);
void note_acquire(uintptr_t address);
extern bool has_suspect;
void judge_suspect();

// rivals.cpp
extern bool has_rivals;
void note_shared_write(uintptr_t begin, size_t size, uintptr_t code);
void land_rival_writes(uintptr_t begin, size_t size);

// suspicions.cpp
enum class Access { read, write, atomic };
extern unsigned vain_polls;
// Needed only while `launch.seeks_races` or `vain_polls`.
void note_access(uintptr_t address, size_t size, Access access, uintptr_t code);
// An atomic or a volatile read; or, with no address, a fence.
void note_poll(uintptr_t address, size_t size);
void end_wait();

// faults.cpp: ends the launch, adding to the message which thread was running.
[[noreturn]] __attribute__((format(printf, 3, 4))) void fail(Status status, uintptr_t address,
                                                             const char* format, ...);

}  // namespace hipclaim

// threadIdx and the others. Kernels see them as constants: whenever a thread runs, they are its
// own.
HIPCLAIM_API hipclaim::Index hipclaim_thread_index;
HIPCLAIM_API hipclaim::Index hipclaim_block_index;
HIPCLAIM_API hipclaim::Index hipclaim_block_size;
HIPCLAIM_API hipclaim::Index hipclaim_grid_size;
