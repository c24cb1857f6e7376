// Attention's forward pass in one kernel. A block keeps some queries of one head, and walks through
// their keys a tile at a time. Each wave has its own queries, with their scores and sums in
// registers.
// Defines: ELEMENT, OUTPUT and BIAS, the types of q, k and v, of o, and of the mask; HAS_BIAS;
// K_SIZE and V_SIZE, the head sizes in whole tiles; QUERIES and KEYS, of a block's scores; WAVES;
// CHUNKED, whether every row is made of aligned chunks.
#include "tile_product.hpp"

#if MATRIX_CORES

#include "attention_rows.hpp"

#define UNROLLED _Pragma("unroll")

using Element = ELEMENT;
using Output = OUTPUT;
using Mask = Head<const BIAS, false>;

constexpr bool kHasBias = HAS_BIAS, kChunked = CHUNKED;
constexpr int kKSize = K_SIZE, kVSize = V_SIZE, kQueries = QUERIES, kKeys = KEYS;
constexpr int kThreads = WAVES * kWave, kWaveQueries = kQueries / WAVES;
// In tiles: a wave's scores are kDown by kAcross, and its outputs kDown by kWide.
constexpr int kDown = kWaveQueries / kTile, kAcross = kKeys / kTile, kWide = kVSize / kTile;

// The blocks of this many heads take turns. More would crowd each other's keys out of the cache.
constexpr unsigned kTogether = 16;

constexpr float kLog2E = 1.44269504f;
// A row's `top` may lag behind its maximum by this power of 2, so its sums are seldom rescaled.
constexpr float kLag = 2;

__device__ __forceinline__ float minus_infinity() { return __uint_as_float(0xFF800000u); }

// One instruction, which gives 0 for a subnormal result.
__device__ __forceinline__ float two_to_the(float power) {
#ifdef __CUDA_ARCH__
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(power));
  return power;
#else
  return __builtin_amdgcn_exp2f(power);
#endif
}

// For RDNA, the compiler would load all the tiles before it multiplied any, and spill them.
__device__ __forceinline__ void multiply_add_now(TileSums& sums, const TileA<Element>& a,
                                                 const TileB<Element>& b) {
  multiply_add(sums, a, b);
#if defined(TILES_RDNA3) || defined(TILES_RDNA4)
  asm volatile("" : "+v"(sums.values[0]) : : "memory");
#endif
}

struct Attention {
  Strided q, k, v, o, mask, sinks, stats, scale_tensor;
  Integers seq_len_q, seq_len_kv;
  int queries, keys, left, right;
  bool bottom_right;
  float attribute_scale;
};

__device__ inline int length(const Integers& given, unsigned batch, int full) {
  return given.data ? lesser(given[batch] < 0 ? 0 : given[batch], full) : full;
}

// The keys from `first` up to `end` are those that a query keeps. Neither falls as the query rises.
struct Band {
  int keys, to_first, to_end;

  __device__ int first(int query) const { return max(0, query + to_first); }
  __device__ int end(int query) const { return min(keys, query + to_end); }
};

template <int kRows, int kColumns>
using Rows = SharedRows<Element, kRows, kColumns, kThreads, kChunked>;

// A wave's queries. A lane has a part of some of their rows, which [down][slot] tells apart.
struct Wave {
  using Scores = TileSums[kDown][kAcross];

  int first;
  float to_base_2;  // From the scores as they are held, which times `unit` are the true ones.
  TileSums sums[kDown][kWide];
  float top[kDown][TileSums::kRows];
  float total[kDown][TileSums::kRows];  // Of this lane's weights alone.

  // A finite top leaves no infinity to subtract from another.
  __device__ __forceinline__ Wave(int first_query, float unit)
      : first(first_query), to_base_2(unit * kLog2E), sums{}, total{} {
    each_row([&](int down, int slot) { top[down][slot] = kLowestFloat; });
  }

  // The difference comes first. Large scores would else overflow, or miss their rounded maximum.
  __device__ float power(float score, float top) const { return (score - top) * to_base_2; }

  __device__ static bool leads_row() { return TileSums::column(0) == 0; }

  __device__ int query(int down, int slot) const {
    return first + down * kTile + TileSums::row_in(slot);
  }

  template <typename Visit>
  __device__ __forceinline__ static void each_row(Visit visit) {
    UNROLLED for (int down = 0; down < kDown; ++down) {
      UNROLLED for (int slot = 0; slot < TileSums::kRows; ++slot) visit(down, slot);
    }
  }

