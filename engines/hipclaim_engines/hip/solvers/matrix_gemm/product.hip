// A convolution's product on matrix cores: a block for each split of each tile's sums.
// Defines: INPUT_TYPE; SHAPE, the arguments of `BlockProduct`; DIRECTION.
#include "block_product.hpp"
#include "walks.hpp"

#if MATRIX_CORES && defined(SHAPE)

enum Direction { forward, data_gradient, weight_gradient };

using Input = INPUT_TYPE;
using Block = BlockProduct<Input, Input, SHAPE>;
constexpr int kShape[] = {SHAPE};
constexpr int kRows = kShape[0], kColumns = kShape[1], kDepth = kShape[2];

// Channels lie in whole chunks, and are either the fastest digit of the terms or that of the lines.
// So a thread has one term and several lines, or one line and several terms.
template <int kLines, bool kAlongTerms, bool kHasImage>
class Fetch {
 public:
  static constexpr bool kTermsContiguous = kAlongTerms;
  static constexpr int kWidth = kAlongTerms ? kDepth : kLines;
  using Mine = Chunks<Input, kAlongTerms ? kLines : kDepth, kWidth, Block::kThreads>;

  __device__ __forceinline__ Fetch(const Operand& operand, const Input* data, int group,
                                   int first_line, int first_term)
      : operand_(operand), data_(data), term_(first_term) {
#pragma unroll
    for (int i = 0; i < kOwnLines; ++i) {
      // The lines of the operand with no image are channels alone.
      const int number = first_line + (kAlongTerms ? Mine::row(i) : Mine::column());
      Place line = kHasImage ? operand.lines.at(number) : operand.lines.flat_at(number);
      if (line.room <= 0) line = {};  // Its sums are dropped, so the first line may stand in.
      const Move& origin = operand.origin;
      lines_[i] = {line.offset + origin.offset + group * operand.group, line.down + origin.down,
                   line.across + origin.across};
    }
  }

  __device__ __forceinline__ void operator()(SharedTile<Input, kWidth> tile) {
    const Walk& terms = operand_.terms;
    if (terms.is_flat()) {
      fill(tile, [&](int term) { return terms.flat_at(term); });
    } else {
      fill(tile, [&](int term) { return terms.at(term); });
    }
    term_ += kDepth;
  }

 private:
  static constexpr int kOwnLines = kAlongTerms ? Mine::kCount : 1;

  template <typename Locate>
  __device__ __forceinline__ void fill(SharedTile<Input, kWidth> tile, Locate locate) const {
#pragma unroll
    for (int i = 0; i < Mine::kCount; ++i) {
      const Move& line = lines_[kAlongTerms ? i : 0];
      const Place term = locate(term_ + (kAlongTerms ? Mine::column() : Mine::row(i)));
      const bool is_inside = !kHasImage | ((line.down + term.down < operand_.height) &
                                           (line.across + term.across < operand_.width));
      // Rows that are eight apart have their chunks in one order.
      Input* to = Mine::kDown % 8
                      ? tile.at(Mine::row(i), Mine::column())
                      : tile.at(Mine::row(0), Mine::column()) + i * Mine::kDown * kWidth;
      const Input* from = data_ + (line.offset + term.offset);
      if (Mine::has(i)) start_copy(to, from, is_inside & (term.room > 0));
    }
  }

  const Operand& operand_;
  const Input* data_;
  int term_;
  Move lines_[kOwnLines];
};

// x or dy is A, so that the result's channels are its columns. For the weights, dy is A and x is B.
constexpr bool kForWeights = DIRECTION == weight_gradient;
using FetchA = Fetch<kRows, !kForWeights, !kForWeights>;
using FetchB = Fetch<kColumns, DIRECTION == forward, kForWeights>;
using ResultTile = SharedTile<Input, kColumns>;

__device__ __forceinline__ void write_in_chunks(const Result& c, Input* result, ResultTile tile,
                                                unsigned origin, int first_row, int first_column) {
  using Mine = Chunks<Input, kRows, kColumns, Block::kThreads>;
  const Place column = c.columns.at(first_column + Mine::column());
  if (column.room <= 0) return;
#pragma unroll 4
  for (int i = 0; i < Mine::kCount; ++i) {
    const int number = first_row + Mine::row(i);
    const Place row = c.rows.is_flat() ? c.rows.flat_at(number) : c.rows.at(number);
    if (Mine::has(i) && row.room > 0) {
      *reinterpret_cast<Chunk*>(result + (origin + row.offset + column.offset)) =
          *reinterpret_cast<const Chunk*>(tile.at(Mine::row(i), Mine::column()));
    }
  }
}

__device__ __forceinline__ void write_singly(const Result& c, Input* result, ResultTile tile,
                                             unsigned origin, int first_row, int first_column) {
  constexpr unsigned kAcross = kColumns / kChunkSize;
#pragma unroll 1
  for (unsigned item = threadIdx.x; item < kRows * kAcross; item += Block::kThreads) {
    const int down = c.along_rows ? item % kRows : item / kAcross;
    const int across = kChunkSize * (c.along_rows ? item / kRows : item % kAcross);
    const Place row = c.rows.at(first_row + down), column = c.columns.at(first_column + across);
    if (row.room <= 0) continue;
    const Chunk chunk = *reinterpret_cast<const Chunk*>(tile.at(down, across));
#pragma unroll
    for (int i = 0; i < kChunkSize; ++i) {
      const unsigned offset = origin + row.offset + column.offset + i * c.columns.steps[2].offset;
      const unsigned short bits = chunk.words[i / 2] >> (i % 2 * 16);
      if (i < column.room) reinterpret_cast<unsigned short*>(result)[offset] = bits;
    }
  }
}

// It writes the split sums if it is given room for them, and else the result.
extern "C" __global__ void __launch_bounds__(Block::kThreads)
    convolve_tiles(const Products<DIRECTION == data_gradient ? 4 : 1> products, const Input* a,
                   const Input* b, Input* result, float* sums) {
  extern __shared__ __attribute__((aligned(128))) Chunk stages[];
  const Product& p = products.own();
  // Columns count fastest, so that blocks which run together share the larger operand.
  unsigned split = blockIdx.x;
  const int first_column = kColumns * p.column_tiles.remainder(split);
  const int first_row = kRows * p.row_tiles.remainder(split);
  const int group = p.groups.remainder(split);
  if (int(split) >= p.splits) return;  // Another phase has more tiles.
  const int first_term = split * p.split_steps * kDepth;
  const int steps = min(p.split_steps, (p.a.terms.count - first_term + kDepth - 1) / kDepth);

  auto own = Block::multiply(FetchA(p.a, a, group, first_row, first_term),
                             FetchB(p.b, b, group, first_column, first_term), steps);
  if (sums) {
    return own.each_run([&](int row, int column, const Run& values) {
      row += first_row, column += first_column;
      if (row < p.c.rows.count && column < p.c.columns.count) {
        store_run(sums + p.sums_at(split, group, row, column), values);
      }
    });
  }

  // Results go through the stages, once every wave is done with them, to be written in chunks.
  const ResultTile tile{reinterpret_cast<Input*>(stages)};
  __syncthreads();
  own.each_run([&](int row, int column, const Run& run) { store_run(tile.at(row, column), run); });
  __syncthreads();
  const unsigned origin = p.c.origin + group * p.c.group;
  if (p.c.in_chunks) {
    write_in_chunks(p.c, result, tile, origin, first_row, first_column);
  } else {
    write_singly(p.c, result, tile, origin, first_row, first_column);
  }
}

#endif
