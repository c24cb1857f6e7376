// The product for at most four rows, which would leave product.hip's tiles nearly empty.
// No two threads share a column, so only the plain operand goes through shared memory.
#include "spaces.hpp"

#ifndef INPUT_TYPE
#define INPUT_TYPE float
#endif

using Input = INPUT_TYPE;

constexpr int kThreads = 256, kRows = 4, kOwnColumns = 4;
constexpr int kTileColumns = kThreads * kOwnColumns;

struct alignas(16) Term {
  float plain[kRows];
  Place step;
};

extern "C" __global__ void __launch_bounds__(kThreads)
    multiply(Product p, Place* tables, void* result, const Input* __restrict__ plain,
             const Input* __restrict__ gathered) {
  __shared__ Term staged[kThreads];

  const int column_tiles = (p.columns + kTileColumns - 1) / kTileColumns;
  const int first_column = blockIdx.x % column_tiles * kTileColumns + threadIdx.x;
  const int group = blockIdx.x / column_tiles;

  // Rows and columns past the end repeat the last one; their sums are never stored.
  Place columns[kOwnColumns];
#pragma unroll
  for (int j = 0; j < kOwnColumns; ++j) {
    columns[j] = p.column_table(tables)[min(first_column + j * kThreads, p.columns - 1)];
    columns[j].first += group * p.group.gathered;
  }

  float sums[kRows][kOwnColumns] = {};
  for (int first_term = 0; first_term < p.terms; first_term += kThreads) {
    const int count = min(kThreads, p.terms - first_term);
    if (int(threadIdx.x) < count) {
      Term& own = staged[threadIdx.x];
      own.step = p.term_table(tables)[first_term + threadIdx.x];
      for (int i = 0; i < kRows; ++i) {
        const unsigned row = group * p.group.plain + tables[min(i, p.rows - 1)].first;
        own.plain[i] = widened(plain[row + own.step.first]);
      }
    }
    __syncthreads();
#pragma unroll 4
    for (int at = 0; at < count; ++at) {
      const Term term = staged[at];
#pragma unroll
      for (int j = 0; j < kOwnColumns; ++j) {
        const bool is_real = (columns[j].down + term.step.down < p.height) &
                             (columns[j].across + term.step.across < p.width);
        const float value = is_real ? widened(gathered[columns[j].first + term.step.second]) : 0.0f;
#pragma unroll
        for (int i = 0; i < kRows; ++i) sums[i][j] += term.plain[i] * value;
      }
    }
    __syncthreads();
  }

#pragma unroll
  for (int i = 0; i < kRows; ++i) {
#pragma unroll
    for (int j = 0; j < kOwnColumns; ++j) {
      if (i >= p.rows || first_column + j * kThreads >= p.columns) continue;
      const unsigned at = group * p.group.result + tables[i].second + columns[j].second;
      store(result, p.result_type, at, sums[i][j]);
    }
  }
}
