// All the memory that kernels may use.
//
// The address of device memory is one that the host cannot touch. Its bytes are elsewhere, and only
// checked accesses and copies are led there. Managed and pinned memory is mapped twice, so that its
// pages can be closed to the host alone.
#pragma once

#include "api.hpp"

namespace hipclaim {

// On each side, so that an index that is far out still lands in no other allocation.
constexpr size_t guard_bytes = 64 << 20;

enum class Memory { device, managed, pinned, registered, variable };

constexpr size_t page_bytes = 4096, pitch_alignment = 256;

// What frees it: hipFree, the function for its own kind of object, or hipFree and then again each
// time that a graph has brought it back.
enum class Owner { program, array, mapping, graph };

// What a pool has handed out.
struct Usage {
  uint64_t bytes = 0, most_bytes = 0;
};

struct Allocation {
  Region region;
  Memory kind;
  unsigned flags;
  Owner owner = Owner::program;
  uint64_t number = 0;
  hipMemPool_t pool = nullptr;
  std::shared_ptr<Usage> usage;

  bool is_freed() const { return region.space == Space::freed; }
  void count_in(const std::shared_ptr<Usage>& wanted);

  bool is_for_both_sides() const { return kind == Memory::managed || kind == Memory::pinned; }
  bool is_on_host() const { return is_for_both_sides() || kind == Memory::registered; }
  // Whether addresses that fault lie on both sides.
  bool is_guarded() const { return kind <= Memory::pinned; }
  size_t surroundings() const { return is_guarded() ? guard_bytes : region.slack; }
};

// Null if there is no room.
void* allocate(Memory kind, size_t size, unsigned flags);
// It is a fault if the host has written just past it.
hipError_t check_end(const Allocation& allocation);
void release(Allocation& allocation);
void release_all();
// Gives new bytes to a graph's allocation that has been freed. False if there is no room.
bool revive(Allocation& allocation);
size_t total_bytes();
size_t& allocated_bytes();

// Addresses that fault; in place of what is at `where`, if that is not null. Null if it fails.
char* reserve(void* where, size_t size);
void poison_bytes(void* bytes, size_t size);

// For memory that is someone else's.
Allocation& add_region(const Region& region, Memory kind, unsigned flags = 0);
void remove_region(uintptr_t begin);

// The one that holds an address, or whose surroundings do; or null. It may have been freed.
Allocation* allocation_near(uintptr_t address);
Allocation* live_allocation_at(const void* pointer);

// Where the bytes are that the host means by a pointer; or null, after a fault.
void* bytes_at(const void* pointer, size_t size, const char* use);
// The same for one row of several, which take `span` bytes from `first` on.
void* row_at(const void* row, size_t size, const void* first, size_t span, const char* use);

// memory.cpp
hipError_t allocate_into(void** pointer, Memory kind, size_t size, unsigned flags);
hipError_t free_allocation(void* pointer);

// host_accesses.cpp
void watch_host_accesses();

}  // namespace hipclaim
