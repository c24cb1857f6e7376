// Sums of products in fp64, a tile of outputs to each block. tiles.py says how they fit together.
#include "result.hpp"

constexpr int kThreads = 256;
constexpr int kDepth = 16;  // The terms that a block holds at once.
constexpr int kWalkRank = 4;

enum Plane { kValue, kError, kSize, kSizeAndError };

struct Padding {
  int size;
  int dims[kMaxRank];
  int before[kMaxRank];
  // To multiply and then shift by these is to divide by `dims`, but quicker.
  unsigned multipliers[kMaxRank];
  int shifts[kMaxRank];
};

// Products of these, and of their squares, neither overflow nor underflow.
__device__ inline bool is_ordinary(double value) {
  return value == 0 || (fabs(value) > 0x1p-240 && fabs(value) < 0x1p240);
}

__device__ inline double plane_of(Estimate known, int plane) {
  if (plane == kValue) return known.value;
  if (plane == kError) return known.error;
  return fabs(known.value) + (plane == kSizeAndError ? known.error : 0);
}

extern "C" __global__ void pack(View operand, Padding padding, int plane, double* packed) {
  FOR_EACH_ITEM(index, padding.size) {
    unsigned rest = index;
    Index offset = 0;
    bool is_within = true;
#pragma unroll
    for (int axis = kMaxRank - 1; axis >= 0; --axis) {
      if (axis >= int(operand.rank)) continue;
      const unsigned quotient = Bits(rest) * padding.multipliers[axis] >> padding.shifts[axis];
      const int place = int(rest - quotient * padding.dims[axis]) - padding.before[axis];
      rest = quotient;
      is_within &= Bits(place) < Bits(operand.dims[axis]);
      offset += place * operand.strides[axis];
    }
    const double value = is_within ? plane_of(operand.load(offset), plane) : 0;
    packed[index] = is_ordinary(value) ? value : not_a_number();
  }
}

// In the two packed operands, and in the output.
struct Offsets {
  int a, b, out;

  __device__ Offsets moved(Offsets step, int times) const {
    return {a + step.a * times, b + step.b * times, out + step.out * times};
  }
};

// Nested loops, the innermost first.
struct Walk {
  int count;
  int rank;
  int sizes[kWalkRank];
  Offsets steps[kWalkRank];

  __device__ Offsets at(unsigned index, Offsets from) const {
#pragma unroll
    for (int axis = 0; axis < kWalkRank; ++axis) {
      if (axis + 1 >= rank) return from.moved(steps[axis], index);
      from = from.moved(steps[axis], index % sizes[axis]);
      index /= sizes[axis];
    }
    return from;
  }
};

struct Contraction {
  Offsets start;
  Walk groups, rows, columns, terms;
};

struct Partial {
  double total, squares;
};

// One operand's share of a tile: its rows or its columns, for kDepth terms.
template <int kLines>
struct Panel {
  static constexpr int kLinesAtOnce = kThreads / kDepth;
  static constexpr int kFetches = (kLines + kLinesAtOnce - 1) / kLinesAtOnce;

  // The spare 4 keep neighbouring terms in different banks.
  alignas(16) double values[kDepth][kFetches * kLinesAtOnce + 4];
  int in_operand[kLines];
  int in_output[kLines];

  // 32 threads fetch 4 terms of 8 lines, which suits memory whichever of the two is contiguous.
  __device__ static int own_term() { return threadIdx.x % 4 + threadIdx.x / 32 % 4 * 4; }
  __device__ static int own_line(int fetch) {
    return threadIdx.x % 32 / 4 + threadIdx.x / 128 * 8 + fetch * kLinesAtOnce;
  }

  struct Fetched {
    double values[kFetches];
  };

  __device__ Fetched fetch(const double* operand, int term_offset, bool is_term) const {
    Fetched own;
#pragma unroll
    for (int i = 0; i < kFetches; ++i) {
      own.values[i] = is_term ? operand[in_operand[own_line(i) % kLines] + term_offset] : 0;
    }
    return own;
  }

  __device__ void keep(const Fetched& own) {
#pragma unroll
    for (int i = 0; i < kFetches; ++i) values[own_term()][own_line(i)] = own.values[i];
  }
};

