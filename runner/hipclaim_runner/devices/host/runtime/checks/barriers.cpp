#include "barriers.hpp"

#include <string.h>

#include "scheduler/block.hpp"

namespace hipclaim {
namespace {

constexpr char unreached[] =
    "part of a block never reaches a barrier, so on a GPU its threads race or hang";

Site line_of(const Thread& thread) {
  const Site* site = source_of(thread, thread.barrier.site);
  return site ? *site : Site{"?"};
}

[[noreturn]] void fail_apart(const Thread& first, const Thread& other) {
  const Site one = line_of(first), two = line_of(other);
  const bool same_line = one.line == two.line && !strcmp(one.file, two.file);
  enter(&other - threads);
  fail(Status::divergent_barrier, {other.barrier.site},
       "%s: thread (%u, %u, %u) waits at %s:%d, while another waits at %s:%d%s", unreached,
       first.index.x, first.index.y, first.index.z, one.file, one.line, two.file, two.line,
       same_line ? " (in another call of that function, or at another barrier on that line)" : "");
}

// A thread that returns early counts as arrived, but not one that goes on past the barrier.
bool went_round(const Thread& returned, const Thread& waiting) {
  if (const Site* loop = returned.trail.repeated_loop; loop && loop != waiting.trail.repeated_loop)
    for (const uint64_t* word = waiting.key.begin; word != waiting.key.end; ++word)
      if (site_in(*word) == loop) return true;
  const Site* const barrier = waiting.barrier.site;
  if (returned.barrier.site == barrier) return false;
  for (const Site* site = returned.trail.write; site && site->barrier_before;) {
    site -= site->barrier_before;
    if (site == barrier || site == returned.barrier.site) return site == barrier;
  }
  return false;
}

[[noreturn]] void fail_skipped(const Thread& waiting, const Thread& returned) {
  enter(&waiting - threads);
  fail(Status::divergent_barrier, {waiting.barrier.site},
       "%s: thread (%u, %u, %u) goes on without it, while another waits", unreached,
       returned.index.x, returned.index.y, returned.index.z);
}

}  // namespace

void check_barrier() {
  const Thread *const end = threads + block.thread_count, *for_all = nullptr, *previous = nullptr;
  for (const Thread* thread = threads; thread < end; ++thread) {
    if (thread->state != State::at_barrier) continue;
    if (thread->barrier.is_for_all) {
      if (!for_all) for_all = thread;
      if (for_all->barrier.identity != thread->barrier.identity) fail_apart(*for_all, *thread);
    }
    if (previous && previous->barrier.identity != thread->barrier.identity &&
        wave_of(previous - threads) == wave_of(thread - threads))
      fail_apart(*previous, *thread);
    previous = thread;
  }
  if (!for_all || !launch.is_rewritten) return;
  for (const Thread* thread = threads; thread < end; ++thread)
    if (thread->state == State::returned && went_round(*thread, *for_all))
      fail_skipped(*for_all, *thread);
}

}  // namespace hipclaim
