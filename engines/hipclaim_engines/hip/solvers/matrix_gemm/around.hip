// What comes before and after the product.
#include "shared_tile.hpp"
#include "walks.hpp"
#include "work.hpp"

// A 16-bit tensor as [outer][height][width][group][channel], with its own strides.
struct Unpacked {
  Walk pixels;
  Divisor together, pixel_count, group_chunks;
  unsigned chunks, channels, channel_stride;  // Chunks of a pixel; channels of a group.
};

// Copies it with channels last, and with zeros after each group's, up to a whole chunk.
// Neighbouring threads take `together` chunks of one pixel, and then the next pixel's.
extern "C" __global__ void pack_channels(Unpacked t, const unsigned short* from, Chunk* to) {
  const Index items = Index(t.pixels.count) * t.chunks;
  for (Index item = first_item(); item < items; item += item_step()) {
    unsigned rest = item;
    const unsigned low = t.together.remainder(rest), pixel = t.pixel_count.remainder(rest);
    const unsigned chunk = rest * t.together.value + low;
    unsigned group = chunk;
    const unsigned first = kChunkSize * t.group_chunks.remainder(group);
    const unsigned short* start = from + t.pixels.at(pixel).offset;
    gather<unsigned short>(to + pixel * t.chunks + chunk, [&](int i) {
      const unsigned offset = (group * t.channels + first + i) * t.channel_stride;
      return first + i < t.channels ? start + offset : nullptr;
    });
  }
}

constexpr int kAddingThreads = 128, kQuad = 4;

// Adds the split sums of four neighbours in a row, in a fixed order, with `sharers` threads.
extern "C" __global__ void __launch_bounds__(kAddingThreads)
    add_splits(const Products<4> products, const float4* sums, void* result, ElementType type,
               int sharers) {
  __shared__ float shares[kQuad][kAddingThreads];
  const Product& p = products.own();
  const unsigned rows = p.c.rows.count, across = p.c.columns.count / kQuad;
  const unsigned at_once = kAddingThreads / sharers, sharer = threadIdx.x / at_once;
  const unsigned item = blockIdx.x * at_once + threadIdx.x % at_once;
  const unsigned group = item / (rows * across), within = item % (rows * across);
  // Where lanes go down a column, two still take one chunk, which is one sector of the cache.
  const int down = p.c.along_rows ? within / 2 % rows : within / across;
  const int first = kQuad * (p.c.along_rows ? within / 2 / rows * 2 + within % 2 : within % across);
  const bool exists = group < p.groups.value;

  float totals[kQuad] = {};
#pragma unroll 4
  for (int split = exists ? sharer : p.splits; split < p.splits; split += sharers) {
    const float4 part = sums[p.sums_at(split, group, down, first) / kQuad];
    totals[0] += part.x, totals[1] += part.y, totals[2] += part.z, totals[3] += part.w;
  }
#pragma unroll
  for (int i = 0; i < kQuad; ++i) shares[i][threadIdx.x] = totals[i];
  __syncthreads();
  if (sharer > 0 || !exists) return;

  for (int other = 1; other < sharers; ++other) {
#pragma unroll
    for (int i = 0; i < kQuad; ++i) totals[i] += shares[i][other * at_once + threadIdx.x];
  }
  const Place row = p.c.rows.at(down), column = p.c.columns.at(first);
  const unsigned offset = p.c.origin + group * p.c.group + row.offset + column.offset;
#pragma unroll
  for (int i = 0; i < kQuad; ++i) {
    const unsigned own = offset + i * p.c.columns.steps[2].offset;
    if (row.room > 0 && i < column.room) store(result, type, own, totals[i]);
  }
}
