// Where the elements of a product's matrices lie. The other side is walks.py.
// Offsets and coordinates wrap, since a part of one may be negative.
#pragma once

#include "elements.hpp"

// The elements in 16 bytes. Channels are counted as if they filled whole chunks.
constexpr int kChunkSize = 8;

// It divides numbers below 2^31 by multiplying.
struct Divisor {
  unsigned value, multiplier, shift;

  // Leaves the quotient in `number`.
  __device__ __forceinline__ unsigned remainder(unsigned& number) const {
    const unsigned whole = number;
    number = (__umulhi(whole, multiplier) + whole) >> shift;
    return whole - number * value;
  }
};

struct Move {
  unsigned offset, down, across;
};

struct Place : Move {
  int room;  // How many elements exist from here to the end of the fastest digit.
};

// The rows, the columns or the terms of one matrix, counted by three digits.
struct Walk {
  Divisor middle, fast;
  Move steps[3];
  int count;
  int limit;  // Of the fastest digit. The rest of it is padding.

  __device__ __forceinline__ bool is_flat() const { return fast.value == unsigned(count); }

  __device__ __forceinline__ Place flat_at(int number) const {
    const Move& step = steps[2];
    return {{number * step.offset, number * step.down, number * step.across}, limit - number};
  }

  __device__ __forceinline__ Place at(int number) const {
    unsigned slow = number;
    const unsigned low = fast.remainder(slow), between = middle.remainder(slow);
    const auto sum = [&](unsigned Move::* part) {
      return slow * steps[0].*part + between * steps[1].*part + low * steps[2].*part;
    };
    return {{sum(&Move::offset), sum(&Move::down), sum(&Move::across)},
            number < count ? limit - int(low) : 0};
  }
};

// Its lines are the rows of A, or the columns of B. Outside its image are zeros.
struct Operand {
  Walk lines, terms;
  Move origin;
  unsigned group, height, width;
};

struct Result {
  Walk rows, columns;
  unsigned origin, group;
  bool along_rows;  // Whether neighbours in memory are in one column.
  bool in_chunks;   // Whether a chunk of a row lies whole and aligned in memory.
};

struct Product {
  Operand a, b;
  Result c;
  Divisor column_tiles, row_tiles, groups;
  int splits, split_steps;
  unsigned sums;  // Where its own start among the split sums: [split][group][row][column].

  __device__ __forceinline__ unsigned sums_at(int split, int group, int row, int column) const {
    return sums + ((split * groups.value + group) * c.rows.count + row) * c.columns.count + column;
  }
};

// One for each phase of a data gradient's stride. `blockIdx.y` chooses.
template <int kCount>
struct Products {
  Product each[kCount];

  __device__ __forceinline__ const Product& own() const {
    return each[kCount > 1 ? blockIdx.y : 0];
  }
};
