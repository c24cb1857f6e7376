// Reductions over the last dims of a packed tensor: a thread for each row.
#include "tensor.hpp"

// In the order of MODES, in rows.py.
enum Mode { kAdd, kNorm2, kAmax };

__device__ inline float sum_of(const In* row, Index terms) {
  float sum = 0;
  for (Index i = 0; i < terms; ++i) sum += widened(row[i]);
  return sum;
}

__device__ inline float amax_of(const In* row, Index terms) {
  float largest = 0;
  for (Index i = 0; i < terms; ++i) largest = fmaxf(largest, fabsf(widened(row[i])));
  return largest;
}

__device__ inline float norm2_of(const In* row, Index terms) {
  float squares = 0;
  for (Index i = 0; i < terms; ++i) squares += widened(row[i]) * widened(row[i]);
  return sqrtf(squares);
}

extern "C" __global__ void reduce(int mode, Index rows, Index terms, const In* x, Out* y) {
  if (thread_index() >= rows) return;
  const In* row = x + thread_index() * terms;
  const float result = mode == kAdd     ? sum_of(row, terms)
                       : mode == kNorm2 ? norm2_of(row, terms)
                                        : amax_of(row, terms);
  y[thread_index()] = narrowed(result);
}
