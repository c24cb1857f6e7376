// Sums of products in fp64, a tile of outputs to each block. tiles.py says how they fit together.
#include "packing.hpp"
#include "result.hpp"
#include "shares.hpp"

constexpr int kThreads = 256;
constexpr int kWalkRank = 4;
constexpr int kMostPhases = 4;
constexpr int kNoTerm = -(1 << 30);  // Any line's offset leaves it negative.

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
  int along_terms[2];  // For each operand: whether its terms lie closer in memory than its lines.
};

// Contractions whose outputs may be interleaved. The first has the most rows.
struct Phases {
  int count;
  Contraction at[kMostPhases];
};

struct alignas(16) Partial {
  double total, squares;
};

// One operand's part of a tile: its rows or its columns, for kDepth terms.
// Neighbouring threads fetch along whichever is contiguous, and each takes fours along the other.
template <typename Word, int kLines, int kDepth>
struct Panel {
  static constexpr int kFours = kLines * kDepth / 4;
  static constexpr int kTurns = (kFours + kThreads - 1) / kThreads;
  using Fetched = Several<Several<Word, 4>, kTurns>;

  // One is filled while the other is read. The spare bytes keep terms in different banks.
  alignas(16) Word values[2][kDepth][kLines + 32 / sizeof(Word)];
  alignas(16) int of_slots[kLines];
  alignas(16) int of_terms[kThreads];  // Dividing is slow, so threads share the work.
  int in_output[kLines];               // By line.

  __device__ static bool is_idle() { return kFours < kThreads && threadIdx.x >= kFours; }

  __device__ void fetch(Fetched& own, const Word* operand, bool along_terms, int first_term) const {
    if (is_idle()) return;
    const int* terms = of_terms + first_term;
    const int* one = along_terms ? terms + threadIdx.x % kDepth : of_slots + threadIdx.x % kLines;
    const int* fours = along_terms ? of_slots + threadIdx.x / kDepth * 4 * kTurns
                                   : terms + threadIdx.x / kLines * 4 * kTurns;
    const auto others = *reinterpret_cast<const Several<int, 4 * kTurns>*>(fours);
#pragma unroll
    for (int i = 0; i < 4 * kTurns; ++i) {
      own.at[i / 4].at[i % 4] = operand[max(*one + others.at[i], kZeroAt)];
    }
  }

  __device__ void keep(const Fetched& own, bool along_terms, int half) {
    if (is_idle()) return;
    if (along_terms) {
      reinterpret_cast<Fetched*>(values[half][threadIdx.x % kDepth])[threadIdx.x / kDepth] = own;
      return;
    }
#pragma unroll
    for (int i = 0; i < 4 * kTurns; ++i) {
      values[half][threadIdx.x / kLines * 4 * kTurns + i][threadIdx.x % kLines] =
          own.at[i / 4].at[i % 4];
    }
  }
};

template <typename Word, typename Share, int kRows, int kColumns, int kDepth>
struct Tile {
  static constexpr int kTeamsDown = kRows / Share::kRows, kOwn = 4 * Share::kPatches;
  static_assert(kRows * kColumns == kThreads * kOwn, "each output has a thread");

  Panel<Word, kRows, kDepth> rows;
  Panel<Word, kColumns, kDepth> columns;

  __device__ static int top() { return threadIdx.x / Share::kTeam % kTeamsDown * Share::kRows; }
  __device__ static int left() { return threadIdx.x / Share::kTeam / kTeamsDown * Share::kColumns; }

  // A line past the edge reads as the last one does, and has no place in the output.
  __device__ void locate(const Contraction& of, int group, int first_row, int first_column) {
    const Offsets start = of.groups.at(group, of.start);
    __syncthreads();
    if (const int slot = threadIdx.x; slot < kRows) {
      const int line = Share::Rows::line(slot), wanted = first_row + line;
      const Offsets row = of.rows.at(min(wanted, of.rows.count - 1), start);
      rows.of_slots[slot] = row.a;
      rows.in_output[line] = wanted < of.rows.count ? row.out : -1;
    }
    if (const int slot = kThreads - 1 - threadIdx.x; slot < kColumns) {
      const int line = Share::Columns::line(slot), wanted = first_column + line;
      const Offsets column = of.columns.at(min(wanted, of.columns.count - 1), {0, start.b, 0});
      columns.of_slots[slot] = column.b;
      columns.in_output[line] = wanted < of.columns.count ? column.out : -1;
    }
  }

