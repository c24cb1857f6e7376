// The front end for kernels that the machine's own compiler built after the hand-written header.
//
// Their lanes are not in lockstep, and the search for races covers too few of their blocks to be
// more than a hint. Two cheaper checks on every block make up for that.
#pragma once

#include "checks/access.hpp"

namespace hipclaim {

// launch.cpp: the module's static arrays with the gaps between them, and its dynamic array.
extern Region static_span, dynamic_array;
extern bool follows_loops;

inline bool is_shared(uintptr_t address) {
  return address - static_span.begin < static_span.size ||
         address - dynamic_array.begin < dynamic_array.size + dynamic_array.slack;
}

// Since an atomic, fence or volatile access, a thread may hold a lock that we cannot see: against
// the rest of its block if that access was to shared memory, and else against the whole grid too.
constexpr unsigned char block_scope = 1, grid_scope = 2;

inline void note_acquire(uintptr_t address) {
  hipclaim_thread->acquired |= is_shared(address) ? block_scope : block_scope | grid_scope;
}

// lost_updates.cpp
void note_read(uintptr_t address);
void note_write(uintptr_t address, size_t size);

// write_races.cpp
extern bool has_rivals;
void note_shared_write(uintptr_t begin, size_t size, uintptr_t code);
void land_rival_writes(uintptr_t begin, size_t size);

}  // namespace hipclaim
