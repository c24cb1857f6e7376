// A forward convolution over rows and columns. The other side is solvers/planar.py.
// Counts and places fit in an int, and offsets have 64 bits. Types are run-time values.
#pragma once

#include "work.hpp"

struct Axis {
  int inputs, taps, outputs, stride, dilation, padding;

  // Where in the input an output's window starts.
  __device__ __forceinline__ int start(int output) const { return output * stride - padding; }
  __device__ __forceinline__ bool holds(int input) const { return input >= 0 && input < inputs; }
};

// Strides. `outer` steps through images, or through the filters of a group.
struct Layout {
  Index origin, outer, group, channel, row, column;
  ElementType type;

  __device__ __forceinline__ Index at(int n, int g, int c, int i, int j) const {
    return origin + n * outer + g * group + c * channel + i * row + j * column;
  }
};

struct Planar {
  Layout x, w, y;
  Axis rows, columns;
  int images, groups, channels, filters;  // The last two are those of one group.

  // 0 in the padding.
  __device__ __forceinline__ float input(const void* data, int n, int g, int c, int i,
                                         int j) const {
    return rows.holds(i) && columns.holds(j) ? load(data, x.type, x.at(n, g, c, i, j)) : 0.0f;
  }

  __device__ __forceinline__ float weight(const void* data, int k, int g, int c, int i,
                                          int j) const {
    return load(data, w.type, w.at(k, g, c, i, j));
  }
};

__device__ __forceinline__ int tiles_in(int size, int tile) { return (size + tile - 1) / tile; }

// Takes a flat index apart, from its fastest digit.
struct Digits {
  unsigned rest;

  __device__ __forceinline__ explicit Digits(Index number) : rest(static_cast<unsigned>(number)) {}

  __device__ __forceinline__ int take(unsigned base) {
    const unsigned digit = rest % base;
    rest /= base;
    return digit;
  }
};
