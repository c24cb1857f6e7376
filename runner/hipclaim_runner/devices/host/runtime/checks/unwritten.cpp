#include "unwritten.hpp"

#include <stdio.h>

#include "scheduler/snapshot.hpp"

namespace hipclaim {

bool keeps_journal;

namespace {

// Beside the launch's own: between them they make each type zero, positive and negative.
constexpr unsigned char other_poisons[] = {0x00, 0x7F};

struct Overwritten {
  unsigned char* bytes;
  size_t size;
};

// What one run of the block has done.
struct Journal {
  List<Overwritten> writes;
  List<unsigned char> before;
  uint64_t output, work;

  void clear() {
    writes.clear();
    before.clear();
    output = work = 0;
  }

  void undo() {
    const unsigned char* old = before.end();
    for (const Overwritten* write = writes.end(); write-- != writes.begin();)
      memcpy(write->bytes, old -= write->size, write->size);
    clear();
  }

  static void mix(uint64_t& digest, const void* bytes, size_t size) {
    for (size_t at = 0; at < size; ++at)
      digest = (digest ^ static_cast<const unsigned char*>(bytes)[at]) * 0x100000001B3;
  }

  uint64_t digest() const {
    uint64_t digest = output;
    for (const Overwritten& write : writes) {
      mix(digest, &write, sizeof write);
      mix(digest, write.bytes, write.size);
    }
    return digest;
  }
} journal;

// The first read at each site.
struct UnwrittenRead {
  const Site *site, *source;
  int thread;
};

List<UnwrittenRead> unwritten_reads;
Snapshot before_first_read;

// A second run, in which the reads at one site, or at all, find another poison.
struct SecondRun {
  const UnwrittenRead* only;
  unsigned char poison;
  uint64_t most_work;
};

const SecondRun* second_run;

void hint_unwritten(const WordAccess& taken) {
  // The C library's writes go unseen; and a lone byte may be the compiler's flag for constructors.
  const bool is_lone = !(taken.bytes & (taken.bytes - 1));
  if (is_lone || taken.word[__builtin_ctz(taken.bytes)] != launch.poison) return;
  const Index own = hipclaim_thread_index;
  snprintf(launch.suspicions->unwritten, sizeof launch.suspicions->unwritten,
           "in %.200s, thread (%u, %u, %u) reads shared memory that its block has not written: "
           "a race if a barrier is missing, or else a missing write or a wrong index",
           launch.name, own.x, own.y, own.z);
  launch.unwritten = Policy::ignored;
}

void remember_read(const Site* site) {
  for (const UnwrittenRead& read : unwritten_reads)
    if (read.site == site) return;
  unwritten_reads.push({site, source_of(*hipclaim_thread, site), block.thread});
}

bool differs(const SecondRun& run, uint64_t digest) {
  journal.undo();
  before_first_read.restore();
  const Policy races = launch.races;
  launch.races = Policy::ignored;
  second_run = &run;
  const Status status = attempt([] { continue_block(); });
  second_run = nullptr;
  after_write = nullptr;
  launch.races = races;
  return status != Status::done || journal.digest() != digest;
}

[[noreturn]] void fail_use(const UnwrittenRead& read) {
  enter(read.thread);
  fail(Status::unwritten_shared, {read.source},
       "the result depends on shared memory that the block has not written, which is read here");
}

void judge_reads() {
  const uint64_t digest = journal.digest(), most_work = 2 * journal.work + 16;
  for (const unsigned char poison : other_poisons) {
    if (!differs({nullptr, poison, most_work}, digest)) continue;
    for (const UnwrittenRead& read : unwritten_reads)
      if (differs({&read, poison, most_work}, digest)) fail_use(read);
    fail_use(unwritten_reads[0]);
  }
}

}  // namespace

void begin_unwritten() {
  keeps_journal = false;
  second_run = nullptr;
}

__attribute__((noinline)) void note_unwritten(const WordAccess& taken) {
  if (launch.unwritten == Policy::hinted) return hint_unwritten(taken);
  if (launch.unwritten == Policy::ignored) return;
  while (!keeps_journal) {
    block.pause = Pause::reads_unwritten;
    suspend(State::ready);
  }
  const unsigned unwritten = taken.bytes & ~written_bytes(taken.cell);
  if (unwritten && !second_run) remember_read(taken.site);
  const bool is_tried = second_run && (!second_run->only || second_run->only->site == taken.site);
  for (size_t byte = 0; byte < word_bytes; ++byte)
    if (unwritten >> byte & 1) taken.word[byte] = is_tried ? second_run->poison : launch.poison;
}

Pause continue_with_unwritten() {
  before_first_read.save();
  journal.clear();
  unwritten_reads.clear();
  keeps_journal = true;
  // A block that stops to wait cannot be taken back, since others will have seen its writes.
  const Pause pause = continue_block();
  if (pause == Pause::none && unwritten_reads.size()) judge_reads();
  keeps_journal = false;
  return pause;
}

void note_unwritten_read() {
  if (!keeps_journal || !unwritten_reads.size()) return;
  if (const Site* site = unwritten_reads[0].source)
    snprintf(report.note, sizeof report.note,
             "before this, %s:%d read shared memory that the block had not written", site->file,
             site->line);
}

void journal_write(void* bytes, size_t size) {
  journal.writes.push({static_cast<unsigned char*>(bytes), size});
  memcpy(journal.before.extend(size), bytes, size);
}

bool journal_output(const void* bytes, size_t size) {
  if (keeps_journal) Journal::mix(journal.output, bytes, size);
  return !second_run;
}

void journal_work() {
  ++journal.work;
  if (second_run && journal.work > second_run->most_work)
    fail(Status::no_progress, {}, "the second run does not end");
}

bool is_second_run() { return second_run; }

}  // namespace hipclaim
