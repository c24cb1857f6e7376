// What compiled kernels call in the runtime. Both sides include this file.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define HIPCLAIM_API extern "C" __attribute__((visibility("default")))

#ifdef __clang__
// Lanes meet where their return addresses are equal, so these calls must keep their identity.
#define HIPCLAIM_CONVERGENT __attribute__((convergent, nomerge))
#else
#define HIPCLAIM_CONVERGENT
#endif

namespace hipclaim {

enum class WaveOp : int { shuffle, ballot, sync, volatile_access };

// In place of a mask: whichever lanes are active, as on an AMD GPU.
constexpr uint64_t active_lanes = 0;

struct Votes {
  int yes;
  int voters;
};

}  // namespace hipclaim

// Waits for the block, and counts its threads' predicates.
HIPCLAIM_API HIPCLAIM_CONVERGENT hipclaim::Votes hipclaim_barrier(bool predicate, const char* file,
                                                                  int line);

// Waits for the wave. A shuffle returns the value of lane `source`, a ballot every lane's as bits.
HIPCLAIM_API HIPCLAIM_CONVERGENT uint64_t hipclaim_wave(hipclaim::WaveOp op, uint64_t value,
                                                        int source, uint64_t mask, int line);

// A ballot. Its name tells build.py which kernels vote.
HIPCLAIM_API HIPCLAIM_CONVERGENT uint64_t hipclaim_vote(bool predicate, uint64_t mask, int line);

// Comes before every atomic write, and, with no address, for every fence.
HIPCLAIM_API void hipclaim_atomic(const volatile void* address, size_t size);

// Comes before every atomic load.
HIPCLAIM_API void hipclaim_atomic_load(const volatile void* address, size_t size);

HIPCLAIM_API int hipclaim_lane();
HIPCLAIM_API uint64_t hipclaim_clock();
