// What a kernel that inspects memory sends back.
#pragma once
#include "view.hpp"

// All zeros if nothing was found. See `FINDING` in findings.py.
struct Finding {
  Bits count;
  Bits first_inverted;
  Bits checksum;
  Bits not_judged;
  unsigned worst_share;  // This and the next are the bits of floats.
  unsigned largest_wanted;
  Bits any_nonzero;
};

// One thread's count of what is amiss, added to the finding at its end.
struct Tally {
  Bits count = 0;
  Index first = 0;

  __device__ void add(Index place) {
    if (count++ == 0) first = place;
  }

  __device__ void report(Finding* finding) const {
    if (count == 0) return;
    atomicAdd(&finding->count, count);
    atomicMax(&finding->first_inverted, ~Bits(first));
  }
};
