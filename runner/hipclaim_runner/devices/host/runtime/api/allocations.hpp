// All the memory that kernels may use.
//
// The address of device memory is one that the host cannot touch. Its bytes are elsewhere, and only
// checked accesses and copies are led there.
#pragma once

#include "api.hpp"

namespace hipclaim {

// On each side, so that an index that is far out still lands in no other allocation.
constexpr size_t guard_bytes = 64 << 20;

enum class Memory { device, managed, pinned, registered, variable };

struct Allocation {
  Region region;
  Memory kind;
  unsigned flags;

  // Whether addresses that fault lie on both sides.
  bool is_guarded() const { return kind <= Memory::pinned; }
  size_t surroundings() const { return is_guarded() ? guard_bytes : region.slack; }
};

// Null if there is no room.
void* allocate(Memory kind, size_t size, unsigned flags);
void release(Allocation& allocation);
void release_all();
size_t total_bytes();
size_t allocated_bytes();

// For memory that is someone else's.
void add_region(const Region& region, Memory kind, unsigned flags = 0);
void remove_region(uintptr_t begin);

// The one that holds an address, or whose surroundings do; or null. It may have been freed.
Allocation* allocation_near(uintptr_t address);
Allocation* live_allocation_at(const void* pointer);

// Where the bytes are that the host means by a pointer; or null, after a fault.
void* bytes_at(const void* pointer, size_t size, const char* use);

// host_accesses.cpp
void watch_host_accesses();

}  // namespace hipclaim
