// Races between streams, and between a stream and the host.
//
// Work is done as it is queued, but counts as unfinished until the host has waited for it. Until
// then it is known which bytes it used, and work that is not ordered after it must keep off them.
// Whatever may be a wait counts as one, which can hide a race and never invents one.
#pragma once

#include <optional>

#include "api.hpp"

namespace hipclaim {

// By the number of each stream, the last of its work that comes before some point.
using Progress = std::map<uint64_t, uint64_t>;

enum class Use { read, write, atomic };

// What a kernel has left in a lone word or two. As within a launch, another may store the same.
using Flag = std::optional<uint64_t>;

struct UsedBytes {
  uintptr_t begin, end;
  Use use;
  Flag flag;
};

inline void add_use(std::vector<UsedBytes>& used, const void* pointer, size_t size, Use use) {
  const auto begin = reinterpret_cast<uintptr_t>(pointer);
  if (!used.empty() && used.back().end == begin && used.back().use == use)
    used.back().end += size;
  else
    used.push_back({begin, begin + size, use});
}

// The point that the stream has come to.
const Progress& progress_of(hipStream_t stream);

void stream_waits_for(hipStream_t stream, const Progress& point);
void host_waits_for(const Progress& point);
void host_waits_for_all();

// Work has been done. `what` must last. It is a fault if the work races with any that is
// unfinished.
hipError_t note_work(hipStream_t stream, const char* what, const std::vector<UsedBytes>& used);

// The same for the kernel that has just run.
hipError_t note_kernel(hipStream_t stream, const char* name);

// The addresses may now go to another allocation.
void forget_uses(uintptr_t begin, uintptr_t end);

// The host has faulted on memory that it may use. Afterwards the access can be repeated.
void note_early_access(uintptr_t address, bool writes, void* instruction);

}  // namespace hipclaim
