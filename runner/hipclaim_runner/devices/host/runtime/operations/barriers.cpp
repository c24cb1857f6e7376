// Barriers for a block, and for a whole grid.
#include "ir/launch_data.hpp"
#include "operation.hpp"

namespace hipclaim {
namespace {

// Waves may wait at different bare instructions, as those that take turns at loading do. HIP's own
// functions promise more.
void wait_for_block(const Call& call) {
  uint64_t identity = 0;
  const Key& key = hipclaim_thread->key;
  for (const uint64_t* word = key.begin; word != key.end; ++word)
    if (site_in(*word)) identity = (identity + *word) * 0x9E3779B97F4A7C15;
  wait_at_barrier({call.site(), identity, call.site()->function != nullptr}, false);
}

// A GPU may hold a wave at either half of a split barrier. What lies between them is right only if
// it suits both, so blocks take turns.
void pass_half(Call& call, bool is_signal) {
  if (call[0].with_sign() != -1) call.refuse("a barrier other than the block's own");
  if (is_signal == hipclaim_thread->has_signalled) {
    if (is_signal) call.refuse("a second signal before the wait for the first");
    fail(Status::divergent_barrier, {call.site()},
         "a wave waits at a barrier that it has not signalled, so on a GPU it hangs");
  }
  hipclaim_thread->has_signalled = is_signal;
  if (is_signal == (block.number + launch.reverse) % 2) wait_for_block(call);
}

bool is_first_at_barrier() {
  int first = 0;
  while (threads[first].state == State::returned) ++first;
  return first == block.thread;
}

// One word counts blocks, and the next counts rounds. Were they one, a block that is late to look
// would also be ordered after what the others have done since, and a missing barrier would not
// show.
void wait_for_grid(const Call& call, uintptr_t counter) {
  constexpr Access looks = access::reads | access::atomic | access::acquires;
  const auto word = [&](size_t at, Access access) -> uint32_t& {
    constexpr size_t size = sizeof(uint32_t);
    return *static_cast<uint32_t*>(call.memory(counter + at * size, size, access));
  };
  const uint64_t blocks = uint64_t{launch.grid.x} * launch.grid.y * launch.grid.z;
  const uint32_t round = word(1, looks);
  if (++word(0, looks | access::writes) % blocks == 0) ++word(1, looks | access::writes);
  while (word(1, looks) == round) {
    if (block.pause == Pause::none) block.pause = Pause::waits_for_others;
    suspend(State::ready);
  }
}

}  // namespace

BARRIER_OPERATION(s_barrier) { wait_for_block(call); }
BARRIER_OPERATION(s_barrier_signal) { pass_half(call, true); }
BARRIER_OPERATION(s_barrier_wait) { pass_half(call, false); }

BARRIER_OPERATION(ockl_grid_sync) {
  const uintptr_t grid = hipclaim_implicit_arguments.cooperative_grid;
  if (!grid)
    fail(Status::trap, {call.site()},
         "only a kernel that hipLaunchCooperativeKernel has launched can synchronize its grid");
  hipclaim_fence(true, call.site());
  wait_for_block(call);
  if (is_first_at_barrier()) wait_for_grid(call, grid + grid_counter_offset);
  wait_for_block(call);
}

}  // namespace hipclaim
