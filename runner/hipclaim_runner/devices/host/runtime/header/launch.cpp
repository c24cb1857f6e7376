// A launch from Python, and the faults that the compiler's own instrumentation finds.
#include <alloca.h>
#include <pthread.h>

#include "header.hpp"

namespace hipclaim {

Region static_span, dynamic_array;
bool follows_loops;

namespace {

// Offsets are from the dynamic array, and wrap around.
struct StaticArray {
  size_t offset, size;
};

// Packed by `Launcher` in runtime.py: first what is fixed for a kernel, then the rest.
struct Request {
  const char* name;
  void (*entry)(void** arguments);
  char* (*dynamic_shared)();  // It is thread-local.
  const StaticArray* arrays;  // In order, each followed by a gap.
  size_t array_count, gap, dynamic_capacity;
  int wave_size, checked, follows_loops;

  Suspicions* suspicions;
  void** arguments;
  size_t dynamic_size;
  Index grid, block, remainder;
  int reverse, poison, seeks_races;
};

pthread_mutex_t one_request = PTHREAD_MUTEX_INITIALIZER;

// Pages that fault surround global memory, so here all of it is one region.
Region locate_in_module(uintptr_t address) {
  if (!is_shared(address)) return {0, SIZE_MAX, Space::global};
  if (address - static_span.begin >= static_span.size) return dynamic_array;
  const Region* nearest = launch.shared;
  for (const Region* array = nearest; array < launch.shared + launch.shared_count; ++array)
    if (array->space == Space::shared && array->begin <= address) nearest = array;
  return *nearest;
}

void lay_out_shared(const Request& request, Region* regions) {
  const auto origin = reinterpret_cast<uintptr_t>(request.dynamic_shared());
  static_span = dynamic_array = {};
  for (size_t at = 0; at < request.array_count; ++at) {
    const StaticArray& array = request.arrays[at];
    regions[at] = {origin + array.offset, array.size, Space::shared, nullptr, 0, request.gap};
    static_span = {regions->begin, regions[at].begin + array.size + request.gap - regions->begin};
  }
  if (const size_t size = request.dynamic_size; request.dynamic_capacity)
    dynamic_array = {origin,  size, Space::dynamic_shared,
                     nullptr, 0,    request.dynamic_capacity - size};
  regions[request.array_count] = dynamic_array;
}

Launch launch_of(const Request& request, const Region* shared) {
  Launch wanted{request.name, request.entry, request.arguments,
                request.grid, request.block, request.wave_size};
  wanted.remainder = request.remainder;
  wanted.locate = locate_in_module;
  wanted.shared = shared;
  wanted.shared_count = request.array_count + (request.dynamic_capacity != 0);
  wanted.is_checked = request.checked;
  wanted.reverse = request.reverse;
  wanted.poison = request.poison;
  wanted.suspicions = request.suspicions;
  if (request.seeks_races && !request.suspicions->race[0]) {
    wanted.races = Policy::hinted;
    if (!request.suspicions->unwritten[0]) wanted.unwritten = Policy::hinted;
  }
  return wanted;
}

}  // namespace
}  // namespace hipclaim

using namespace hipclaim;

HIPCLAIM_API Status hipclaim_launch(const void* packed, Report* failure) {
  Request request;
  memcpy(&request, packed, offsetof(Request, seeks_races) + sizeof request.seeks_races);
  auto* shared = static_cast<Region*>(alloca((request.array_count + 1) * sizeof(Region)));
  pthread_mutex_lock(&one_request);
  lay_out_shared(request, shared);
  follows_loops = request.follows_loops;
  has_rivals = false;
  const Status status = run_launch(launch_of(request, shared), *failure);
  follows_loops = false;  // The module's other functions call the hook too.
  pthread_mutex_unlock(&one_request);
  return status;
}

HIPCLAIM_API void hipclaim_assert_fail(const char* condition, const char* file, unsigned line,
                                       const char*) {
  fail(Status::trap, {}, "assertion `%s` failed at %s:%u", condition, file, line);
}

// What the alignment sanitizer passes to its handler, under both compilers.
struct Misalignment {
  const char* file;
  int line, column;
  const void* type;
  unsigned char log_alignment;
};

HIPCLAIM_API void __ubsan_handle_type_mismatch_v1(const Misalignment* access, uintptr_t address) {
  const Site site{access->file, nullptr, access->line};
  // A double4 is aligned to 32 bytes, but a GPU takes it in two accesses.
  check_alignment(address, access->log_alignment < 4 ? 1 << access->log_alignment : 16, &site);
}
