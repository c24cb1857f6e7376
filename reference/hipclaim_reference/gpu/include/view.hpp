// A strided tensor, and the loops that spread its elements over any number of threads.
#pragma once

#include "element.hpp"

#define FOR_EACH_ITEM(item, count)                                                \
  for (Index item = Index(blockIdx.x) * blockDim.x + threadIdx.x; item < (count); \
       item += Index(gridDim.x) * blockDim.x)

constexpr int kMaxRank = 8;

// A value, and how far from it a correct kernel may be. See estimate.py.
struct Estimate {
  double value;
  double error;
};

__device__ inline bool is_undefined(Estimate a) {
  return is_finite(a.value) && !is_finite(a.error);
}

__device__ inline Estimate undefined_if(bool condition, Estimate a) {
  return condition ? Estimate{is_finite(a.value) ? a.value : 0, infinity()} : a;
}

__device__ inline Estimate settled(Estimate a) {
  if (!is_finite(a.value)) return {a.value, a.error == 0 || is_nan(a.value) ? 0.0 : 1.0};
  return {a.value, is_nan(a.error) ? infinity() : a.error};
}

// An error as the upper half of its double, rounded up. A float would overflow where doubles do
// not. Words have the same order as their errors.
struct ShortError {
  unsigned word;

  __device__ static ShortError of(double error) {
    return {unsigned((Bits(__double_as_longlong(fabs(error))) + 0xFFFFFFFFull) >> 32)};
  }

  __device__ operator double() const { return __longlong_as_double(Bits(word) << 32); }
};

// Divides `rest` by `size`, and returns the remainder. 64-bit division is slow on a GPU.
__device__ inline Index take(Index& rest, Index size) {
  const Index quotient = (rest | size) >> 32 ? rest / size : unsigned(rest) / unsigned(size);
  const Index remainder = rest - quotient * size;
  rest = quotient;
  return remainder;
}

struct View {
  void* data;
  const ShortError* error;  // Null for an input, which is exact.
  Format format;
  Index size;
  Index rank;
  Index dims[kMaxRank];
  Index strides[kMaxRank];

  // Of the element at this place in logical, row-major order.
  __device__ Index offset(Index index) const {
    Index offset = 0;
    // Unrolled at every use, this loop would be a quarter of a reference's code.
#pragma unroll 1
    for (int axis = int(rank) - 1; axis > 0; --axis) {
      offset += take(index, dims[axis]) * strides[axis];
    }
    return offset + index * strides[0];
  }

  __device__ double value(Index offset) const {
    return decode(format, read_bits(data, format, offset));
  }

  __device__ Estimate load(Index offset) const {
    return {value(offset), error ? double(error[offset]) : 0.0};
  }

  __device__ Estimate at(Index index) const { return load(offset(index)); }
};
