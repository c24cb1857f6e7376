// A block multiplies one tile, for one split of the terms. Its threads form a square, and each
// keeps up to 8 x 8 sums in registers while the next terms are on their way to shared memory.
// Defines: INPUT_TYPE; TILE_ROWS and TILE_COLUMNS, 64 or 128; and for each operand, whether
// neighbouring threads read neighbouring terms: PLAIN_ALONG_TERMS, GATHERED_ALONG_TERMS.
#include "spaces.hpp"

using Input = INPUT_TYPE;

constexpr int kSide = 16, kThreads = kSide * kSide;
constexpr int kVector = 4, kBand = kSide * kVector;
// Keeps vectors aligned, and moves each term to other banks.
constexpr int kPadding = 4;

// A thread owns every 16th line of a tile, so that neighbours store neighbouring results. In
// shared memory those lines stand side by side, four at a time, so that it reads them as a vector.
__device__ __forceinline__ int slot_of(int line) {
  return line / kBand * kBand + line % kSide * kVector + line % kBand / kSide;
}
__device__ __forceinline__ int line_in(int slot) {
  return slot / kBand * kBand + slot % kVector * kSide + slot % kBand / kVector;
}

// One thread's share of bringing an operand's tiles into shared memory.
template <int kLines, bool kAlongTerms, bool kGathered>
struct Loader {
  static constexpr int kLoads = kLines * kTileTerms / kThreads;
  static constexpr int kOwnLines = kAlongTerms ? kLoads : 1;
  using Tile = float[kTileTerms][kLines + kPadding];

  unsigned offset[kOwnLines], down[kOwnLines], across[kOwnLines];
  float fetched[kLoads];

  __device__ __forceinline__ static int slot(int load) {
    return kAlongTerms ? threadIdx.x / kTileTerms + load * (kThreads / kTileTerms)
                       : slot_of(threadIdx.x % kLines);
  }

  __device__ __forceinline__ static int term(int load) {
    return kAlongTerms ? threadIdx.x % kTileTerms : threadIdx.x / kLines * kLoads + load;
  }

  // Lines past the end repeat the last one; their sums are never stored.
  __device__ __forceinline__ Loader(const Place* table, int first, int count, unsigned origin) {
#pragma unroll
    for (int own = 0; own < kOwnLines; ++own) {
      const Place line = table[min(first + line_in(slot(own)), count - 1)];
      offset[own] = origin + line.first;
      down[own] = line.down;
      across[own] = line.across;
    }
  }

  __device__ __forceinline__ void fetch(const Product& p, const Input* __restrict__ data,
                                        const Place* __restrict__ terms, int first_term) {
#pragma unroll
    for (int load = 0; load < kLoads; ++load) {
      const int own = kAlongTerms ? load : 0;
      const Place step = terms[first_term + term(load)];
      bool is_real = first_term + term(load) < p.terms;
      if (kGathered) {
        is_real &= (down[own] + step.down < p.height) & (across[own] + step.across < p.width);
      }
      const unsigned at = offset[own] + (kGathered ? step.second : step.first);
      fetched[load] = is_real ? widened(data[at]) : 0.0f;
    }
  }

  __device__ __forceinline__ void put(Tile& tile) const {
#pragma unroll
    for (int load = 0; load < kLoads; ++load) tile[term(load)][slot(load)] = fetched[load];
  }
};

using PlainLoader = Loader<TILE_ROWS, PLAIN_ALONG_TERMS, false>;
using GatheredLoader = Loader<TILE_COLUMNS, GATHERED_ALONG_TERMS, true>;

constexpr int kOwnRows = TILE_ROWS / kSide, kOwnColumns = TILE_COLUMNS / kSide;

template <int kCount>
__device__ __forceinline__ void read_own(const float* lines, int position, float (&own)[kCount]) {
#pragma unroll
  for (int band = 0; band < kCount / kVector; ++band) {
    const float4 four = *reinterpret_cast<const float4*>(lines + band * kBand + position * kVector);
    own[band * kVector] = four.x;
    own[band * kVector + 1] = four.y;
    own[band * kVector + 2] = four.z;
    own[band * kVector + 3] = four.w;
  }
}

struct Sums {
  float of[kOwnRows][kOwnColumns] = {};
  int row, column;  // This thread's place in the square.

  __device__ __forceinline__ void add(const PlainLoader::Tile& plain,
                                      const GatheredLoader::Tile& gathered) {
#pragma unroll
    for (int term = 0; term < kTileTerms; ++term) {
      float left[kOwnRows], right[kOwnColumns];
      read_own(plain[term], row, left);
      read_own(gathered[term], column, right);
#pragma unroll
      for (int i = 0; i < kOwnRows; ++i) {
#pragma unroll
        for (int j = 0; j < kOwnColumns; ++j) of[i][j] += left[i] * right[j];
      }
    }
  }