// 16 x 8 outputs, shared among 32 threads as NVIDIA's matrix instruction shares them.
struct Patch {
  static constexpr int kRows = 16, kColumns = 8, kTerms = 4, kOwn = 4;

  double totals[kOwn] = {}, squares[kOwn] = {};

  __device__ static int row(int own) { return threadIdx.x % 32 / 4 + own / 2 * 8; }
  __device__ static int column(int own) { return threadIdx.x % 4 * 2 + own % 2; }

#if __CUDA_ARCH__ >= 900
  template <typename A, typename B>
  __device__ void add(const A& a, int top, const B& b, int left, int first_term) {
    const int term = first_term + threadIdx.x % 4;
    const double upper = a[term][top + row(0)], lower = a[term][top + row(2)];
    const double factor = b[term][left + row(0)];
    multiply_add(totals, upper, lower, factor);
    multiply_add(squares, upper * upper, lower * lower, factor * factor);
  }

  __device__ static void multiply_add(double (&sums)[kOwn], double upper, double lower, double b) {
    asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, "
        "{%0,%1,%2,%3};"
        : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
        : "d"(upper), "d"(lower), "d"(b));
  }
#else
  template <typename A, typename B>
  __device__ void add(const A& a, int top, const B& b, int left, int first_term) {
#pragma unroll
    for (int term = first_term; term < first_term + kTerms; ++term) {
#pragma unroll
      for (int own = 0; own < kOwn; ++own) {
        const double x = a[term][top + row(own)], y = b[term][left + column(own)];
        totals[own] += x * y;
        squares[own] += (x * x) * (y * y);
      }
    }
  }
#endif
};

// Each 32 threads have kDown x kAcross patches of the tile.
template <int kRows, int kColumns, int kDown, int kAcross>
struct Tile {
  static constexpr int kPatches = kDown * kAcross;
  static constexpr int kTeamsDown = kRows / (kDown * Patch::kRows);
  static_assert(kRows * kColumns == kThreads * kPatches * Patch::kOwn, "each output has a thread");

  Panel<kRows> rows;
  Panel<kColumns> columns;
  Offsets of_terms[kThreads];  // Dividing is slow, so threads share the work of finding these.

  __device__ static int top(int patch) {
    return (threadIdx.x / 32 % kTeamsDown * kDown + patch % kDown) * Patch::kRows;
  }
  __device__ static int left(int patch) {
    return (threadIdx.x / 32 / kTeamsDown * kAcross + patch / kDown) * Patch::kColumns;
  }

  // A line past the edge reads as the last one does, and has no place in the output.
  __device__ void locate(const Contraction& of, int group, int first_row, int first_column) {
    const Offsets start = of.groups.at(group, of.start);
    const int line = threadIdx.x;
    __syncthreads();
    if (line < kRows) {
      const Offsets row = of.rows.at(min(first_row + line, of.rows.count - 1), start);
      rows.in_operand[line] = row.a;
      rows.in_output[line] = first_row + line < of.rows.count ? row.out : -1;
    }
    if (line < kColumns) {
      const int wanted = first_column + line;
      const Offsets column = of.columns.at(min(wanted, of.columns.count - 1), {0, start.b, 0});
      columns.in_operand[line] = column.b;
      columns.in_output[line] = wanted < of.columns.count ? column.out : -1;
    }
    __syncthreads();
  }

  __device__ void sum(const double* a, const double* b, const Walk& terms, int first, int end,
                      Patch (&patches)[kPatches]) {
    // Each round fetches its terms, and adds up those of the round before while they arrive.
    for (int next = first; next < end + kDepth; next += kDepth) {
      const int term = next + rows.own_term(), found = (next - first) % kThreads;
      if (found == 0) {
        if (next + int(threadIdx.x) < end) of_terms[threadIdx.x] = terms.at(next + threadIdx.x, {});
        __syncthreads();
      }
      const Offsets offsets = term < end ? of_terms[found + rows.own_term()] : Offsets{};
      const auto of_a = rows.fetch(a, offsets.a, term < end);
      const auto of_b = columns.fetch(b, offsets.b, term < end);
      if (next > first) add_kept_terms(patches);
      __syncthreads();
      rows.keep(of_a);
      columns.keep(of_b);
      __syncthreads();
    }
  }

