// The small ops of a language model. Every tensor is row-major.
#include "tensor.hpp"

struct Rotation {
  Index count, columns, width, heads;
};

extern "C" __global__ void rope(Rotation p, const In* x, const float* angles, Out* y) {
  const Index at = thread_index();
  if (at >= p.count) return;
  const Index i = at % p.columns - (p.columns - p.width), half = p.width / 2;
  float value = widened(x[at]);
  if (i >= 0 && i < p.width) {
    const float angle = angles[at / p.columns / p.heads * p.width + i];
    const float other = i < half ? -widened(x[at + half]) : widened(x[at - half]);
    value = value * cosf(angle) + other * sinf(angle);
  }
  y[at] = narrowed(value);
}

struct Rows {
  Index count, columns;
};

// Online: the total is rescaled whenever the maximum grows.
extern "C" __global__ void softmax(Rows p, const In* x, Out* y) {
  if (thread_index() >= p.count) return;
  const Index start = thread_index() * p.columns;
  float top = -3.402823466e+38f, total = 0;
  for (Index at = start; at < start + p.columns; ++at) {
    const float value = widened(x[at]), new_top = fmaxf(top, value);
    total = total * expf(top - new_top) + expf(value - new_top);
    top = new_top;
  }
  for (Index at = start; at < start + p.columns; ++at) {
    y[at] = narrowed(total == 0 ? 0 : expf(widened(x[at]) - top) / total);
  }
}

extern "C" __global__ void argmax(Rows p, const In* x, int* indices) {
  if (thread_index() >= p.count) return;
  const In* row = x + thread_index() * p.columns;
  int best = 0;
  for (int column = 1; column < p.columns; ++column) {
    const float value = widened(row[column]), top = widened(row[best]);
    if (value > top || (value != value && top == top)) best = column;
  }
  indices[thread_index()] = best;
}

struct Table {
  Index count, rows, columns;
};

extern "C" __global__ void embed(Table p, const In* table, const int* indices, Out* y) {
  const Index at = thread_index();
  if (at >= p.count) return;
  const Index row = indices[at / p.columns];
  y[at] = row < p.rows ? table[row * p.columns + at % p.columns] : narrowed(0);
}

struct Cache {
  Index count, heads, page, columns;
};

extern "C" __global__ void store(Cache p, const In* x, const int* slots, Out* cache) {
  const Index at = thread_index();
  if (at >= p.count) return;
  const Index slot = slots[at / p.columns / p.heads], head = at / p.columns % p.heads;
  if (slot < 0) return;
  const Index block = slot / p.page, place = slot % p.page;
  cache[((block * p.heads + head) * p.page + place) * p.columns + at % p.columns] = x[at];
}

struct Routing {
  Index threads, pairs, top_k, experts;
};

extern "C" __global__ void route(Routing p, const int* ids, int* offsets, int* tokens, int* ks) {
  if (thread_index() >= p.threads) return;
  int next = 0;
  for (int expert = 0; expert < p.experts; ++expert) {
    const int first = next;
    for (int pair = 0; pair < p.pairs; ++pair) {
      if (ids[pair] != expert) continue;
      tokens[next] = pair / p.top_k;
      ks[next++] = pair % p.top_k;
    }
    offsets[expert] = first;
  }
  offsets[p.experts] = next;
}
