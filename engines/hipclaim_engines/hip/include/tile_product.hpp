// One wave's product of 16 x 16 outputs, on MFMA, WMMA or mma.sync. Blocks have one dimension, and
// every lane must take part in every call. The other side is matrix_cores.py.
#pragma once

#include "shared_tile.hpp"

#if defined(__gfx942__) || defined(__gfx950__)
#define TILES_CDNA 1
#elif defined(__GFX11__)
#define TILES_RDNA3 1
#elif defined(__gfx1200__) || defined(__gfx1201__)
#define TILES_RDNA4 1
#elif defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
#define TILES_NVIDIA 1
#endif

#if defined(TILES_CDNA) || defined(TILES_RDNA3) || defined(TILES_RDNA4) || defined(TILES_NVIDIA)
#define MATRIX_CORES 1
#else
#define MATRIX_CORES 0
#endif

#if MATRIX_CORES

// The target's own formats: FNUZ on gfx942, and OCP elsewhere.
enum class E4m3 : unsigned char {};
enum class E5m2 : unsigned char {};

template <typename T, typename U>
constexpr bool kSame = false;
template <typename T>
constexpr bool kSame<T, T> = true;

#ifdef TILES_CDNA
constexpr int kWave = 64;
#else
constexpr int kWave = 32;
#endif
constexpr int kTile = 16;
template <typename T>
constexpr int kTileDepth = 32 / sizeof(T);

__device__ __forceinline__ unsigned lane() { return threadIdx.x % kWave; }

// A lane's share of the outputs. It has `kRows` rows, and `kRun` neighbours in a row at a time.
// AMD's instructions give a lane one column, so they get B first and make the transpose.
struct TileSums {
  static constexpr int kCount = kTile * kTile / kWave;
  float values[kCount];

#ifdef TILES_NVIDIA
  static constexpr int kRows = 2, kRun = 2, kNearestInRow = 1, kFarthestInRow = 2;
  __device__ static int row_in(int slot) { return lane() / 4 + 8 * slot; }
  __device__ static int column(int i) { return i / 4 * 8 + lane() % 4 * 2 + i % 2; }
#else
  static constexpr int kRows = 1, kNearestInRow = kTile, kFarthestInRow = kWave / 2;
  __device__ static int row_in(int) { return lane() % kTile; }
#ifdef TILES_RDNA3
  static constexpr int kRun = 1;
  __device__ static int column(int i) { return 2 * i + lane() / kTile; }
#else
  static constexpr int kRun = kCount;
  __device__ static int column(int i) { return lane() / kTile * kCount + i; }
#endif
#endif
  __device__ static constexpr int slot(int i) { return i / 2 % kRows; }
  __device__ static int row(int i) { return row_in(slot(i)); }
};

// A lane's share of 16 lines, which are rows of A or columns of B, of `kTileDepth` terms each.
template <typename T, bool kIsA>
struct TileOperand {
#ifdef TILES_RDNA3
  static constexpr int kWords = 8;  // Each half of the wave holds it all.
#else
  static constexpr int kWords = kTile * 8 / kWave;
#endif
  static constexpr int kEach = 4 / sizeof(T);
  unsigned words[kWords];

  // Where a word's first element lies. Any order of the terms will do that A and B share.
#ifdef TILES_NVIDIA
  __device__ static int line_half(int word) { return kIsA ? word % 2 : word / 2; }
  __device__ static int term_half(int word) { return kIsA ? word / 2 : word % 2; }
  __device__ static int line(int word) { return 8 * line_half(word) + lane() / 4; }
  __device__ static int term(int word) { return (4 * term_half(word) + lane() % 4) * kEach; }
#else
  __device__ static int line(int) { return lane() % kTile; }
  __device__ static int term(int word) { return (lane() / kTile * kWords + word) % 8 * kEach; }
#endif

