// Max and average pooling in fp64, one thread for each output element.
#include "window.hpp"

constexpr double kLowestFloat = -3.4028234663852886e38;

__device__ inline Point source_of(Point out, const Window& window, Index d, Index h, Index w) {
  return {out.n, out.c, window.source(0, out.d, d), window.source(1, out.h, h),
          window.source(2, out.w, w)};
}

// Padding competes as 0, or as a value that never wins.
__device__ inline Estimate candidate(const View& x, Point in, int zero_pad) {
  if (in.is_within(x)) return x.load(in.offset_in(x));
  return {zero_pad ? 0.0 : -infinity(), 0};
}

// `index.value` is null if no index is wanted.
extern "C" __global__ void pool_maximum(View x, Result y, Shape shape, Window window, Result index,
                                        int zero_pad) {
  FOR_EACH_ITEM(item, y.size) {
    const Point out = shape.point(item);
    Estimate best = {kLowestFloat, 0};
    Index position = -1;
    bool saw_element = false;
    FOR_EACH_3D(d, h, w, window.size) {
      const Point in = source_of(out, window, d, h, w);
      const Estimate next = candidate(x, in, zero_pad);
      saw_element |= in.is_within(x);
      best.error = fmax(best.error, next.error);
      if (next.value > best.value) {
        best.value = next.value;
        position = in.is_within(x) ? (in.d * x.dims[3] + in.h) * x.dims[4] + in.w : -1;
      }
    }
    const bool found = best.value > kLowestFloat;
    const bool undefined = saw_element && !found;
    const double value = found || y.format.precision ? best.value : y.format.lowest;
    y.store(item, {value, undefined ? infinity() : best.error});
    if (!index.value) continue;

    // Only inputs that carry an error can change the winner.
    Index rivals = 0;
    if (best.error > 0) {
      FOR_EACH_3D(d, h, w, window.size) {
        const Estimate next = candidate(x, source_of(out, window, d, h, w), zero_pad);
        rivals += next.value + next.error >= best.value - best.error;
      }
    }
    index.store(item, {double(position), undefined || rivals > 1 ? infinity() : 0});
  }
}

extern "C" __global__ void pool_average(View x, Result y, Shape shape, Window window,
                                        int counts_padding, SumRule rule) {
  FOR_EACH_ITEM(item, y.size) {
    const Point out = shape.point(item);
    Sum sum;
    Index count = 0;
    FOR_EACH_3D(d, h, w, window.size) {
      const Point in = source_of(out, window, d, h, w);
      if (in.is_within(x)) sum.add(x.load(in.offset_in(x)));
      count += counts_padding || in.is_within(x);
    }
    const Estimate total = sum.result(rule);
    const double divisor = count ? double(count) : 1.0;
    y.store(item, {total.value / divisor, total.error / divisor});
  }
}
