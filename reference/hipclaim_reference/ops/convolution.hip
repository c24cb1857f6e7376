// Convolution and its gradients in fp64, one thread for each output element.
// `after_tiles`, they compute only what the tiled kernels left as NaN. If the second operand may be
// `special`, NaN or infinite, they also look at its elements that meet the padding.
#include "window.hpp"

// The filter element that meets tap (d, h, w) of the window. Its own inverse.
__device__ inline Point oriented(Point tap, const Window& window, int flipped) {
  if (!flipped) return tap;
  return {tap.n, tap.c, window.size[0] - 1 - tap.d, window.size[1] - 1 - tap.h,
          window.size[2] - 1 - tap.w};
}

__device__ inline void add_products(Sum& sum, Index count, const View& a, Point a_first,
                                    Index a_step, const View& b, Point b_first, Index b_step) {
  const Index a_start = a_first.offset_in(a), b_start = b_first.offset_in(b);
  for (Index i = 0; i < count; ++i) {
    sum.add_product(a.load(a_start + i * a_step), b.load(b_start + i * b_step));
  }
}

__device__ inline void skip_products(Sum& sum, Index count, const View& b, Point first,
                                     Index step) {
  for (Index i = 0; i < count; ++i) sum.skip(b.load(first.offset_in(b) + i * step));
}

extern "C" __global__ void convolution_forward(View x, View filters, Result y, Shape shape,
                                               Window window, Index groups, int flipped,
                                               SumRule rule, int after_tiles, int special) {
  const Index channels = filters.dims[1];
  if (after_tiles && !*y.has_nan) return;
  FOR_EACH_ITEM(index, y.size) {
    if (after_tiles && !is_nan(y.value[index])) continue;
    const Point out = shape.point(index);
    const Index group = out.c / (shape.dims[1] / groups);
    Sum sum;
    FOR_EACH_3D(d, h, w, window.size) {
      const Point in = {out.n, group * channels, window.source(0, out.d, d),
                        window.source(1, out.h, h), window.source(2, out.w, w)};
      const Point tap = oriented({out.c, 0, d, h, w}, window, flipped);
      if (in.is_within(x)) {
        add_products(sum, channels, x, in, x.strides[1], filters, tap, filters.strides[1]);
      } else if (special) {
        skip_products(sum, channels, filters, tap, filters.strides[1]);
      }
    }
    y.store(index, sum.result(rule));
  }
}

extern "C" __global__ void convolution_data_gradient(View dy, View filters, Result dx, Shape shape,
                                                     Window window, Index groups, int flipped,
                                                     SumRule rule, int after_tiles, int special) {
  const Index channels = filters.dims[1], group_filters = filters.dims[0] / groups;
  if (after_tiles && !*dx.has_nan) return;
  FOR_EACH_ITEM(index, dx.size) {
    if (after_tiles && !is_nan(dx.value[index])) continue;
    const Point in = shape.point(index);
    const Index first_filter = in.c / channels * group_filters;
    Sum sum;
    FOR_EACH_3D(d, h, w, window.size) {
      const Point out = {in.n, first_filter, window.reader(0, in.d, d, dy.dims[2]),
                         window.reader(1, in.h, h, dy.dims[3]),
                         window.reader(2, in.w, w, dy.dims[4])};
      const Point tap = oriented({first_filter, in.c % channels, d, h, w}, window, flipped);
      if (out.is_within(dy)) {
        add_products(sum, group_filters, dy, out, dy.strides[1], filters, tap, filters.strides[0]);
      } else if (special) {
        skip_products(sum, group_filters, filters, tap, filters.strides[0]);
      }
    }
    dx.store(index, sum.result(rule));
  }
}

extern "C" __global__ void convolution_weight_gradient(View x, View dy, Result dw, Shape shape,
                                                       Window window, Index groups, int flipped,
                                                       SumRule rule, int after_tiles, int special) {
  const Index outputs[3] = {dy.dims[2], dy.dims[3], dy.dims[4]};
  if (after_tiles && !*dw.has_nan) return;
  FOR_EACH_ITEM(index, dw.size) {
    if (after_tiles && !is_nan(dw.value[index])) continue;
    const Point tap = oriented(shape.point(index), window, flipped);
    const Index channel = tap.n / (shape.dims[0] / groups) * shape.dims[1] + tap.c;
    Sum sum;
    FOR_EACH_3D(d, h, w, outputs) {
      const Point in = {0, channel, window.source(0, d, tap.d), window.source(1, h, tap.h),
                        window.source(2, w, tap.w)};
      const Point out = {0, tap.n, d, h, w};
      if (in.is_within(x)) {
        add_products(sum, x.dims[0], x, in, x.strides[0], dy, out, dy.strides[0]);
      } else if (special) {
        skip_products(sum, x.dims[0], dy, out, dy.strides[0]);
      }
    }
    dw.store(index, sum.result(rule));
  }
}