  // From a shared tile with a row for each line.
  template <typename Tile>
  __device__ __forceinline__ void load(const Tile& tile, int first_line, int first_term) {
#ifdef TILES_NVIDIA
    // Each eight lanes give the addresses of one word's rows.
    const int word = lane() / 8;
    const T* row = tile.at(first_line + 8 * line_half(word) + lane() % 8,
                           first_term + term_half(word) * kChunk<T>);
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(static_cast<unsigned>(__cvta_generic_to_shared(row)))
                 : "memory");
#else
    constexpr int kAtOnce = kWords < 4 ? kWords : 4;
#pragma unroll
    for (int word = 0; word < kWords; word += kAtOnce) {
      const T* first = tile.at(first_line + line(word), first_term + term(word));
      __builtin_memcpy(words + word, __builtin_assume_aligned(first, 4 * kAtOnce), 4 * kAtOnce);
    }
#endif
  }

  // From a shared tile with a row for each term.
  template <typename Tile>
  __device__ __forceinline__ void load_transposed(const Tile& tile, int first_line,
                                                  int first_term) {
#ifdef TILES_NVIDIA
    if constexpr (sizeof(T) == 2) {
      const int word = lane() / 8;
      const T* row =
          tile.at(first_term + 8 * term_half(word) + lane() % 8, first_line + 8 * line_half(word));
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                   : "r"(static_cast<unsigned>(__cvta_generic_to_shared(row)))
                   : "memory");
      return;
    }
#endif
    pack<T>(words, [&](int i) {
      const T* element =
          tile.at(first_term + term(i / kEach) + i % kEach, first_line + line(i / kEach));
      __builtin_assume(element != nullptr);
      return element;
    });
  }
};

template <typename T>
using TileA = TileOperand<T, true>;
template <typename T>
using TileB = TileOperand<T, false>;

#ifdef TILES_NVIDIA

// The lower or the upper two fp8 elements of each word, exactly, in fp16.
template <typename T, bool kIsA>
__device__ __forceinline__ TileOperand<__half, kIsA> in_fp16(const TileOperand<T, kIsA>& narrow,
                                                             int upper) {
  TileOperand<__half, kIsA> wide;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const unsigned short pair = narrow.words[i] >> 16 * upper;
    if constexpr (kSame<T, E4m3>) {
      asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(wide.words[i]) : "h"(pair));
    } else {
      asm("cvt.rn.f16x2.e5m2x2 %0, %1;" : "=r"(wide.words[i]) : "h"(pair));
    }
  }
  return wide;
}

// An instruction makes eight of the columns.
#define MMA(types, d, x, y)                                                  \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." types                         \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"((d)[0]), "+f"((d)[1]), "+f"((d)[2]), "+f"((d)[3])               \
      : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"((y)[0]), "r"((y)[1]))

template <typename A, typename B>
__device__ __forceinline__ void multiply_add(TileSums& sums, const TileA<A>& a, const TileB<B>& b) {
#pragma unroll
  for (int side = 0; side < 2; ++side) {
    if constexpr (kSame<A, __half>) {
      MMA("f16.f16", sums.values + 4 * side, a.words, b.words + 2 * side);
    } else if constexpr (kSame<A, hip_bfloat16>) {
      MMA("bf16.bf16", sums.values + 4 * side, a.words, b.words + 2 * side);
    } else {
      // NVIDIA's fp8 instructions may keep fewer bits of a sum than a float has.
      multiply_add(sums, in_fp16(a, side), in_fp16(b, side));
    }
  }
}

#undef MMA

#else

template <typename T, int kLength>
using Vector = T __attribute__((ext_vector_type(kLength)));

#if defined(TILES_CDNA)
#define PRODUCT_F16(x, y, d) __builtin_amdgcn_mfma_f32_16x16x16f16(x, y, d, 0, 0, 0)
#define PRODUCT_BF16(x, y, d) __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(x, y, d, 0, 0, 0)
#define PRODUCT_8(types, x, y, d) __builtin_amdgcn_mfma_f32_16x16x32_##types(x, y, d, 0, 0, 0)
using EightBytes = long;
#elif defined(TILES_RDNA3)
#define PRODUCT_F16 __builtin_amdgcn_wmma_f32_16x16x16_f16_w32
#define PRODUCT_BF16 __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32
#else
#define PRODUCT_F16 __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12
#define PRODUCT_BF16 __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12
#define PRODUCT_8(types, x, y, d) __builtin_amdgcn_wmma_f32_16x16x16_##types##_w32_gfx12(x, y, d)
using EightBytes = Vector<int, 2>;
#endif

