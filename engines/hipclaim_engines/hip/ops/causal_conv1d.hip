// A causal filter: a thread for each channel of each sequence.
#include "matrix.hpp"

extern "C" __global__ void causal_conv1d(Matrix x, Matrix weight, Matrix cu_seqlens, Matrix bias,
                                         Matrix initial_state, Matrix state_indices, Matrix y,
                                         Matrix final_state, Index sequences, Index channels,
                                         Index taps, Index silu) {
  for (Index item = first_item(); item < sequences * channels; item += item_step()) {
    const Index sequence = item / channels, channel = item % channels;
    const Index start = cu_seqlens.index(0, sequence), end = cu_seqlens.index(0, sequence + 1);
    const Index slot = state_indices.data ? state_indices.index(0, sequence) : sequence;
    const Index state = slot * channels + channel, kept = taps - 1;
    // The state comes before the sequence's first token.
    const auto seen = [&](Index token) {
      if (token >= start) return x.get(token, channel);
      return initial_state.data ? initial_state.get(state, token - start + kept) : 0.0f;
    };
    for (Index token = start; token < end; ++token) {
      float sum = bias.data ? bias.get(0, channel) : 0;
      for (Index tap = 0; tap < taps; ++tap)
        sum += weight.get(channel, tap) * seen(token - kept + tap);
      y.set(token, channel, silu ? sum / (1 + expf(-sum)) : sum);
    }
    for (Index tap = 0; final_state.data && tap < kept; ++tap) {
      final_state.set(state, tap, seen(end - kept + tap));
    }
  }
}
