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

// NVIDIA's instructions cut each addition toward zero, so their error grows with the count of terms
// and not with its root. Up to this count it stays within that of a sum rounded to nearest. The
// first figure was measured; the second leaves room for GPUs that keep fewer bits.
#if defined(TILES_NVIDIA) && __CUDA_ARCH__ == 900
constexpr int kChainTerms = 4096;
#else
constexpr int kChainTerms = 1024;
#endif

// A wave's outputs.
template <int kDown, int kAcross>
struct WaveSums {
  static constexpr int kCount = kDown * kAcross * TileSums::kCount;

  TileSums tiles[kDown][kAcross];
  int row, column;  // Of the first, in the block.

  __device__ __forceinline__ float& operator[](int i) {
    const int tile = i / TileSums::kCount;
    return tiles[tile / kAcross][tile % kAcross].values[i % TileSums::kCount];
  }

  // Calls `store(row, column, run)` for each `Run`.
  template <typename Store>
  __device__ __forceinline__ void each_run(Store store) {
#pragma unroll
    for (int first = 0; first < kCount; first += TileSums::kRun) {
      const int tile = first / TileSums::kCount, i = first % TileSums::kCount;
      Run values;
#pragma unroll
      for (int k = 0; k < TileSums::kRun; ++k) values[k] = (*this)[first + k];
      store(row + tile / kAcross * kTile + TileSums::row(i),
            column + tile % kAcross * kTile + TileSums::column(i), values);
    }
  }

  // Calls `add(first, end)` for runs of steps that are short enough, and adds up their sums.
  template <int kChainSteps, typename Add>
  __device__ __forceinline__ void add_in_chains(int steps, Add add) {
#ifdef TILES_NVIDIA
    float memory[kCount];
    float* earlier = memory;
    asm("" : "+l"(earlier));  // Keeps it out of the registers.
#pragma unroll 1
    for (int first = 0;; first += kChainSteps) {
      add(first, min(first + kChainSteps, steps));
      if (first > 0) {
#pragma unroll
        for (int i = 0; i < kCount; ++i) (*this)[i] += earlier[i];
      }
      if (first + kChainSteps >= steps) break;
#pragma unroll
      for (int i = 0; i < kCount; ++i) earlier[i] = (*this)[i], (*this)[i] = 0;
    }
#else
    add(0, steps);
#endif
  }
};

// It needs `kStages`, or `steps` if they are fewer, times (kRows + kColumns) * kDepth elements of
// dynamic shared memory. After a barrier, that may be used again.
template <typename A, typename B, int kRows, int kColumns, int kDepth, int kWavesDown,
          int kWavesAcross, int kStages>
class BlockProduct {
  static constexpr int kDown = kRows / kWavesDown / kTile;
  static constexpr int kAcross = kColumns / kWavesAcross / kTile;

 public:
  static constexpr int kThreads = kWavesDown * kWavesAcross * kWave;
  using Sums = WaveSums<kDown, kAcross>;

  // `fetch(tile)` fills a `SharedTile` with the next `kDepth` terms, or starts the copies that
  // will. The tile has a row for each line if the fetcher's `kTermsContiguous`, and else for each
  // term.
  template <typename FetchA, typename FetchB>
  __device__ __forceinline__ static Sums multiply(FetchA fetch_a, FetchB fetch_b, int steps) {
    using InA = Staged<A, kRows, FetchA::kTermsContiguous, 0>;
    using InB = Staged<B, kColumns, FetchB::kTermsContiguous, kRows>;
#pragma unroll 1
    for (int stage = 0; stage < kStages - 1; ++stage) {
      if (stage < steps) {
        fetch_a(InA::tile(stage));
        fetch_b(InB::tile(stage));
      }
      commit_copies();
    }

    Sums sums = {};
    sums.row = threadIdx.x / kWave / kWavesAcross * kDown * kTile;
    sums.column = threadIdx.x / kWave % kWavesAcross * kAcross * kTile;
    Slice slices[kHeld] = {};
    int stage = 0, spare = kStages - 1;
    sums.template add_in_chains<kChainTerms / kDepth>(steps, [&](int first, int end) {
#pragma unroll 1
      for (int step = first; step < end; ++step) {
        // Past this barrier the stage is whole, and no wave reads the spare one any more.
        await_copies<kStages - 2>();
        __syncthreads();
        const bool has_more = step + kStages - 1 < steps;
#pragma unroll kUnrolled
        for (int number = 0; number < kSlices; ++number) {
          InA::load(slices[number % kHeld].a, stage, sums.row, number);
          InB::load(slices[number % kHeld].b, stage, sums.column, number);
          if (has_more && number == 0) fetch_a(InA::tile(spare));
          if (has_more && number == 1) fetch_b(InB::tile(spare));
          add_product(sums, slices[(number + 1) % kHeld]);
        }
        commit_copies();
        spare = stage;
        stage = stage == kStages - 1 ? 0 : stage + 1;
      }
    });
    if constexpr (kHeld == 2) add_product(sums, slices[1]);
    return sums;
  }

 private:
  static constexpr int kSlices = kDepth / kTileDepth<A>;
#ifdef TILES_NVIDIA
  // One slice is loaded while the one before it, which at first is all zeros, is multiplied.
  static constexpr int kHeld = 2, kUnrolled = kSlices;
#else
  static constexpr int kHeld = 1, kUnrolled = 1;  // More would not fit in RDNA's registers.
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

  __device__ __forceinline__ static void add_product(Sums& sums, const Slice& slice) {
#pragma unroll
    for (int i = 0; i < kDown; ++i) {
#pragma unroll
      for (int j = 0; j < kAcross; ++j) multiply_add(sums.tiles[i][j], slice.a[i], slice.b[j]);
    }
  }
};

#endif