  // Visits this lane's values in one row of some tiles, each with its column.
  template <int kTiles, typename Visit>
  __device__ __forceinline__ static void along(TileSums (&tiles)[kTiles], int slot, Visit visit) {
    UNROLLED for (int tile = 0; tile < kTiles; ++tile) {
      UNROLLED for (int i = 0; i < TileSums::kCount; ++i) {
        if (TileSums::slot(i) != slot) continue;
        visit(tiles[tile].values[i], tile * kTile + TileSums::column(i));
      }
    }
  }

  __device__ __forceinline__ void multiply(Scores& scores, Rows<kQueries, kKSize> q,
                                           Rows<kKeys, kKSize> k) const {
    UNROLLED for (int term = 0; term < kKSize; term += kTile) {
      TileA<Element> a[kDown];
      UNROLLED for (int down = 0; down < kDown; ++down) {
        a[down].load(q, threadIdx.x / kWave * kWaveQueries + down * kTile, term);
      }
      UNROLLED for (int across = 0; across < kAcross; ++across) {
        TileB<Element> b;
        b.load(k, across * kTile, term);
        UNROLLED for (int down = 0; down < kDown; ++down) {
          multiply_add_now(scores[down][across], a[down], b);
        }
      }
    }
  }

  __device__ __forceinline__ void scale(Scores& scores, float factor, const Mask& mask,
                                        int first_key, int last_query, int last_key) const {
    each_row([&](int down, int slot) {
      const int row = min(query(down, slot), last_query);
      along(scores[down], slot, [&](float& score, int column) {
        const int key = min(first_key + column, last_key);
        score = fmaf(score, factor, kHasBias ? widened(*mask.at(row, key)) : 0.0f);
      });
    });
  }

  __device__ __forceinline__ void keep(Scores& scores, const Band& band, int first_key) const {
    each_row([&](int down, int slot) {
      const int own = query(down, slot);
      const int from = band.first(own) - first_key, end = band.end(own) - first_key;
      along(scores[down], slot, [&](float& score, int column) {
        if (column < from || column >= end) score = minus_infinity();
      });
    });
  }

  // A NaN score is not a maximum, but makes its row's total NaN.
  __device__ __forceinline__ void follow_maxima(Scores& scores) {
    float highest[kDown][TileSums::kRows];
    bool lags = false;
    each_row([&](int down, int slot) {
      float& own = highest[down][slot] = top[down][slot];
      along(scores[down], slot, [&](float score, int) { own = fmaxf(own, score); });
      lags |= power(own, top[down][slot]) > kLag;
    });
    if (!__any(lags)) return;
    each_row([&](int down, int slot) {
      const float most =
          across_row(highest[down][slot], [](float a, float b) { return fmaxf(a, b); });
      const float shrink = two_to_the(power(top[down][slot], most));
      top[down][slot] = most;
      total[down][slot] *= shrink;
      along(sums[down], slot, [&](float& sum, int) { sum *= shrink; });
    });
  }

  __device__ __forceinline__ void add(Scores& scores, Rows<kKeys, kVSize> v) {
    UNROLLED for (int across = 0; across < kAcross; ++across) {
      TileA<Element> a[kDown];
      UNROLLED for (int down = 0; down < kDown; ++down) {
        TileSums& tile = scores[down][across];
        UNROLLED for (int i = 0; i < TileSums::kCount; ++i) {
          tile.values[i] = two_to_the(power(tile.values[i], top[down][TileSums::slot(i)]));
          total[down][TileSums::slot(i)] += tile.values[i];
        }
        a[down] = as_operand<Element>(tile);
      }
      UNROLLED for (int wide = 0; wide < kWide; ++wide) {
        TileB<Element> b;
        b.load_transposed(v, wide * kTile, across * kTile);
        UNROLLED for (int down = 0; down < kDown; ++down) {
          multiply_add_now(sums[down][wide], a[down], b);
        }
      }
    }
  }

