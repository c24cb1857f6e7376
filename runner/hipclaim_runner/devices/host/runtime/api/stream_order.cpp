#include "stream_order.hpp"

#include <string.h>
#include <sys/mman.h>

#include <deque>

#include "allocations.hpp"
#include "checks/ordering.hpp"
#include "reports.hpp"
#include "settings.hpp"
#include "streams.hpp"

namespace hipclaim {
namespace {

// A kernel that strides makes a run of each word. An allocation's first ones stand for the rest.
constexpr size_t most_runs = 1 << 16;
constexpr Use all_uses[] = {Use::read, Use::write, Use::atomic};

struct Run {
  uintptr_t begin, end;
  uint64_t work;
  const char* what;
  Flag flag;
};

// Bytes, each with the last work of one stream to use it in one way.
class Runs {
 public:
  void add(const Run& run) {
    // Runs come in rising order, and are often those of the last launch. Neither needs a search.
    const bool is_same =
        next_ != by_end_.end() && next_->first == run.end && next_->second.begin == run.begin;
    const bool is_last = by_end_.empty() || by_end_.rbegin()->first <= run.begin;
    if (!is_same && !is_last) erase(run.begin, run.end);
    next_ = std::next(by_end_.insert_or_assign(next_, run.end, run));
  }

  void erase(uintptr_t begin, uintptr_t end) {
    next_ = by_end_.end();
    for (auto at = by_end_.upper_bound(begin); at != by_end_.end() && at->second.begin < end;) {
      Run& run = at->second;
      if (run.begin < begin) by_end_[begin] = {run.begin, begin, run.work, run.what};
      run.begin = end;
      at = run.end <= end ? by_end_.erase(at) : by_end_.end();
    }
  }

  const Run* later_than(uint64_t work, uintptr_t begin, uintptr_t end) const {
    for (auto at = by_end_.upper_bound(begin); at != by_end_.end() && at->second.begin < end; ++at)
      if (at->second.work > work) return &at->second;
    return nullptr;
  }

