// Ops that carry a state along each sequence. Every tensor is row-major.
#include "tensor.hpp"

struct Filter {
  Index count, channels, taps, silu;
};

extern "C" __global__ void convolve(Filter p, const In* x, const In* weight, const int* offsets,
                                    const In* initial, Out* y, Out* final) {
  const Index at = thread_index(), kept = p.taps - 1;
  if (at >= p.count) return;
  const Index sequence = at / p.channels, c = at % p.channels;
  const Index start = offsets[sequence], end = offsets[sequence + 1];
  const auto seen = [&](Index t) {
    return t >= start ? x[t * p.channels + c] : initial[at * kept + t - start + kept];
  };
  for (Index t = start; t < end; ++t) {
    float sum = 0;
    for (Index j = 0; j < p.taps; ++j)
      sum += widened(weight[c * p.taps + j]) * widened(seen(t - kept + j));
    y[t * p.channels + c] = narrowed(p.silu ? sum / (1 + expf(-sum)) : sum);
  }
  for (Index j = 0; j < kept; ++j) final[at * kept + j] = seen(end - kept + j);
}

constexpr int kMostKeys = 16;

struct Recurrence {
  Index count, heads, values, keys, sequences;
};

// With linear gates. A thread takes one row of the state through every sequence.
extern "C" __global__ void recur(Recurrence p, const In* q, const In* k, const In* v,
                                 const float* g, const float* beta, const int* offsets,
                                 const float* initial, Out* o, float* final, float scale) {
  const Index at = thread_index();
  if (at >= p.count) return;
  float state[kMostKeys];
  for (Index n = 0; n < p.sequences; ++n) {
    const Index saved = (n * p.count + at) * p.keys;
    for (Index j = 0; j < p.keys; ++j) state[j] = initial[saved + j];
    for (Index t = offsets[n]; t < offsets[n + 1]; ++t) {
      const Index row = t * p.heads + at / p.values;
      const float decay = fmaxf(g[row], 1e-10f);
      float recalled = 0, sum = 0;
      for (Index j = 0; j < p.keys; ++j) recalled += state[j] * widened(k[row * p.keys + j]);
      const float update = beta[row] * (widened(v[t * p.count + at]) - decay * recalled);
      for (Index j = 0; j < p.keys; ++j) {
        state[j] = decay * state[j] + update * widened(k[row * p.keys + j]);
        sum += state[j] * widened(q[row * p.keys + j]);
      }
      o[t * p.count + at] = narrowed(scale * sum);
    }
    for (Index j = 0; j < p.keys; ++j) final[saved + j] = state[j];
  }
}