  __device__ void find_terms(const Walk& terms, int first, int end) {
    const int term = first + threadIdx.x;
    const Offsets offsets = term < end ? terms.at(term, {}) : Offsets{kNoTerm, kNoTerm, 0};
    rows.of_terms[threadIdx.x] = offsets.a;
    columns.of_terms[threadIdx.x] = offsets.b;
    __syncthreads();
  }

  __device__ void sum(const Word* a, const Word* b, const Contraction& of, int first, int end,
                      Share& share) {
    const bool a_along_terms = of.along_terms[0], b_along_terms = of.along_terms[1];
    typename decltype(rows)::Fetched of_a;
    typename decltype(columns)::Fetched of_b;
    const auto fetch = [&](int found) {
      rows.fetch(of_a, a, a_along_terms, found);
      columns.fetch(of_b, b, b_along_terms, found);
    };
    const auto keep = [&](int half) {
      rows.keep(of_a, a_along_terms, half);
      columns.keep(of_b, b_along_terms, half);
    };
    find_terms(of.terms, first, end);
    if (first >= end) return;
    fetch(0);
    keep(0);
    fetch(kDepth);
    // Each round adds up its terms, keeps those of the next, and fetches those of the one after.
    // It does the last two between additions, so that the matrix units stay busy meanwhile.
    for (int done = 0, half = 0; done < end - first; done += kDepth, half ^= 1) {
      const int ahead = done + 2 * kDepth, found = unsigned(ahead) % kThreads;
      __syncthreads();
      if (found == 0) find_terms(of.terms, first + ahead, end);
#pragma unroll
      for (int term = 0; term < kDepth; term += 8) {
        share.template add<8>(rows.values[half] + term, top(), columns.values[half] + term, left());
        if (term == kDepth - 16 && done + kDepth < end - first) {
          keep(half ^ 1);
          if (ahead < end - first) fetch(found);
        }
      }
    }
  }

  // Of a thread's kOwn outputs. Negative past the edge.
  __device__ int index_of(int i) const {
    const int row = rows.in_output[top() + Share::row(i / 4, i % 4)];
    const int column = columns.in_output[left() + Share::column(i / 4, i % 4)];
    return (row | column) < 0 ? -1 : row + column;
  }
};

// What is NaN, or may overflow, is left to the plain kernel.
__device__ inline void finish(const Result& result, const SumRule& rule, Index index, Sum sum) {
  if (is_nan(sum.total) || is_nan(sum.carried) || sum.squares > rule.most_squares) {
    result.value[index] = not_a_number();
    *result.has_nan = 1;
  } else {
    result.store(index, sum.result(rule));
  }
}

__device__ inline bool is_plainly_stored(const Result& result, const SumRule& rule) {
  const bool is_limited = rule.exact_squares || is_finite(rule.most_total);
  return result.format.kind <= kBfloat16 &&
         !(is_limited || result.largest_error || result.is_virtual || result.is_only_rounding);
}

// The same with no branch, if `is_plainly_stored`. False if it must be done again by `finish`.
__device__ inline bool finish_quickly(const Result& result, const SumRule& rule, int index,
                                      double total, float squares, double root_unit) {
  const double root = squares * rsqrtf(squares) * root_unit;
  const double error = rule.per_root * root + rule.per_value * fabs(total);
  const ShortError bound = ShortError::of(result.rounded({total, error}).error);
  if (index >= 0) {
    result.value[index] = total;
    result.bound[index] = {squares == 0 ? 0 : bound.word};
  }
  return squares == 0 || root * root < rule.most_squares;
}

// The root of a sum of squares in floats falls short by less than this factor: each of a term's two
// squares may be cut to 11 bits, and each addition to 23.
__device__ inline double slack(int terms) { return 1 + 0x1.02p-10 + terms * 0x1p-23; }

