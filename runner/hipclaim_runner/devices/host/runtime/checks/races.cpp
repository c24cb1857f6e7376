#include "races.hpp"

#include <stdio.h>

#include "regions.hpp"

namespace hipclaim {
namespace {

// A write that races unless, once it is made, it turns out to have changed nothing.
struct Suspect {
  const unsigned char* word;
  unsigned char before[word_bytes];
  unsigned bytes;
  Touch earlier;
  bool shared;
  const Site* site;
};

List<Suspect> suspects;

const Site* site_of(const Touch& touch) {
  return reinterpret_cast<const Site*>(reinterpret_cast<intptr_t>(launch.entry) + touch.site);
}

void describe_place(char* text, size_t size, const Touch& touch) {
  const Site* site = site_of(touch);
  text[0] = 0;
  if (touch.site && site->file)
    snprintf(text, size, " at %s:%d", site->file, site->line);
  else if (touch.site && site->function)
    snprintf(text, size, " in %s", site->function);
}

const char* advice_on(const Touch& earlier, Access access, bool shared) {
  if (access & access::for_block && block_of(earlier, shared) != block.number)
    return "with an atomic whose scope is only its own block";
  if (launch.has_replicas && block_of(earlier, shared) != block.number)
    return "and nothing orders the programs of a launch";
  if (block_of(earlier, shared) != block.number)
    return earlier.time <= block.waves[block.wave].grid_horizon
               ? "and no fence made that visible to other blocks (is a __threadfence() missing?)"
               : "and nothing orders the blocks of a launch";
  if (launch.is_rewritten && wave_of(earlier.thread) == block.wave)
    return "at the same moment, so one of the two is lost (is an atomic missing?)";
  if (launch.has_replicas) return "with no barrier between them (is a tl.debug_barrier() missing?)";
  return "with no barrier between them (is a __syncthreads() missing?)";
}

void report_race(const Touch& earlier, Access access, bool shared, const Site* site) {
  if (launch.races == Policy::ignored) return;
  const bool writes = access & access::writes;
  const uint64_t number = block_of(earlier, shared);
  const bool both_write = writes && earlier.access & access::writes;
  // Every lane stores its copy of a reduction's result. Copies may differ, by a tie or a rounding.
  if (launch.has_replicas && shared && both_write && site_of(earlier) == site) return;
  // If the value is used after all, one of the two orders of the waves gives a wrong result.
  const bool may_be_unused =
      launch.has_replicas && !shared && !both_write && number == block.number;
  if (may_be_unused && launch.suspicions->race[0]) return;
  const Index other = threads[earlier.thread].index, own = hipclaim_thread_index;
  char of_block[64] = "", place[512], what[800];
  if (const Index at = index_in(launch.grid, number); number != block.number)
    snprintf(of_block, sizeof of_block, " of block (%u, %u, %u)", at.x, at.y, at.z);
  describe_place(place, sizeof place, earlier);
  snprintf(what, sizeof what, "%s %s memory that thread (%u, %u, %u)%s %s%s, %s",
           writes ? "writes" : "reads", shared ? "shared" : "global", other.x, other.y, other.z,
           of_block, earlier.access & access::writes ? "wrote" : "read", place,
           advice_on(earlier, access, shared));
  if (launch.races == Policy::fatal && !may_be_unused)
    fail(Status::race, {site}, "race: a thread %s", what);
  snprintf(launch.suspicions->race, sizeof launch.suspicions->race,
           "possible race in %.200s: thread (%u, %u, %u) %.250s", launch.name, own.x, own.y, own.z,
           what);
  if (!may_be_unused) launch.races = Policy::ignored;
}

void judge_suspects() {
  after_write = nullptr;
  for (const Suspect& suspect : suspects)
    for (size_t byte = 0; byte < word_bytes; ++byte)
      if (suspect.bytes >> byte & 1 && suspect.word[byte] != suspect.before[byte])
        return report_race(suspect.earlier, access::writes, suspect.shared, suspect.site);
}

void suspect(const Touch& earlier, const WordAccess& taken) {
  if (after_write != judge_suspects) suspects.clear();
  after_write = judge_suspects;
  Suspect added{taken.word, {},           taken.bytes & unsigned(earlier.bytes),
                earlier,    taken.shared, taken.site};
  for (size_t byte = 0; byte < word_bytes; ++byte)
    if (added.bytes >> byte & 1) added.before[byte] = taken.word[byte];
  suspects.push(added);
}

bool are_both(Access kind, const Touch& earlier, const WordAccess& taken) {
  return earlier.access & taken.access & kind;
}

bool conflicts(const Touch& earlier, const WordAccess& taken) {
  if (!(earlier.bytes & taken.bytes)) return false;
  if (!((earlier.access | taken.access) & access::writes)) return false;
  const Access signals = access::atomic | access::fenced;
  const bool are_signals = ((earlier.access | taken.access) & access::atomic) &&
                           (earlier.access & signals) && (taken.access & signals);
  const bool is_out_of_scope = taken.access & access::for_block && earlier.time >= launch_began &&
                               block_of(earlier, taken.shared) != block.number;
  if (are_signals && !is_out_of_scope && !are_both(access::accumulates, earlier, taken))
    return false;
  return !is_ordered(earlier, taken.shared);
}

void check_read(const WordAccess& taken) {
  Cell& cell = taken.cell;
  const bool is_harmless = (taken.access & access::merges) || (cell.write.access & access::repeats);
  if (!is_harmless && conflicts(cell.write, taken))
    report_race(cell.write, taken.access, taken.shared, taken.site);
  if (taken.access & access::atomic) return note_atomic(cell.write, taken.access, taken.shared);
  const bool is_displaced = cell.other.bytes & taken.bytes & ~cell.write.bytes;
  if (is_displaced && !is_harmless && !(cell.other.access & access::repeats) &&
      conflicts(cell.other, taken))
    report_race(cell.other, taken.access, taken.shared, taken.site);
  record_read(cell, taken.access, taken.bytes, taken.shared, taken.site);
}

void check_write(WordAccess taken) {
  Cell& cell = taken.cell;
  const Touch last = cell.write;
  // Many threads may store one value, and read it back.
  const bool is_plain = !((last.access | taken.access) & access::atomic);
  const bool may_be_equal = is_plain && !are_both(access::accumulates, last, taken);
  bool repeats = may_be_equal && (last.access & access::repeats) && last.time >= block.last_barrier;
  bool is_suspect = false;
  if (conflicts(last, taken)) {
    is_suspect = may_be_equal;
    repeats |= may_be_equal && !is_own_wave(last, taken.shared);
    may_be_equal ? suspect(last, taken) : report_race(last, taken.access, taken.shared, taken.site);
  }
  if (conflicts(cell.other, taken)) {
    const bool is_displaced = (cell.other.access & access::writes) && is_plain &&
                              !are_both(access::accumulates, cell.other, taken);
    repeats |= is_displaced;
    is_suspect |= repeats;
    repeats ? suspect(cell.other, taken)
            : report_race(cell.other, taken.access, taken.shared, taken.site);
  }
  if (repeats && is_suspect) taken.access |= access::repeats;
  if (taken.access & access::atomic) {
    // Later atomics must still be ordered after a plain write, such as the one that cleared a sum.
    const uint64_t since = taken.shared ? block.last_barrier : launch_began;
    if (!(last.access & access::atomic) && last.time >= since) cell.other = last;
    note_atomic(last, taken.access, taken.shared);
  }
  // Two waves may each write a part of a word, and the first part must not be forgotten.
  if (is_plain && (last.bytes & ~taken.bytes) && !is_own_wave(last, taken.shared) &&
      !is_settled(last, taken.shared) && is_settled(cell.other, taken.shared)) {
    cell.other = last;
    cell.other.bytes &= ~taken.bytes;
  }
  record_write(cell, touch_now(taken.access, taken.bytes, taken.site));
  // What the wave does from here on is no part of the signal.
  if (taken.access & access::atomic) ++now;
}

}  // namespace

void check_word(const WordAccess& taken) {
  // Until an atomic comes upon it, a write after a fence is data, such as that which a lock guards.
  if (Touch& last = taken.cell.write; last.access & access::fenced)
    last.access |= taken.access & access::atomic;
  taken.access& access::writes ? check_write(taken) : check_read(taken);
}

}  // namespace hipclaim
