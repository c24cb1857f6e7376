// A team of threads' share of a tile of outputs, summed on matrix instructions if there are any.
//
// `add` takes a team's part of both operands as [term][slot]. A slot holds a line: a row or a
// column. Totals are always in fp64. Squares may be in the operands' own type: see `slack` in
// tiles.hip.
#pragma once
#include "element.hpp"

template <typename T, int kCount>
struct alignas(sizeof(T) * kCount < 16 ? sizeof(T) * kCount : 16) Several {
  T at[kCount];
};

// 32 threads, each with every eighth of kLines lines. A thread's lie side by side, for wide loads.
template <typename Word, int kLines>
struct Interleaved {
  static constexpr int kOwn = kLines / 8, kMost = 16 / sizeof(Word);
  static constexpr int kRun = kOwn < kMost ? kOwn : kMost, kSpan = 8 * kRun;

  __device__ static int line(int slot) {
    return slot / kSpan * kSpan + slot % kRun * 8 + slot % kSpan / kRun;
  }

  // The lines `first`, `first + 8` and so on.
  __device__ static Several<Word, kOwn> load(const Word* slots, int first) {
    Several<Word, kOwn> own;
#pragma unroll
    for (int i = 0; i < kOwn; i += kRun) {
      const auto run = reinterpret_cast<const Several<Word, kRun>*>(slots + i * 8)[first];
#pragma unroll
      for (int j = 0; j < kRun; ++j) own.at[i + j] = run.at[j];
    }
    return own;
  }
};

// Patches of 16 x 8 outputs, shared among 32 threads as NVIDIA's matrix instructions share them.
template <typename Word, int kRowCount, int kColumnCount>
struct PlainShare {
  static constexpr int kTeam = 32, kRows = kRowCount, kColumns = kColumnCount;
  static constexpr int kDown = kRows / 16, kPatches = kDown * kColumns / 8;
  using Rows = Interleaved<Word, kRows>;
  using Columns = Interleaved<Word, kColumns>;

  double totals[kPatches][4] = {};
  Word squares[kPatches][4] = {};

  __device__ static int row(int patch, int own) {
    return patch % kDown * 16 + own / 2 * 8 + threadIdx.x % 32 / 4;
  }
  __device__ static int column(int patch, int own) {
    return patch / kDown * 8 + threadIdx.x % 4 * 2 + own % 2;
  }

  template <int kDepth, typename A, typename B>
  __device__ void add(const A* a, int top, const B* b, int left) {
#pragma unroll 2
    for (int term = 0; term < kDepth; ++term) {
      const auto xs = Rows::load(a[term] + top, row(0, 0));
#pragma unroll
      for (int odd = 0; odd < 2; ++odd) {
        const auto ys = Columns::load(b[term] + left, column(0, odd));
#pragma unroll
        for (int i = 0; i < 2 * kPatches; ++i) {
          const Word x = xs.at[i % (2 * kDown)], y = ys.at[i / (2 * kDown)];
          totals[i / 2][i % 2 * 2 + odd] += double(x) * double(y);
          squares[i / 2][i % 2 * 2 + odd] += (x * x) * (y * y);
        }
      }
    }
  }
};

#if __CUDA_ARCH__ >= 800

__device__ inline void multiply_add(double (&sums)[4], const double (&x)[4], const double (&y)[2]) {
#if __CUDA_ARCH__ >= 900
  asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
      : "d"(x[0]), "d"(x[1]), "d"(x[2]), "d"(x[3]), "d"(y[0]), "d"(y[1]));
#else
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
        : "+d"(sums[i % 2 * 2]), "+d"(sums[i % 2 * 2 + 1])
        : "d"(x[i]), "d"(y[i / 2]));
  }
#endif
}

// It reads only a factor's leading 11 bits.
__device__ inline void multiply_add(float (&sums)[4], const float (&x)[4], const float (&y)[2]) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(__float_as_uint(x[0])), "r"(__float_as_uint(x[1])), "r"(__float_as_uint(x[2])),
        "r"(__float_as_uint(x[3])), "r"(__float_as_uint(y[0])), "r"(__float_as_uint(y[1])));
}

template <typename Word, int kRows, int kColumns>
struct MatrixShare : PlainShare<Word, kRows, kColumns> {
  using Base = PlainShare<Word, kRows, kColumns>;

  template <int kDepth, typename A, typename B>
  __device__ void add(const A* a, int top, const B* b, int left) {
    const auto add_eight = [&](int first, auto& sums, auto of) {
      const int term = first + threadIdx.x % 4, line = Base::row(0, 0);
      const auto x = Base::Rows::load(a[term] + top, line);
      const auto y = Base::Columns::load(b[term] + left, line);
      const auto later_x = Base::Rows::load(a[term + 4] + top, line);
      const auto later_y = Base::Columns::load(b[term + 4] + left, line);
#pragma unroll
      for (int patch = 0; patch < Base::kPatches; ++patch) {
        const int i = patch % Base::kDown * 2, j = patch / Base::kDown;
        multiply_add(sums[patch],
                     {of(x.at[i]), of(x.at[i + 1]), of(later_x.at[i]), of(later_x.at[i + 1])},
                     {of(y.at[j]), of(later_y.at[j])});
      }
    };
#pragma unroll
    for (int first = 0; first < kDepth; first += 8) {
      add_eight(first, this->totals, [](Word x) { return double(x); });
      add_eight(first, this->squares, [](Word x) { return x * x; });
    }
  }
};

template <typename Word>
using SquareShare = MatrixShare<Word, 32, 16>;
template <typename Word>
using NarrowShare = MatrixShare<Word, 16, 8>;

#elif defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)

// Four patches of 16 x 16 outputs, shared among a wavefront.
template <typename Word>
struct SquareShare {
  static constexpr int kTeam = 64, kRows = 32, kColumns = 32, kPatches = 4;
  struct Rows {
    __device__ static int line(int slot) { return slot; }
  };
  using Columns = Rows;
  typedef double Sums __attribute__((ext_vector_type(4)));

  Sums totals[kPatches] = {}, squares[kPatches] = {};

  __device__ static int row(int patch, int own) {
    return patch % 2 * 16 + own * 4 + threadIdx.x % 64 / 16;
  }
  __device__ static int column(int patch, int) { return patch / 2 * 16 + threadIdx.x % 16; }

  template <int kDepth, typename A, typename B>
  __device__ void add(const A* a, int top, const B* b, int left) {
#pragma unroll
    for (int first = 0; first < kDepth; first += 4) {
      const int term = first + threadIdx.x % 64 / 16, line = threadIdx.x % 16;
#pragma unroll
      for (int p = 0; p < kPatches; ++p) {
        const double x = a[term][top + p % 2 * 16 + line], y = b[term][left + p / 2 * 16 + line];
        totals[p] = __builtin_amdgcn_mfma_f64_16x16x4f64(x, y, totals[p], 0, 0, 0);
        squares[p] = __builtin_amdgcn_mfma_f64_16x16x4f64(x * x, y * y, squares[p], 0, 0, 0);
      }
    }
  }
};

template <typename Word>
using NarrowShare = PlainShare<Word, 16, 8>;

#else

template <typename Word>
using SquareShare = PlainShare<Word, 32, 16>;
template <typename Word>
using NarrowShare = PlainShare<Word, 16, 8>;

#endif
