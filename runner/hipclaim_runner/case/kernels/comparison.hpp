// Holding an output against what is wanted, element by element: the twin of compare.py.
#pragma once
#include "block.hpp"
#include "generator.hpp"
#include "tally.hpp"

// An error as a share of its bound.
__device__ inline double share_of_bound(double got, Estimate wanted, const Format& format) {
  if (got == wanted.value) return 0;
  const double overflow = copysign(format.largest, wanted.value);
  const bool lacks_infinity = format.precision && !has_infinity(format);
  if (is_nan(wanted.value)) return is_nan(got) ? 0 : infinity();
  if (!is_finite(wanted.value)) {
    const bool is_right =
        is_nan(got) ? wanted.error > 0 || lacks_infinity : got == overflow && lacks_infinity;
    return is_right ? 0 : infinity();
  }
  if (!is_finite(wanted.error)) return 0;
  double distance = fabs(got - wanted.value);
  const bool may_overflow = format.precision && fabs(wanted.value) + wanted.error > format.largest;
  if (is_nan(got) && !(may_overflow && lacks_infinity)) return infinity();
  if (may_overflow && !(fabs(got) < format.largest)) {
    const bool is_negative = is_nan(got) ? wanted.value < 0 : got < 0;
    distance =
        fmin(distance, fmax(format.largest - (is_negative ? -wanted.value : wanted.value), 0.0));
  }
  return distance == 0 ? 0 : distance / wanted.error;
}

__device__ inline bool is_judged(Estimate wanted, const Format& format) {
  return !is_finite(wanted.value) || wanted.error - fabs(wanted.value) < fmax(format.largest, 2.0);
}

__device__ inline void merge(Tally& all, const Tally& part) {
  all.count += part.count;
  all.checksum += part.checksum;
  if (part.first_inverted > all.first_inverted) all.first_inverted = part.first_inverted;
  if (part.worst_share > all.worst_share) all.worst_share = part.worst_share;
  if (part.largest_wanted > all.largest_wanted) all.largest_wanted = part.largest_wanted;
  all.not_judged += part.not_judged;
  all.any_nonzero |= part.any_nonzero;
}

// What one thread finds, of elements that it may meet in any order.
struct Comparison {
  Tally own = {};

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
    if (!is_judged(wanted, format)) {
      ++own.not_judged;
      return;
    }
    if (fabs(wanted.value) <= format.largest) raise(own.largest_wanted, fabs(wanted.value));
    own.any_nonzero |= !(fabs(wanted.value) <= wanted.error);
  }

  // Every thread must call it. One speaks for the block, since atomics on one address queue up.
  __device__ void report(Tally* tally) const {
    __shared__ Tally parts[kMaxBlockThreads];
    parts[threadIdx.x] = own;
    for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
      __syncthreads();
      if (threadIdx.x < half) merge(parts[threadIdx.x], parts[threadIdx.x + half]);
    }
    if (threadIdx.x != 0) return;
    const Tally all = parts[0];
    ThreadTally{all.count, Index(~all.first_inverted)}.report(tally);
    atomicAdd(&tally->checksum, all.checksum);
    atomicMax(&tally->worst_share, all.worst_share);
    atomicMax(&tally->largest_wanted, all.largest_wanted);
    if (all.not_judged) atomicAdd(&tally->not_judged, all.not_judged);
    if (all.any_nonzero) tally->any_nonzero = 1;
  }

 private:
  __device__ static void raise(unsigned& largest, double candidate) {
    if (float(candidate) > __uint_as_float(largest)) largest = __float_as_uint(float(candidate));
  }
};
