// What a kernel that inspects memory sends back.
#pragma once
#include "view.hpp"

// All zeros if nothing was found. See `TALLY` in tallies.py.
struct Tally {
  Bits count;
  Bits first_inverted;
  Bits checksum;
  Bits not_judged;
  unsigned worst_share;  // This and the next are the bits of floats.
  unsigned largest_wanted;
  Bits any_nonzero;
};

// One thread's count of what is amiss, added to the tally at its end.
struct ThreadTally {
  Bits count = 0;
  Index first = 0;

  __device__ void add(Index place) {
    if (count++ == 0) first = place;
  }

  __device__ void report(Tally* tally) const {
    if (count == 0) return;
    atomicAdd(&tally->count, count);
    atomicMax(&tally->first_inverted, ~Bits(first));
  }
};