  __device__ void add_kept_terms(Patch (&patches)[kPatches]) const {
#pragma unroll
    for (int term = 0; term < kDepth; term += Patch::kTerms) {
#pragma unroll
      for (int p = 0; p < kPatches; ++p) {
        patches[p].add(rows.values, top(p), columns.values, left(p), term);
      }
    }
  }

  template <typename Store>
  __device__ void write(const Patch (&patches)[kPatches], Store store) const {
    // A copy, so that the patches stay in registers though the long `store` is compiled once.
    Partial sums[kPatches * Patch::kOwn];
#pragma unroll
    for (int i = 0; i < kPatches * Patch::kOwn; ++i) {
      const Patch& patch = patches[i / Patch::kOwn];
      sums[i] = {patch.totals[i % Patch::kOwn], patch.squares[i % Patch::kOwn]};
    }
#pragma unroll 1
    for (int i = 0; i < kPatches * Patch::kOwn; ++i) {
      const int patch = i / Patch::kOwn, own = i % Patch::kOwn;
      const int row = rows.in_output[top(patch) + Patch::row(own)];
      const int column = columns.in_output[left(patch) + Patch::column(own)];
      if (row >= 0 && column >= 0) store(row + column, sums[i]);
    }
  }
};

// With `partials`, which is [part, output], the result is left to `join_parts`.
template <int kRows, int kColumns, int kDown, int kAcross>
__device__ inline void sum_tiles(const double* a, const double* b, const Contraction& of, int parts,
                                 Partial* partials, const Result& result, const SumRule& rule) {
  __shared__ Tile<kRows, kColumns, kDown, kAcross> tile;
  const unsigned down = (of.rows.count + kRows - 1) / kRows;
  const unsigned across = (of.columns.count + kColumns - 1) / kColumns;
  const int part_terms = (of.terms.count + parts * kDepth - 1) / (parts * kDepth) * kDepth;
  const unsigned items = down * across * of.groups.count * parts;
  for (unsigned item = blockIdx.x; item < items; item += gridDim.x) {
    const int layer = item / across / down, part = layer % parts, first = part * part_terms;
    tile.locate(of, layer / parts, item / across % down * kRows, item % across * kColumns);
    Patch patches[kDown * kAcross];
    tile.sum(a, b, of.terms, first, min(first + part_terms, of.terms.count), patches);
    tile.write(patches, [&](int index, Partial sum) {
      if (partials) {
        partials[part * result.size + index] = sum;
      } else {
        result.store(index, Sum{sum.total, sum.squares}.result(rule));
      }
    });
  }
}

extern "C" __global__ void __launch_bounds__(kThreads, 2)
    square_tiles(const double* a, const double* b, Contraction of, int parts, Partial* partials,
                 Result result, SumRule rule) {
  sum_tiles<64, 64, 2, 2>(a, b, of, parts, partials, result, rule);
}

extern "C" __global__ void __launch_bounds__(kThreads, 4)
    narrow_tiles(const double* a, const double* b, Contraction of, int parts, Partial* partials,
                 Result result, SumRule rule) {
  sum_tiles<128, 8, 1, 1>(a, b, of, parts, partials, result, rule);
}

// The first `parts` of `partials` are of the values; any further ones are of the carried errors.
extern "C" __global__ void join_parts(const Partial* partials, int parts, int all_parts,
                                      Result result, SumRule rule) {
  FOR_EACH_ITEM(index, result.size) {
    Sum sum;
#pragma unroll 8
    for (int part = 0; part < parts; ++part) {
      const Partial partial = partials[part * result.size + index];
      sum.total += partial.total;
      sum.squares += partial.squares;
    }
    for (int part = parts; part < all_parts; ++part) {
      sum.carried += partials[part * result.size + index].total;
    }
    if (is_nan(sum.carried)) sum.total = sum.carried;
    result.store(index, sum.result(rule));
  }
}
