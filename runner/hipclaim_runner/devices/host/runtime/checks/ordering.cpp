#include "ordering.hpp"

#include "regions.hpp"

namespace hipclaim {
namespace {

// A stretch of time in which one block ran.
struct Run {
  uint64_t began, block;
};

// Up to when a block's fences have made its writes visible to other blocks.
struct Published {
  uint64_t by_all, by_wave[max_block_threads / 32];
};

List<Run> runs;
List<Published> published;
List<uint32_t> published_by_block;  // One more than the place in `published`; or 0.

void raise_to(uint64_t& time, uint64_t other) {
  if (time < other) time = other;
}

Published& own_published() {
  while (published_by_block.size() <= block.number) published_by_block.push(0);
  uint32_t& place = published_by_block[block.number];
  if (!place) {
    published.push({});
    place = published.size();
  }
  return published[place - 1];
}

bool is_published(const Touch& write, uint64_t number) {
  if (number >= published_by_block.size() || !published_by_block[number]) return false;
  const Published& times = published[published_by_block[number] - 1];
  return write.time < times.by_all || write.time < times.by_wave[wave_of(write.thread)];
}

}  // namespace

uint64_t block_of(const Touch& earlier, bool shared) {
  if (shared || earlier.time >= block.run_began) return block.number;
  size_t low = 0, high = runs.size();
  while (high - low > 1) {
    const size_t middle = (low + high) / 2;
    (runs[middle].began <= earlier.time ? low : high) = middle;
  }
  return runs[low].block;
}

bool is_ordered(const Touch& earlier, bool shared) {
  if (is_settled(earlier, shared)) return true;
  const WaveTimes &own = block.waves[block.wave], &other = block.waves[wave_of(earlier.thread)];
  const bool is_signal = earlier.access & access::atomic;
  const uint64_t number = block_of(earlier, shared);
  if (number != block.number) {
    if (earlier.time > own.grid_horizon) return false;
    const bool needs_fence = (earlier.access & access::writes) && !is_signal;
    return !needs_fence || is_published(earlier, number);
  }
  if (earlier.time < block.last_barrier) return true;
  if (&own == &other) return earlier.thread == block.thread || earlier.time < own.last_operation;
  return earlier.time <= own.horizon && (is_signal || earlier.time < other.last_signal);
}

void begin_ordering() {
  runs.clear();
  published.clear();
  published_by_block.clear();
}

void note_run() {
  block.last_order = block.run_began = ++now;
  if (keeps_shadow) runs.push({now, block.number});
}

void note_barrier() {
  block.last_order = block.last_barrier = ++now;
  if (!keeps_shadow) return;
  uint64_t horizon = 0;
  for (int wave = 0; wave < wave_count(); ++wave) raise_to(horizon, block.waves[wave].grid_horizon);
  for (int wave = 0; wave < wave_count(); ++wave) block.waves[wave].grid_horizon = horizon;
}

void note_fence(bool for_grid) {
  if (!keeps_shadow) return;
  WaveTimes& own = block.waves[block.wave];
  block.last_order = own.last_signal = ++now;
  block.has_fenced = true;
  if (!for_grid) return;
  Published& times = own_published();
  times.by_wave[block.wave] = now;
  raise_to(times.by_all, block.last_barrier);
  raise_to(times.by_all, own.horizon);
}

bool has_published() { return published.size(); }

void note_atomic(const Touch& found, Access access, bool shared) {
  WaveTimes& own = block.waves[block.wave];
  if ((found.access & (access::atomic | access::fenced)) && !is_own_wave(found, shared)) {
    raise_to(own.met, found.time);
    // Through shared memory, a wave passes on what it has seen of other blocks.
    const uint64_t passed_on = block.waves[wave_of(found.thread)].grid_horizon;
    raise_to(own.met_in_grid, shared ? passed_on : found.time);
  }
  if (access & access::acquires) {
    own.horizon = own.met;
    raise_to(own.grid_horizon, own.met_in_grid);
  }
  if (access & access::writes) block.last_order = own.last_signal = ++now;
}

}  // namespace hipclaim