  // Calls `write(offset, sum)` for each that is inside the matrix.
  template <typename RowOffset, typename ColumnOffset, typename Write>
  __device__ __forceinline__ void each(const Product& p, int first_row, int first_column,
                                       RowOffset row_offset, ColumnOffset column_offset,
                                       Write write) const {
    unsigned across[kOwnColumns];
#pragma unroll
    for (int j = 0; j < kOwnColumns; ++j) {
      across[j] = column_offset(min(first_column + column + j * kSide, p.columns - 1));
    }
#pragma unroll
    for (int i = 0; i < kOwnRows; ++i) {
      if (first_row + row + i * kSide >= p.rows) continue;
      const unsigned start = row_offset(first_row + row + i * kSide);
#pragma unroll
      for (int j = 0; j < kOwnColumns; ++j) {
        if (first_column + column + j * kSide < p.columns) write(start + across[j], of[i][j]);
      }
    }
  }
};

__device__ __forceinline__ void write_sums(const Sums& sums, const Product& p, Place* tables,
                                           void* result, int first_row, int first_column, int group,
                                           int split) {
  if (p.splits > 1 && !p.by_atomics) {
    float* parts = p.split_sums(tables) + p.split_offset(split * p.groups + group, 0, 0);
    sums.each(
        p, first_row, first_column, [&](int row) { return p.split_offset(0, row, 0); },
        [&](int column) { return p.split_offset(0, 0, column); },
        [&](unsigned at, float sum) { parts[at] = sum; });
    return;
  }
  const auto write_all = [&](auto write) {
    sums.each(
        p, first_row, first_column,
        [&](int row) { return group * p.group.result + tables[row].second; },
        [&](int column) { return p.column_table(tables)[column].second; }, write);
  };
  // The choice is made once, outside the unrolled loops.
  if (p.by_atomics) {
    write_all([&](unsigned at, float sum) { atomicAdd(static_cast<float*>(result) + at, sum); });
  } else if (p.result_type == kFloat) {
    write_all([&](unsigned at, float sum) { store(result, kFloat, at, sum); });
  } else if (p.result_type == kHalf) {
    write_all([&](unsigned at, float sum) { store(result, kHalf, at, sum); });
  } else {
    write_all([&](unsigned at, float sum) { store(result, kBfloat16, at, sum); });
  }
}

extern "C" __global__ void __launch_bounds__(kThreads, 2)
    multiply(Product p, Place* tables, void* result, const Input* __restrict__ plain,
             const Input* __restrict__ gathered) {
  __shared__ __align__(16) PlainLoader::Tile plain_tiles[2];
  __shared__ __align__(16) GatheredLoader::Tile gathered_tiles[2];

  // Rows count fastest, so that blocks which run together share the larger operand.
  const int row_tiles = (p.rows + TILE_ROWS - 1) / TILE_ROWS;
  const int column_tiles = (p.columns + TILE_COLUMNS - 1) / TILE_COLUMNS;
  const int first_row = blockIdx.x % row_tiles * TILE_ROWS;
  const int first_column = blockIdx.x / row_tiles % column_tiles * TILE_COLUMNS;
  const int group = blockIdx.x / row_tiles / column_tiles % p.groups;
  const int split = blockIdx.x / row_tiles / column_tiles / p.groups;
  const int first_tile = Index(p.term_tiles()) * split / p.splits;
  const int end_tile = Index(p.term_tiles()) * (split + 1) / p.splits;

  const Place* terms = p.term_table(tables);
  PlainLoader left(tables, first_row, p.rows, group * p.group.plain);
  GatheredLoader right(p.column_table(tables), first_column, p.columns, group * p.group.gathered);
  Sums sums;
  sums.row = p.result_along_rows ? threadIdx.x % kSide : threadIdx.x / kSide;
  sums.column = p.result_along_rows ? threadIdx.x / kSide : threadIdx.x % kSide;

  if (first_tile < end_tile) {
    left.fetch(p, plain, terms, first_tile * kTileTerms);
    right.fetch(p, gathered, terms, first_tile * kTileTerms);
  }
  // With two buffers, one barrier for each tile is enough.
  for (int tile = first_tile; tile < end_tile; ++tile) {
    left.put(plain_tiles[tile % 2]);
    right.put(gathered_tiles[tile % 2]);
    __syncthreads();
    if (tile + 1 < end_tile) {
      left.fetch(p, plain, terms, (tile + 1) * kTileTerms);
      right.fetch(p, gathered, terms, (tile + 1) * kTileTerms);
    }
    sums.add(plain_tiles[tile % 2], gathered_tiles[tile % 2]);
  }
  write_sums(sums, p, tables, result, first_row, first_column, group, split);
}
