// The gated delta rule: a thread for each row of each state, which walks through its sequence.
#include "matrix.hpp"

constexpr int kMostKeyChannels = 256;

// As `_Settings` in delta_rule.py.
struct Settings {
  Index sequences, heads, q_heads, k_heads, v_heads, value_channels, key_channels, every;
  float scale, beta_ceiling, gate_floor;
  int l2norm, safe_gate, linear_gate, gates_channels;
};

__device__ inline float sigmoid(float x) { return 1 / (1 + expf(-x)); }

// `row` counts tokens and heads.
__device__ inline float decay(const Matrix& g, const Matrix& a_log, const Matrix& dt_bias,
                              const Settings& s, Index row, Index channel) {
  float gate = g.get(row, channel);
  if (s.linear_gate) return fmaxf(gate, 1e-10f);
  if (!s.safe_gate) return expf(gate);
  const float rate = a_log.data ? expf(a_log.get(row % s.heads, 0)) : 1;
  if (dt_bias.data) gate += dt_bias.get(row % s.heads, channel);
  if (s.gates_channels) return expf(s.gate_floor * sigmoid(rate * gate));
  return expf(-rate * (fmaxf(gate, 0) + log1pf(expf(-fabsf(gate)))));
}

// Reads a query or a key, and normalises it if asked to.
__device__ inline void read_row(const Matrix& x, Index row, const Settings& s, float* out) {
  float squares = 0;
  for (Index j = 0; j < s.key_channels; ++j) {
    out[j] = x.get(row, j);
    squares += out[j] * out[j];
  }
  if (!s.l2norm) return;
  const float length = sqrtf(squares + 1e-6f);
  for (Index j = 0; j < s.key_channels; ++j) out[j] /= length;
}

extern "C" __global__ void delta_rule(Matrix q, Matrix k, Matrix v, Matrix g, Matrix beta,
                                      Matrix cu_seqlens, Matrix initial_state, Matrix a_log,
                                      Matrix dt_bias, Matrix state_indices, Matrix o,
                                      Matrix final_state, Matrix checkpoints, Settings s) {
  const Index state_rows = s.heads * s.value_channels;
  for (Index item = first_item(); item < s.sequences * state_rows; item += item_step()) {
    const Index sequence = item / state_rows, in_state = item % state_rows;
    const Index head = in_state / s.value_channels, i = in_state % s.value_channels;
    const Index start = cu_seqlens.index(sequence, 0), end = cu_seqlens.index(sequence + 1, 0);
    const Index slot = state_indices.data ? state_indices.index(sequence, 0) : sequence;
    Index checkpoint = 0;
    for (Index earlier = 0; checkpoints.data && earlier < sequence; ++earlier) {
      const Index length = cu_seqlens.index(earlier + 1, 0) - cu_seqlens.index(earlier, 0);
      checkpoint += (length + s.every - 1) / s.every;
    }

    float state[kMostKeyChannels], vector[kMostKeyChannels];
    const auto save = [&](const Matrix& to, Index row) {
      for (Index j = 0; j < s.key_channels; ++j) to.set(row * state_rows + in_state, j, state[j]);
    };
    for (Index j = 0; j < s.key_channels; ++j) {
      state[j] = initial_state.data ? initial_state.get(slot * state_rows + in_state, j) : 0;
    }
    for (Index token = start; token < end; ++token) {
      if (checkpoints.data && (token - start) % s.every == 0) save(checkpoints, checkpoint++);
      const Index row = token * s.heads + head;
      // Neighbouring heads share one of an input that has fewer.
      const auto row_among = [&](Index heads) { return row / (s.heads / heads); };

      read_row(k, row_among(s.k_heads), s, vector);
      float kept = 0, recalled = 0;
      for (Index j = 0; j < s.key_channels; ++j) {
        if (j == 0 || s.gates_channels) kept = decay(g, a_log, dt_bias, s, row, j);
        state[j] *= kept;
        recalled += state[j] * vector[j];
      }
      float strength = beta.get(row, 0);
      if (s.beta_ceiling != 0) strength = s.beta_ceiling * sigmoid(strength);
      const float update = strength * (v.get(row_among(s.v_heads), i) - recalled);
      for (Index j = 0; j < s.key_channels; ++j) state[j] += update * vector[j];

      read_row(q, row_among(s.q_heads), s, vector);
      float sum = 0;
      for (Index j = 0; j < s.key_channels; ++j) sum += state[j] * vector[j];
      o.set(row, i, s.scale * sum);
    }
    if (final_state.data) save(final_state, slot);
  }
}
