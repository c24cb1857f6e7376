// A tiled matrix product for each group, filters by channels times channels by pixels: that is,
// a convolution with a 1x1 filter.
#include "planar.hpp"

constexpr int kSide = 64, kDepth = 16;  // Of a block's tile.
constexpr int kShare = 4;               // A thread has a square of this side, and stages this many.
constexpr int kThreads = kSide / kShare * kSide / kShare;
// Whole float4s, and no multiple of the count of banks.
constexpr int kPitch = kSide + 4;

struct Pixel {
  int column, row, image;

  __device__ __forceinline__ Pixel(const Planar& p, int index) {
    Digits digits(index);
    column = digits.take(p.columns.outputs);
    row = digits.take(p.rows.outputs);
    image = digits.rest;
  }
};

// A filter or a pixel, along the channels. It has none if it lies in padding, or past the end.
struct Line {
  const void* data;
  ElementType type;
  Index start, step;
  int channels;

  __device__ __forceinline__ float operator[](int channel) const {
    return channel < channels ? load(data, type, start + channel * step) : 0.0f;
  }
};

__device__ __forceinline__ Line filter_line(const Planar& p, const void* w, int group, int filter) {
  if (filter >= p.filters) return {};
  return {w, p.w.type, p.w.at(filter, group, 0, 0, 0), p.w.channel, p.channels};
}

__device__ __forceinline__ Line pixel_line(const Planar& p, const void* x, int group, Pixel at) {
  const int i = p.rows.start(at.row), j = p.columns.start(at.column);
  if (at.image >= p.images || !p.rows.holds(i) || !p.columns.holds(j)) return {};
  return {x, p.x.type, p.x.at(at.image, group, 0, i, j), p.x.channel, p.channels};
}

__device__ __forceinline__ void add_products(const float* weights, const float* inputs,
                                             float (&sums)[kShare][kShare]) {
#pragma unroll
  for (int c = 0; c < kDepth; ++c) {
    const float4 w = *reinterpret_cast<const float4*>(weights + c * kPitch);
    const float4 x = *reinterpret_cast<const float4*>(inputs + c * kPitch);
    const float of_pixel[kShare] = {x.x, x.y, x.z, x.w};
#pragma unroll
    for (int pixel = 0; pixel < kShare; ++pixel) {
      sums[pixel][0] += of_pixel[pixel] * w.x;
      sums[pixel][1] += of_pixel[pixel] * w.y;
      sums[pixel][2] += of_pixel[pixel] * w.z;
      sums[pixel][3] += of_pixel[pixel] * w.w;
    }
  }
}

extern "C" __global__ void __launch_bounds__(kThreads)
    gemm(Planar p, const void* x, const void* w, void* y) {
  __shared__ float4 staged[2][kDepth * kPitch / 4];
  float* weights = reinterpret_cast<float*>(staged[0]);
  float* inputs = reinterpret_cast<float*>(staged[1]);
  const int pixels = p.images * p.rows.outputs * p.columns.outputs;
  Digits digits(blockIdx.x);
  const int first_filter = digits.take(tiles_in(p.filters, kSide)) * kSide;
  const int first_pixel = digits.take(tiles_in(pixels, kSide)) * kSide;
  const int group = digits.rest;

  // Neighbouring threads stage neighbouring channels of a filter, and neighbouring pixels.
  const int thread = threadIdx.x;
  const int w_filter = thread / kShare, w_channel = thread % kShare;
  const int x_pixel = thread % kSide, x_channel = thread / kSide;
  const Line w_line = filter_line(p, w, group, first_filter + w_filter);
  const Line x_line = pixel_line(p, x, group, Pixel(p, first_pixel + x_pixel));

  const int filter = thread / (kSide / kShare) * kShare, pixel = thread % (kSide / kShare) * kShare;
  const int filters_left = p.filters - first_filter - filter;
  const int pixels_left = pixels - first_pixel - pixel;
  const bool has_outputs = filters_left > 0 && pixels_left > 0;

  float sums[kShare][kShare] = {};
  for (int first = 0; first < p.channels; first += kDepth) {
#pragma unroll
    for (int c = 0; c < kDepth; c += kShare) {
      weights[(c + w_channel) * kPitch + w_filter] = w_line[first + c + w_channel];
      inputs[(c + x_channel) * kPitch + x_pixel] = x_line[first + c + x_channel];
    }
    __syncthreads();
    if (has_outputs) add_products(weights + filter, inputs + pixel, sums);
    __syncthreads();
  }
  if (!has_outputs) return;
#pragma unroll
  for (int i = 0; i < kShare; ++i) {
    const Pixel at(p, first_pixel + pixel + i);
#pragma unroll
    for (int k = 0; k < kShare; ++k) {
      if (i < pixels_left && k < filters_left) {
        const Index offset = p.y.at(at.image, group, first_filter + filter + k, at.row, at.column);
        store(y, p.y.type, offset, sums[i][k]);
      }
    }
  }
}
