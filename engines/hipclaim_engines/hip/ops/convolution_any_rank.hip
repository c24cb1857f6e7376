// Convolution over any number of spatial dims: a thread for each output. Each tensor's first two
// axes count its rows, and its spatial ones the columns.
#include "matrix.hpp"

struct Axis {
  Index inputs, taps, outputs, stride, dilation, padding;
};

// Under the names of the forward pass. Channels and filters are those of one group.
struct Geometry {
  Index images, groups, channels, filters, inputs, taps, outputs, flips, rank;
  Axis axes[kMaxRank - 2];  // The fastest comes first.

  __device__ Index in_filter(Index tap) const { return flips ? taps - 1 - tap : tap; }

  // The input that this output reads at this tap, or -1 in the padding.
  __device__ Index source(Index output, Index tap) const {
    Index input = 0, step = 1;
    for (const Axis* a = axes; a < axes + rank; ++a) {
      const Index at = output % a->outputs * a->stride + tap % a->taps * a->dilation - a->padding;
      if (at < 0 || at >= a->inputs) return -1;
      input += at * step;
      step *= a->inputs, output /= a->outputs, tap /= a->taps;
    }
    return input;
  }

  // The output that reads this input at this tap, or -1 if none does.
  __device__ Index reader(Index input, Index tap) const {
    Index output = 0, step = 1;
    for (const Axis* a = axes; a < axes + rank; ++a) {
      const Index start = input % a->inputs + a->padding - tap % a->taps * a->dilation;
      if (start < 0 || start % a->stride != 0 || start / a->stride >= a->outputs) return -1;
      output += start / a->stride * step;
      step *= a->outputs, input /= a->inputs, tap /= a->taps;
    }
    return output;
  }
};

extern "C" __global__ void forward(Geometry g, Matrix x, Matrix w, Matrix y, Index count) {
  for (Index item = first_item(); item < count; item += item_step()) {
    const Index row = item / g.outputs, output = item % g.outputs;
    const Index first_channel = row / g.filters * g.channels, filter = row % (g.groups * g.filters);
    float sum = 0;
    for (Index tap = 0; tap < g.taps; ++tap) {
      const Index input = g.source(output, tap);
      for (Index c = 0; input >= 0 && c < g.channels; ++c) {
        sum += x.get(first_channel + c, input) * w.get(filter * g.channels + c, g.in_filter(tap));
      }
    }
    y.set(row, output, sum);
  }
}

extern "C" __global__ void data_gradient(Geometry g, Matrix dx, Matrix w, Matrix dy, Index count) {
  for (Index item = first_item(); item < count; item += item_step()) {
    const Index row = item / g.inputs, input = item % g.inputs;
    const Index first_row = row / g.channels * g.filters;
    const Index first_filter = first_row % (g.groups * g.filters);
    float sum = 0;
    for (Index tap = 0; tap < g.taps; ++tap) {
      const Index output = g.reader(input, tap);
      for (Index k = 0; output >= 0 && k < g.filters; ++k) {
        const Index in_w = (first_filter + k) * g.channels + row % g.channels;
        sum += dy.get(first_row + k, output) * w.get(in_w, g.in_filter(tap));
      }
    }
    dx.set(row, input, sum);
  }
}

extern "C" __global__ void weight_gradient(Geometry g, Matrix x, Matrix dw, Matrix dy,
                                           Index count) {
  for (Index item = first_item(); item < count; item += item_step()) {
    const Index row = item / g.taps, tap = item % g.taps, filter = row / g.channels;
    const Index channel = filter / g.filters * g.channels + row % g.channels;
    float sum = 0;
    for (Index output = 0; output < g.outputs; ++output) {
      const Index input = g.source(output, tap);
      for (Index n = 0; input >= 0 && n < g.images; ++n) {
        sum += x.get(n * g.groups * g.channels + channel, input) *
               dy.get(n * g.groups * g.filters + filter, output);
      }
    }
    dw.set(row, g.in_filter(tap), sum);
  }
}
