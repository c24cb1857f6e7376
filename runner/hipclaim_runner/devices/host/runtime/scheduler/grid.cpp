// Runs a grid, block after block. One that waits for another is set aside until the rest have had
// their turn.
#include "block.hpp"
#include "checks/ordering.hpp"
#include "checks/regions.hpp"
#include "checks/unwritten.hpp"
#include "checks/waits.hpp"
#include "snapshot.hpp"

hipclaim::Index hipclaim_block_index, hipclaim_block_size, hipclaim_grid_size;

namespace hipclaim {
namespace {

// Blocks that wait, oldest first.
class Parked {
 public:
  bool is_empty() const { return !count_; }
  // A large GPU holds about as many at once.
  bool is_full() const { return count_ == most_blocks || count_ * block.thread_count >= 1 << 19; }

  void park() { ring_[(first_ + count_++) % most_blocks].save(); }

  void resume_oldest() {
    ring_[first_].restore();
    drop_oldest();
  }

  void clear() {
    while (count_) drop_oldest();
  }

 private:
  static constexpr size_t most_blocks = 8192;

  void drop_oldest() {
    ring_[first_].release();
    first_ = (first_ + 1) % most_blocks;
    --count_;
  }

  Snapshot ring_[most_blocks];
  size_t first_ = 0, count_ = 0;
} parked;

void lay_out_threads(Index size) {
  hipclaim_block_size = size;
  block.thread_count = 0;
  for (unsigned z = 0; z < size.z; ++z)
    for (unsigned y = 0; y < size.y; ++y)
      for (unsigned x = 0; x < size.x; ++x) threads[block.thread_count++].index = {x, y, z};
}

// Only the last blocks along an axis can differ in size from the rest.
void resize_for(uint64_t number) {
  const auto [x, y, z] = launch.remainder;
  if (!(x | y | z)) return;
  const Index at = index_in(launch.grid, number), grid = launch.grid, whole = launch.block;
  lay_out_threads({x && at.x + 1 == grid.x ? x : whole.x, y && at.y + 1 == grid.y ? y : whole.y,
                   z && at.z + 1 == grid.z ? z : whole.z});
}

void begin_grid() {
  hipclaim_grid_size = launch.grid;
  lay_out_threads(launch.block);
  launch_began = ++now;
  after_write = nullptr;
  parked.clear();
  begin_regions();
  begin_ordering();
  begin_unwritten();
}

// The search for hints is slow, and the blocks in the middle are much like those at the ends.
bool is_searched(uint64_t turn, uint64_t blocks) {
  if (launch.races == Policy::fatal || launch.unwritten == Policy::fatal) return true;
  return launch.races == Policy::hinted && (turn < 2 || turn == blocks - 1);
}

// False if the block waits for another.
bool run_block() {
  hipclaim_block_index = index_in(launch.grid, block.number);
  note_run();
  begin_turn();
  Pause pause = continue_block();
  if (pause == Pause::reads_unwritten) pause = continue_with_unwritten();
  if (pause == Pause::none) end_wait();
  return pause == Pause::none;
}

}  // namespace

void run_grid() {
  begin_grid();
  const uint64_t blocks = uint64_t{launch.grid.x} * launch.grid.y * launch.grid.z;
  for (uint64_t next = 0, end = blocks; next < end || !parked.is_empty();) {
    if (next < end && !parked.is_full()) {
      keep_shadow(is_searched(blocks - (end - next), blocks));
      // A GPU starts blocks in order, so one that waits mostly waits for an earlier one.
      const uint64_t number = launch.reverse && parked.is_empty() ? --end : next++;
      resize_for(number);
      begin_block(number);
      for (const Region& array : shared_in_use) poison(array);
      end_wait();
    } else {
      parked.resume_oldest();
      resize_for(block.number);
    }
    if (!run_block()) parked.park();
  }
}

}  // namespace hipclaim
