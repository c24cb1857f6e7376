// The rows of one of attention's heads, in a tensor and in shared memory.
#pragma once

#include "attention.hpp"
#include "shared_tile.hpp"

// One head of a tensor, whose columns are neighbours if `kPacked`.
template <typename T, bool kPacked = true>
struct Head {
  T* data;
  Index row_stride, column_stride;
  int columns;

  __device__ Head(const Strided& x, unsigned batch, unsigned head)
      : data(static_cast<T*>(x.data) + batch * x.strides[0] + head * x.strides[1]),
        row_stride(x.strides[2]),
        column_stride(x.strides[3]),
        columns(x.dims[3]) {}

  __device__ T* at(int row, int column) const {
    return data + row * row_stride + column * (kPacked ? 1 : column_stride);
  }
};

constexpr int power_of_two_from(int n) { return n <= 1 ? 1 : 2 * power_of_two_from((n + 1) / 2); }

// Rows of q, k or v in shared memory. Padding keeps them out of each other's banks, at any size.
template <typename T, int kRows, int kColumns, int kThreads, bool kChunked>
struct SharedRows {
  static constexpr int kPitch = kColumns + kChunk<T>;
  using Mine = Chunks<T, kRows, power_of_two_from(kColumns), kThreads>;

  T* data;

  __device__ T* at(int row, int column) const { return data + row * kPitch + column; }
  __device__ T* end() const { return at(kRows, 0); }

  // Starts to fetch the rows from `first`. Those from `end` on are zeros.
  __device__ __forceinline__ void fetch(const Head<const T>& x, int first, int end) const {
    const int column = Mine::column(), rows = column < x.columns ? end - first : 0;
    if (column >= kColumns) return;
    if constexpr (kChunked) {
      const T* from = x.at(first + Mine::row(0), column);
#pragma unroll
      for (int i = 0; i < Mine::kCount; ++i, from += Mine::kDown * x.row_stride) {
        if (Mine::has(i)) start_copy(at(Mine::row(i), column), from, Mine::row(i) < rows);
      }
    } else {
#pragma unroll 1
      for (int row = Mine::row(0); row < kRows; row += Mine::kDown) {
        gather<T>(at(row, column), [&](int j) {
          return row < rows && column + j < x.columns ? x.at(first + row, column + j) : nullptr;
        });
      }
    }
  }
};