 private:
  std::map<uintptr_t, Run> by_end_;
  std::map<uintptr_t, Run>::iterator next_ = by_end_.end();  // After the one added last.
};

// What one stream has done that the host has not waited for.
struct Unfinished {
  uint64_t last = 0, awaited = 0;
  Runs runs[std::size(all_uses)];
  std::deque<Run> closed_pages;  // To the host, oldest first.
};

auto& unfinished() { return lasting<std::map<uint64_t, Unfinished>>(); }

void protect(const Run& pages, int access) {
  mprotect(reinterpret_cast<void*>(pages.begin), pages.end - pages.begin, access);
}

void advance(Progress& progress, const Progress& point) {
  for (const auto& [stream, work] : point) progress[stream] = std::max(progress[stream], work);
  for (auto at = progress.begin(); at != progress.end();)
    at = unfinished().count(at->first) ? std::next(at) : progress.erase(at);
}

// The null stream takes turns with every stream that blocks.
Progress& before_next_work(ihipStream_t& stream) {
  ihipStream_t& null = stream_of(nullptr);
  if (&stream == &null) {
    for (const hipStream_t other : Streams::all())
      if (other->flags != hipStreamNonBlocking) advance(null.progress, other->progress);
  } else if (stream.flags != hipStreamNonBlocking) {
    advance(stream.progress, null.progress);
  }
  return stream.progress;
}

const char* verb_for(Use use) { return use == Use::read ? "reads" : "writes"; }

bool sets_flag_again(const Run& run, const UsedBytes& used) {
  return used.flag && used.flag == run.flag && used.begin == run.begin && used.end == run.end;
}

hipError_t check_order(const Progress& before, const char* what, const UsedBytes& used) {
  for (const auto& [stream, other] : unfinished())
    for (const Use use : all_uses) {
      if (use == used.use && use != Use::write) continue;
      const auto known = before.find(stream);
      const uint64_t done = std::max(other.awaited, known == before.end() ? 0 : known->second);
      if (done >= other.last) break;
      const Run* run = other.runs[int(use)].later_than(done, used.begin, used.end);
      if (run && !sets_flag_again(*run, used))
        return host_fault(Status::race,
                          text("race: %s %s memory that %s %s in another stream, and nothing "
                               "orders the two (is a hipStreamWaitEvent missing?)",
                               what, verb_for(used.use), run->what, verb_for(use)));
    }
  return hipSuccess;
}

// Only pages that are used whole, so that every access that faults is a race.
void close_to_host(Unfinished& own, Run run, Use use) {
  const Allocation* allocation = live_allocation_at(reinterpret_cast<void*>(run.begin));
  if (use == Use::atomic || !allocation || !allocation->is_for_both_sides()) return;
  const bool is_tail = run.end == allocation->region.begin + allocation->region.size;
  run.begin = rounded_up(run.begin, page_bytes);
  run.end = is_tail ? rounded_up(run.end, page_bytes) : run.end / page_bytes * page_bytes;
  if (run.begin >= run.end) return;
  if (use == Use::read && own.runs[int(Use::write)].later_than(own.awaited, run.begin, run.end))
    return;
  protect(own.closed_pages.emplace_back(run), use == Use::read ? PROT_READ : PROT_NONE);
}

// Whole words only, since a cell does not know every byte that was used of a word.
void add_runs(const Shadowed& part, std::vector<UsedBytes>& used) {
  const Cell* cell = part.cells;
  for (uintptr_t at = part.begin / word_bytes * word_bytes; at < part.end;
       at += word_bytes, ++cell) {
    const bool is_written = cell->write.time >= launch_began;
    const Touch& touch = is_written ? cell->write : cell->other;
    if (touch.time < launch_began || touch.bytes != whole_word) continue;
    const Use use = !is_written                     ? Use::read
                    : touch.access & access::atomic ? Use::atomic
                                                    : Use::write;
    add_use(used, reinterpret_cast<void*>(at), word_bytes, use);
  }
}

Flag flag_in(const UsedBytes& bytes) {
  uint64_t value = 0;
  if (bytes.use != Use::write || bytes.end - bytes.begin > sizeof value) return {};
  const Region& region = allocation_near(bytes.begin)->region;
  memcpy(&value, reinterpret_cast<void*>(bytes.begin + region.shift), bytes.end - bytes.begin);
  return value;
}

// Whether the kernel has done nothing but set one flag.
bool is_signal() {
  std::vector<UsedBytes> used;
  if (shadowed.size() == 1) add_runs(*shadowed.begin(), used);
  return used.size() == 1 && used[0].use == Use::atomic &&
         used[0].end - used[0].begin <= sizeof(uint64_t);
}

}  // namespace

const Progress& progress_of(hipStream_t stream) { return before_next_work(stream_of(stream)); }

void stream_waits_for(hipStream_t stream, const Progress& point) {
  advance(stream_of(stream).progress, point);
}

void host_waits_for(const Progress& point) {
  for (const auto& [stream, work] : point) {
    const auto found = unfinished().find(stream);
    if (found == unfinished().end()) continue;
    Unfinished& own = found->second;
    own.awaited = std::max(own.awaited, work);
    for (auto& pages = own.closed_pages; !pages.empty() && pages[0].work <= work; pages.pop_front())
      protect(pages[0], PROT_READ | PROT_WRITE);
    if (work >= own.last) unfinished().erase(found);
  }
}

void host_waits_for_all() {
  Progress all;
  for (const auto& [stream, own] : unfinished()) all[stream] = own.last;
  host_waits_for(all);
}

hipError_t note_work(hipStream_t handle, const char* what, const std::vector<UsedBytes>& used) {
  if (used.empty() || settings().races != Policy::fatal) return hipSuccess;
  static uint64_t count;
  ihipStream_t& stream = stream_of(handle);
  Progress& progress = before_next_work(stream);
  for (const UsedBytes& bytes : used)
    if (const hipError_t error = check_order(progress, what, bytes)) return error;
  if (!stream.number) stream.number = ++count;
  Unfinished& own = unfinished()[stream.number];
  progress[stream.number] = own.last = ++count;
  for (const UsedBytes& bytes : used) {
    const Run run{bytes.begin, bytes.end, own.last, what, bytes.flag};
    own.runs[int(bytes.use)].add(run);
    close_to_host(own, run, bytes.use);
  }
  return hipSuccess;
}

hipError_t note_kernel(hipStream_t stream, const char* name) {
  // Its fence may have made a signal of a flag, for which the host or another kernel waits.
  if (has_published()) return host_waits_for(progress_of(stream)), hipSuccess;
  std::vector<Shadowed> parts(shadowed.begin(), shadowed.end());
  std::sort(parts.begin(), parts.end(), [](auto& a, auto& b) { return a.begin < b.begin; });
  std::vector<UsedBytes> used;
  std::map<const Allocation*, size_t> run_counts;
  for (const Shadowed& part : parts) {
    const Allocation* allocation = live_allocation_at(reinterpret_cast<void*>(part.begin));
    if (!allocation || (!allocation->is_for_both_sides() && Streams::all().empty())) continue;
    const size_t before = used.size();
    if (run_counts[allocation] < most_runs) add_runs(part, used);
    run_counts[allocation] += used.size() - before;
  }
  for (UsedBytes& bytes : used) bytes.flag = flag_in(bytes);
  // Whoever sees the flag knows that the stream's earlier work is done.
  if (is_signal()) host_waits_for(progress_of(stream));
  return note_work(stream, name, used);
}

void forget_uses(uintptr_t begin, uintptr_t end) {
  for (auto& [stream, own] : unfinished())
    for (Runs& runs : own.runs) runs.erase(begin, end);
}

void note_early_access(uintptr_t address, bool writes, void* instruction) {
  const uintptr_t page = address / page_bytes * page_bytes;
  protect({page, page + page_bytes}, PROT_READ | PROT_WRITE);
  // There is none if another thread has waited meanwhile.
  for (const auto& [stream, own] : unfinished())
    for (const Use use : {Use::write, Use::read})
      if (const Run* run = own.runs[int(use)].later_than(own.awaited, page, page + page_bytes);
          run && (writes || use == Use::write))
        return void(host_fault(Status::race,
                               text("race: the host %s memory that %s %s, and has not waited for "
                                    "that (is a hipStreamSynchronize missing?)",
                                    writes ? "writes" : "reads", run->what, verb_for(use)),
                               instruction));
}

}  // namespace hipclaim
