// The gradients of max and average pooling in fp64. `shape` is dx's.
#include "window.hpp"

// All that one element of dx has been given.
struct Pile {
  Sum sum;
  Index count = 0;
};

// The outputs whose windows hold one input position, along one axis.
struct Readers {
  Index first, last;

  __device__ Readers(const Window& window, int axis, Index input, const View& dy) {
    const Index reach = input + window.padding[axis], size = window.size[axis];
    first = reach < size ? 0 : (reach - size) / window.stride[axis] + 1;
    last = reach / window.stride[axis];
    if (last >= dy.dims[2 + axis]) last = dy.dims[2 + axis] - 1;
  }
};

__device__ inline double counted_taps(const Shape& shape, const Window& window, int axis,
                                      Index output, int counts_padding) {
  if (counts_padding) return double(window.size[axis]);
  const double start = double(window.source(axis, output, 0));
  return fmin(start + double(window.size[axis]), double(shape.dims[2 + axis])) - fmax(start, 0.0);
}

extern "C" __global__ void spread(View dy, Result dx, Shape shape, Window window,
                                  int counts_padding, SumRule rule) {
  FOR_EACH_ITEM(item, dx.size) {
    const Point in = shape.point(item);
    const Readers deep(window, 0, in.d, dy), high(window, 1, in.h, dy), wide(window, 2, in.w, dy);
    Sum sum;
    for (Index d = deep.first; d <= deep.last; ++d) {
      for (Index h = high.first; h <= high.last; ++h) {
        for (Index w = wide.first; w <= wide.last; ++w) {
          const double divisor = counted_taps(shape, window, 0, d, counts_padding) *
                                 counted_taps(shape, window, 1, h, counts_padding) *
                                 counted_taps(shape, window, 2, w, counts_padding);
          const Estimate gradient = dy.load(Point{in.n, in.c, d, h, w}.offset_in(dy));
          sum.add({gradient.value / divisor, gradient.error / divisor});
        }
      }
    }
    dx.store(item, sum.result(rule));
  }
}

extern "C" __global__ void clear_piles(Pile* piles, Index count) {
  FOR_EACH_ITEM(item, count) piles[item] = Pile();
}

__device__ inline void leave_window_undefined(Pile* plane, const Shape& shape, const Window& window,
                                              Point out) {
  const Index* size = shape.dims + 2;
  FOR_EACH_3D(i, j, k, window.size) {
    const Index d = window.source(0, out.d, i), h = window.source(1, out.h, j);
    const Index w = window.source(2, out.w, k);
    if (d < 0 || d >= size[0] || h < 0 || h >= size[1] || w < 0 || w >= size[2]) continue;
    plane[(d * size[1] + h) * size[2] + w].sum.carried = infinity();
  }
}

// One thread has a whole plane, so an index may name any place in it.
extern "C" __global__ void pile_on_winners(View dy, View index, Pile* piles, Shape shape,
                                           Window window) {
  const Index positions = shape.dims[2] * shape.dims[3] * shape.dims[4];
  FOR_EACH_ITEM(item, shape.dims[0] * shape.dims[1]) {
    Pile* plane = piles + item * positions;
    const Index n = item / shape.dims[1], c = item % shape.dims[1];
    FOR_EACH_3D(d, h, w, dy.dims + 2) {
      const Point out = {n, c, d, h, w};
      const Estimate winner = index.load(out.offset_in(index));
      // Another node's maximum was too close to call.
      if (winner.error > 0) leave_window_undefined(plane, shape, window, out);
      if (winner.value < 0 || winner.value >= double(positions)) continue;
      Pile& pile = plane[Index(winner.value)];
      pile.sum.add(dy.load(out.offset_in(dy)));
      ++pile.count;
    }
  }
}

extern "C" __global__ void store_piles(const Pile* piles, Result dx, Index overlap, SumRule usual,
                                       SumRule crowded) {
  FOR_EACH_ITEM(item, dx.size) {
    const Pile pile = piles[item];
    const Estimate copy = {pile.sum.total, pile.sum.carried};
    dx.store(item, pile.count > 1 ? pile.sum.result(pile.count > overlap ? crowded : usual) : copy);
  }
}
