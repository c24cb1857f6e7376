// Holding an output against what is wanted, element by element: the twin of compare.py.
#pragma once
#include "block.hpp"
#include "finding.hpp"
#include "generator.hpp"

// An error as a share of its bound.
__device__ inline double share_of_bound(double got, Estimate wanted, const Format& format) {
  if (!is_finite(wanted.error) || got == wanted.value) return 0;
  if (is_nan(wanted.value)) return is_nan(got) ? 0 : infinity();
  if (is_nan(got) || !is_finite(wanted.value)) return infinity();
  if (format.precision && fabs(wanted.value) + wanted.error > format.largest) {
    got = clamped(got, format.lowest, format.largest);
    wanted.value = clamped(wanted.value, format.lowest, format.largest);
  }
  return got == wanted.value ? 0 : fabs(got - wanted.value) / wanted.error;
}

__device__ inline void merge(Finding& all, const Finding& part) {
  all.count += part.count;
  all.checksum += part.checksum;
  if (part.first_inverted > all.first_inverted) all.first_inverted = part.first_inverted;
  if (part.worst_share > all.worst_share) all.worst_share = part.worst_share;
  if (part.largest_wanted > all.largest_wanted) all.largest_wanted = part.largest_wanted;
  all.any_judged |= part.any_judged;
  all.any_nonzero |= part.any_nonzero;
}

// What one thread finds, of elements that it may meet in any order.
struct Comparison {
  Finding own = {};

  __device__ void add_to_checksum(Index index, Bits bits, double got) {
    own.checksum += mixed(spaced(index) + (is_nan(got) ? ~0ull : bits));
  }

  __device__ void judge(Index index, double got, Estimate wanted, const Format& format) {
    const double share = share_of_bound(got, wanted, format);
    if (!(share <= 1)) {
      ++own.count;
      if (~Bits(index) > own.first_inverted) own.first_inverted = ~Bits(index);
    }
    raise(own.worst_share, share);
    if (!is_finite(wanted.error)) return;
    if (is_finite(wanted.value)) raise(own.largest_wanted, fabs(wanted.value));
    own.any_judged = 1;
    own.any_nonzero |= !(fabs(wanted.value) <= wanted.error);
  }

  // Every thread must call it. One speaks for the block, since atomics on one address queue up.
  __device__ void report(Finding* finding) const {
    __shared__ Finding parts[kMaxBlockThreads];
    parts[threadIdx.x] = own;
    for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
      __syncthreads();
      if (threadIdx.x < half) merge(parts[threadIdx.x], parts[threadIdx.x + half]);
    }
    if (threadIdx.x != 0) return;
    const Finding all = parts[0];
    Tally{all.count, Index(~all.first_inverted)}.report(finding);
    atomicAdd(&finding->checksum, all.checksum);
    atomicMax(&finding->worst_share, all.worst_share);
    atomicMax(&finding->largest_wanted, all.largest_wanted);
    if (all.any_judged) finding->any_judged = 1;
    if (all.any_nonzero) finding->any_nonzero = 1;
  }

 private:
  __device__ static void raise(unsigned& largest, double candidate) {
    if (float(candidate) > __uint_as_float(largest)) largest = __float_as_uint(float(candidate));
  }
};