template <typename To, typename From>
__device__ __forceinline__ To read_as(const From* from) {
  To to;
  __builtin_memcpy(&to, from, sizeof(To));
  return to;
}

template <typename A, typename B>
__device__ __forceinline__ void multiply_add(TileSums& sums, const TileA<A>& a, const TileB<B>& b) {
  constexpr int kWords = TileA<A>::kWords;
  auto d = read_as<Vector<float, TileSums::kCount> >(sums.values);
  if constexpr (kSame<A, __half>) {
    using Halves = Vector<_Float16, 2 * kWords>;
    d = PRODUCT_F16(read_as<Halves>(b.words), read_as<Halves>(a.words), d);
  } else if constexpr (kSame<A, hip_bfloat16>) {
    using Shorts = Vector<short, 2 * kWords>;
    d = PRODUCT_BF16(read_as<Shorts>(b.words), read_as<Shorts>(a.words), d);
  } else {
#ifdef PRODUCT_8
#pragma unroll
    for (int word = 0; word < kWords; word += 2) {
      const auto x = read_as<EightBytes>(b.words + word), y = read_as<EightBytes>(a.words + word);
      if constexpr (kSame<B, E4m3> && kSame<A, E4m3>) d = PRODUCT_8(fp8_fp8, x, y, d);
      if constexpr (kSame<B, E4m3> && kSame<A, E5m2>) d = PRODUCT_8(fp8_bf8, x, y, d);
      if constexpr (kSame<B, E5m2> && kSame<A, E4m3>) d = PRODUCT_8(bf8_fp8, x, y, d);
      if constexpr (kSame<B, E5m2> && kSame<A, E5m2>) d = PRODUCT_8(bf8_bf8, x, y, d);
    }
#else
    static_assert(sizeof(A) == 2, "RDNA 3 has no fp8 instructions");
#endif
  }
  __builtin_memcpy(sums.values, &d, sizeof(d));
}

#endif

// Two floats, rounded to the nearest 16-bit ones.
template <typename T>
__device__ __forceinline__ unsigned packed(float low, float high) {
#ifdef TILES_NVIDIA
  unsigned word;
  if constexpr (kSame<T, __half>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  }
  return word;
#else
  const T pair[2] = {T(low), T(high)};
  return read_as<unsigned>(pair);
#endif
}

// The sums as the first operand of another product, whose terms are their columns.
template <typename T>
__device__ __forceinline__ TileA<T> as_operand(const TileSums& sums) {
  TileA<T> a;
#pragma unroll
  for (int i = 0; i < TileSums::kCount; i += 2) {
    const unsigned own = packed<T>(sums.values[i], sums.values[i + 1]);
#ifdef TILES_RDNA3
    // One half of the wave has the even columns, and the other the odd ones.
    const unsigned other = __shfl_xor(own, kTile);
    const unsigned even = lane() < kTile ? own : other, odd = lane() < kTile ? other : own;
    a.words[i] = (even & 0xFFFF) | odd << 16;
    a.words[i + 1] = even >> 16 | (odd & 0xFFFF0000);
#else
    a.words[i / 2] = own;
#endif
  }
  return a;
}

// Combines a value from each lane that has a part of the same row. Each of them gets the result.
template <typename Combine>
__device__ __forceinline__ float across_row(float value, Combine combine) {
#pragma unroll
  for (int flip = TileSums::kNearestInRow; flip <= TileSums::kFarthestInRow; flip *= 2) {
    value = combine(value, __shfl_xor(value, flip));
  }
  return value;
}

#endif
