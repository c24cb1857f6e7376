// A block's product of matrices, through stages in shared memory: later stages are fetched while
// the matrix cores work on the first. Its user says how operands are fetched and results stored.
#pragma once

#include "tile_product.hpp"

#if MATRIX_CORES

using Run = float[TileSums::kRun];

// Rounds and writes neighbours in one access. `to` is aligned to their whole size.
template <typename Out>
__device__ __forceinline__ void store_run(Out* to, const Run& values) {
  constexpr int kBytes = TileSums::kRun * sizeof(Out);
  if constexpr (TileSums::kRun == 1) {
    *to = Out(values[0]);
  } else {
    struct alignas(kBytes < 16 ? kBytes : 16) Words {
      unsigned words[kBytes / 4];
    } run;
#pragma unroll
    for (int i = 0; i < kBytes / 4; ++i) {
      if constexpr (sizeof(Out) == 4) {
        run.words[i] = __float_as_uint(values[i]);
      } else {
        run.words[i] = packed<Out>(values[2 * i], values[2 * i + 1]);
      }
    }
    *reinterpret_cast<Words*>(to) = run;
  }
}

// It needs kStages * (kRows + kColumns) * kDepth elements of dynamic shared memory.
template <typename A, typename B, int kRows, int kColumns, int kDepth, int kWavesDown,
          int kWavesAcross, int kStages>
class BlockProduct {
 public:
  static constexpr int kThreads = kWavesDown * kWavesAcross * kWave;

  // `fetch(tile)` fills a `SharedTile` with the next `kDepth` terms, or starts the copies that
  // will. The tile has a row for each line if the fetcher's `kTermsContiguous`, and else for each
  // term. `store(row, column, run)` gets each `Run` of the block's outputs.
  template <typename FetchA, typename FetchB, typename Store>
  __device__ __forceinline__ static void run(FetchA fetch_a, FetchB fetch_b, int steps,
                                             Store store) {
    using InA = Staged<A, kRows, FetchA::kTermsContiguous, 0>;
    using InB = Staged<B, kColumns, FetchB::kTermsContiguous, kRows>;
    const unsigned wave = threadIdx.x / kWave;
    const int row = wave / kWavesAcross * kDown * kTile;
    const int column = wave % kWavesAcross * kAcross * kTile;

#pragma unroll 1
    for (int stage = 0; stage < kStages - 1; ++stage) {
      if (stage < steps) {
        fetch_a(InA::tile(stage));
        fetch_b(InB::tile(stage));
      }
      commit_copies();
    }

    TileSums sums[kDown][kAcross] = {};
    Slice slices[kHeld] = {};
    int stage = 0, spare = kStages - 1;
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      // Past this barrier the stage is whole, and no wave reads the spare one any more.
      await_copies<kStages - 2>();
      __syncthreads();
      const bool has_more = step + kStages - 1 < steps;
#pragma unroll
      for (int number = 0; number < kSlices; ++number) {
        InA::load(slices[number % kHeld].a, stage, row, number);
        InB::load(slices[number % kHeld].b, stage, column, number);
        if (has_more && number == 0) fetch_a(InA::tile(spare));
        if (has_more && number == 1) fetch_b(InB::tile(spare));
        multiply(sums, slices[(number + 1) % kHeld]);
      }
      commit_copies();
      spare = stage;
      stage = stage == kStages - 1 ? 0 : stage + 1;
    }
    if constexpr (kHeld == 2) multiply(sums, slices[1]);
    finish(sums, row, column, store);
  }

 private:
  static constexpr int kDown = kRows / kWavesDown / kTile;
  static constexpr int kAcross = kColumns / kWavesAcross / kTile;
  static constexpr int kSlices = kDepth / kTileDepth<A>;
#ifdef TILES_NVIDIA
  // One slice is loaded while the one before it, which at first is all zeros, is multiplied.
  static constexpr int kHeld = 2;
#else
  static constexpr int kHeld = 1;  // A second would not fit in RDNA's registers.
#endif
  static_assert(sizeof(A) == sizeof(B) && kStages >= 2 && kSlices % 2 == 0);
  static_assert(kRows % (kWavesDown * kTile) == 0 && kColumns % (kWavesAcross * kTile) == 0);

  // A wave's operands, one instruction deep.
  struct Slice {
    TileA<A> a[kDown];
    TileB<B> b[kAcross];
  };

  template <typename T, int kLines, bool kTermsContiguous, int kLinesBefore>
  struct Staged {
    using Tile = SharedTile<T, kTermsContiguous ? kDepth : kLines>;

    __device__ __forceinline__ static Tile tile(int stage) {
      extern __shared__ __attribute__((aligned(128))) Chunk stages[];
      const int chunk = (stage * (kRows + kColumns) + kLinesBefore) * (kDepth / kChunk<T>);
      return {reinterpret_cast<T*>(stages + chunk)};
    }

    template <typename Operand, int kCount>
    __device__ __forceinline__ static void load(Operand (&operands)[kCount], int stage, int line,
                                                int slice) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        if constexpr (kTermsContiguous) {
          operands[i].load(tile(stage), line + i * kTile, slice * kTileDepth<T>);
        } else {
          operands[i].load_transposed(tile(stage), line + i * kTile, slice * kTileDepth<T>);
        }
      }
    }
  };

  __device__ __forceinline__ static void multiply(TileSums (&sums)[kDown][kAcross],
                                                  const Slice& slice) {
#pragma unroll
    for (int i = 0; i < kDown; ++i) {
#pragma unroll
      for (int j = 0; j < kAcross; ++j) multiply_add(sums[i][j], slice.a[i], slice.b[j]);
    }
  }

  template <typename Store>
  __device__ __forceinline__ static void finish(const TileSums (&sums)[kDown][kAcross], int row,
                                                int column, Store& store) {
#pragma unroll
    for (int i = 0; i < kDown; ++i) {
#pragma unroll
      for (int j = 0; j < kAcross; ++j) {
#pragma unroll
        for (int first = 0; first < TileSums::kCount; first += TileSums::kRun) {
          Run values;
#pragma unroll
          for (int k = 0; k < TileSums::kRun; ++k) values[k] = sums[i][j].values[first + k];
          store(row + i * kTile + TileSums::row(first),
                column + j * kTile + TileSums::column(first), values);
        }
      }
    }
  }
};

#endif
