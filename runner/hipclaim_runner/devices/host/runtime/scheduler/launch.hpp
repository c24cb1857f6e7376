// What a front end asks of the scheduler, and what it gets back.
#pragma once

#include <hipclaim/abi.hpp>

namespace hipclaim {

constexpr int max_block_threads = 1024;

struct Index {
  unsigned x, y, z;
};

// A place in a kernel's code. Mirrored by rewrite/sites.py.
struct Site {
  const char* file;      // Null unless the user's own line is known.
  const char* function;  // The function of HIP's in which it lies, or null.
  int line;
  int barrier_before;  // How many sites back the last barrier is that leads here; or 0.
};

// Mirrored by rewrite/variables.py.
enum class Space : int { none, global, freed, constant, shared, dynamic_shared };

// An allocation or a variable.
struct Region {
  uintptr_t begin;
  size_t size;
  Space space;
  const char* name;  // Null for an allocation.
  intptr_t shift;    // From the addresses that kernels use to where the bytes are.
  size_t slack;      // How many bytes after it belong to nothing else.

  bool is_shared() const { return space >= Space::shared; }
};

// What becomes of something that a correct kernel may also do.
enum class Policy : int { ignored, hinted, fatal };

// Mirrors `Suspicions` in devices/suspicions.py.
struct Suspicions {
  volatile double waiting_since;
  char wait[512], race[512], unwritten[512];
};

struct Launch {
  const char* name;
  void (*entry)(void** arguments);
  void** arguments;
  Index grid, block;
  int wave_size;
  Index remainder;  // Along each axis, the threads of the last block if that is partial; or 0.

  // The region that holds an address, or else the nearest.
  Region (*locate)(uintptr_t address);
  // Shared memory that must be poisoned before its first checked access. The rest is found then.
  const Region* shared;
  size_t shared_count;
  bool is_checked;    // The kernel reports its accesses.
  bool is_rewritten;  // It has sites, and its keys are made of them.

  bool reverse;
  unsigned char poison;
  Policy races, unwritten;
  Suspicions* suspicions;  // Where hints go. Null if none are wanted.
  double patience;         // Seconds without progress that end the launch; or 0 for no limit.
  // Triton's. Several waves load each element of a small tile, and only one has a use for it.
  bool has_replicas;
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
  unwritten_shared,
  no_progress,
  unsupported,
};

// Mirrored by `Report` in runtime.py.
struct Report {
  uintptr_t address;
  char where[512];  // FILE:LINE, if that is known.
  char message[1024];
  char note[512];  // What may explain the fault.
};

extern Launch launch;
extern Report report;

// Runs a kernel to its end or its first fault. Any thread may call it, and they take turns.
Status run_launch(const Launch& wanted, Report& outcome);

// Calls `work`, which may fail.
Status attempt(void (*work)());

struct Culprit {
  const Site* site = nullptr;
  uintptr_t address = 0;
};

// Ends the attempt, adding to the message which thread was running.
[[noreturn]] __attribute__((format(printf, 3, 4))) void fail(Status status, Culprit culprit,
                                                             const char* format, ...);
[[noreturn]] void fail_division(const Site* site);

}  // namespace hipclaim

// threadIdx and the others. Kernels see them as constants: whenever a thread runs, they are its
// own.
HIPCLAIM_API hipclaim::Index hipclaim_thread_index;
HIPCLAIM_API hipclaim::Index hipclaim_block_index;
HIPCLAIM_API hipclaim::Index hipclaim_block_size;
HIPCLAIM_API hipclaim::Index hipclaim_grid_size;