// With `partials`, the result is left to `join_parts`.
template <typename Tile, typename Share>
__device__ __forceinline__ void write(const Tile& tile, const Share& share, double unit,
                                      double root_unit, bool is_quick, Partial* partials,
                                      const Result& result, const SumRule& rule) {
  const auto total = [&](int i) { return share.totals[i / 4][i % 4] * unit; };
  const auto squares = [&](int i) { return share.squares[i / 4][i % 4]; };
  const auto partial = [&](int i) { return Partial{total(i), squares(i) * root_unit * root_unit}; };
  if (partials) {
#pragma unroll
    for (int i = 0; i < Tile::kOwn; ++i) {
      if (const int index = tile.index_of(i); index >= 0) partials[index] = partial(i);
    }
    return;
  }
  if (is_quick) {
    bool is_done = true;
#pragma unroll
    for (int i = 0; i < Tile::kOwn; ++i) {
      is_done &= finish_quickly(result, rule, tile.index_of(i), total(i), squares(i), root_unit);
    }
    if (is_done) return;
  }
  // A copy, so that the share stays in registers though the long `finish` is compiled once.
  Partial sums[Tile::kOwn];
#pragma unroll
  for (int i = 0; i < Tile::kOwn; ++i) sums[i] = partial(i);
#pragma unroll 1
  for (int i = 0; i < Tile::kOwn; ++i) {
    const int index = tile.index_of(i);
    if (index >= 0) finish(result, rule, index, {sums[i].total, sums[i].squares});
  }
}

// `partials` is [part, output], or null.
template <typename Share, int kRows, int kColumns, int kDepth, typename Word>
__device__ __forceinline__ void sum_tiles(const Word* a, const Word* b, const Notes* notes,
                                          const Phases& phases, int parts, Partial* partials,
                                          const Result& result, const SumRule& rule) {
  constexpr bool kInFloats = sizeof(Word) == sizeof(float);
  __shared__ Tile<Word, Share, kRows, kColumns, kDepth> tile;
  const unsigned down = (phases.at[0].rows.count + kRows - 1) / kRows;
  const unsigned across = (phases.at[0].columns.count + kColumns - 1) / kColumns;
  const unsigned items = down * across * phases.at[0].groups.count * parts;
  for (unsigned item = blockIdx.x; item < items; item += gridDim.x) {
    const int layer = item / across / down, part = layer % parts;
    // One after the other, so that their stores meet in the cache.
#pragma unroll 1
    for (int phase = 0; phase < phases.count; ++phase) {
      const Contraction& of = phases.at[phase];
      const int part_terms = (of.terms.count + parts * kDepth - 1) / (parts * kDepth) * kDepth;
      const int first = part * part_terms;
      tile.locate(of, layer / parts, item / across % down * kRows, item % across * kColumns);
      Share share;
      tile.sum(a, b, of, first, min(first + part_terms, of.terms.count), share);
      const double unit = notes->units[0] * notes->units[1];
      write(tile, share, unit, kInFloats ? unit * slack(part_terms) : unit,
            kInFloats && is_plainly_stored(result, rule),
            partials ? partials + part * result.size : nullptr, result, rule);
    }
  }
}

#define TILE_KERNEL(name, Word, blocks, ...)                                           \
  extern "C" __global__ void __launch_bounds__(kThreads, blocks)                       \
      name(const Word* a, const Word* b, const Notes* notes, Phases phases, int parts, \
           Partial* partials, Result result, SumRule rule) {                           \
    sum_tiles<__VA_ARGS__>(a, b, notes, phases, parts, partials, result, rule);        \
  }

TILE_KERNEL(square_tiles_of_floats, float, 2, SquareShare<float>, 64, 64, 32)
TILE_KERNEL(narrow_tiles_of_floats, float, 4, NarrowShare<float>, 128, 8, 16)
TILE_KERNEL(square_tiles_of_doubles, double, 2, SquareShare<double>, 64, 64, 16)
TILE_KERNEL(narrow_tiles_of_doubles, double, 3, NarrowShare<double>, 128, 8, 16)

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
    finish(result, rule, index, sum);
  }
}