  // A row past its batch's length has zeros. So has one with no weight, unless its sink spoils it.
  __device__ __forceinline__ void write(const Attention& a, unsigned batch, unsigned head,
                                        int live_queries, float unit) {
    const float sink = a.sinks.data ? a.sinks.read(head * a.sinks.strides[1]) : minus_infinity();
    const Head<Output> o(a.o, batch, head);
    each_row([&](int down, int slot) {
      const int own = query(down, slot);
      const float all = across_row(total[down][slot], [](float a, float b) { return a + b; });
      if (own >= a.queries) return;
      const bool is_live = own < live_queries;
      const bool is_empty = !is_live || (all == 0 && sink < -minus_infinity());
      // The sink is one more score, with no row of v.
      const float of_keys = top[down][slot] * unit, most = fmaxf(of_keys, sink);
      const float shrink = sink > of_keys ? expf(of_keys - sink) : 1;
      const float divisor = all * shrink + (a.sinks.data ? expf(sink - most) : 0);
      const float share = shrink / divisor;
      Output* row = o.at(own, 0);
      along(sums[down], slot, [&](float sum, int column) {
        if (column < o.columns) row[column] = Output(is_empty ? 0.0f : sum * share);
      });
      if (a.stats.data && leads_row()) {
        const Index* strides = a.stats.strides;
        const float stats = all == 0 ? sink : most + logf(divisor);
        a.stats.write(batch * strides[0] + head * strides[1] + own * strides[2],
                      is_live ? stats : minus_infinity());
      }
    });
  }
};

extern "C" __global__ __launch_bounds__(kThreads) void attend(Attention a) {
  extern __shared__ Chunk shared[];
  const Rows<kQueries, kKSize> q_rows{reinterpret_cast<Element*>(shared)};
  const Rows<kKeys, kKSize> k_rows{q_rows.end()};
  const Rows<kKeys, kVSize> v_rows{k_rows.end()};

  // The last queries go first, as under a causal mask they take longest.
  const unsigned heads = a.q.dims[1], tiles = (a.queries + kQueries - 1) / kQueries;
  const unsigned done = blockIdx.x / (tiles * kTogether) * kTogether;
  const unsigned turn = blockIdx.x - done * tiles, peers = min(kTogether, gridDim.x / tiles - done);
  const unsigned batch = (done + turn % peers) / heads, head = (done + turn % peers) % heads;
  const int first_query = (tiles - 1 - turn / peers) * kQueries;
  const Head<const Element> q(a.q, batch, head);
  const Head<const Element> k(a.k, batch, head / (heads / unsigned(a.k.dims[1])));
  const Head<const Element> v(a.v, batch, head / (heads / unsigned(a.v.dims[1])));
  const Mask mask(a.mask, batch, head);
  const float scale = a.scale_tensor.data ? a.scale_tensor.read(0) : a.attribute_scale;

  const int queries = length(a.seq_len_q, batch, a.queries);
  const int keys = length(a.seq_len_kv, batch, a.keys);
  const int diagonal = a.bottom_right ? keys - queries : 0;
  const Band band{keys, diagonal - a.left + 1, diagonal + a.right + 1};
  const int first_key = band.first(first_query);
  const int end_key =
      first_query < queries ? band.end(min(first_query + kQueries, queries) - 1) : 0;
  // A positive scale keeps the scores' order, so it can wait and join the change to base 2.
  const bool scales_first = kHasBias || !(1e-30f < scale && scale < 1e30f);
  const float unit = scales_first ? 1 : scale;
  Wave wave(first_query + threadIdx.x / kWave * kWaveQueries, unit);
  const int last = wave.first + kWaveQueries - 1;

  if (first_key < end_key) {
    q_rows.fetch(q, first_query, queries);
    k_rows.fetch(k, first_key, end_key);
    commit_copies();
  }
  // v arrives during the product with k, and the next k during that with v.
  for (int key = first_key; key < end_key; key += kKeys) {
    await_copies<0>();
    __syncthreads();
    v_rows.fetch(v, key, end_key);
    commit_copies();
    Wave::Scores scores = {};
    wave.multiply(scores, q_rows, k_rows);
    await_copies<0>();
    __syncthreads();
    if (key + kKeys < end_key) k_rows.fetch(k, key + kKeys, end_key);
    commit_copies();
    if (scales_first) wave.scale(scores, scale, mask, key, queries - 1, keys - 1);
    if (key < band.first(last) || key + kKeys > band.end(wave.first)) wave.keep(scores, band, key);
    wave.follow_maxima(scores);
    wave.add(scores, v_rows);
  }
  wave.write(a, batch, head, queries, unit);
}

#endif
