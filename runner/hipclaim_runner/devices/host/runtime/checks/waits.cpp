#include "waits.hpp"

#include <stdio.h>
#include <string.h>
#include <time.h>

#include "scheduler/block.hpp"
#include "unwritten.hpp"

namespace hipclaim {

unsigned vain_polls;

namespace {

constexpr unsigned polls_of_a_wait = 1 << 14, polls_forgiven_for_news = 8;
constexpr int seen_bits = 16;

// Addresses that were used, each mixed with the value that a poll found there.
uint64_t seen[1 << seen_bits];
unsigned vain_polls_in_turn;
double waiting_since;

double seconds_now() {
  timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

void set_waiting_since(double seconds) {
  waiting_since = seconds;
  if (launch.suspicions) launch.suspicions->waiting_since = seconds;
}

void begin_wait() {
  if (const Index at = hipclaim_block_index; launch.suspicions)
    snprintf(launch.suspicions->wait, sizeof launch.suspicions->wait,
             "in %.200s, block (%u, %u, %u) keeps polling memory that nothing changes", launch.name,
             at.x, at.y, at.z);
  set_waiting_since(seconds_now());
}

void forgive(unsigned& polls) {
  polls -= polls < polls_forgiven_for_news ? polls : polls_forgiven_for_news;
}

// Whether this is the first that the kernel sees of an address, or of this value there.
bool is_news(uintptr_t address, uint64_t value) {
  const uint64_t mixed = address ^ value * 0x9E3779B97F4A7C15;
  uint64_t& slot = seen[mixed * 0x9E3779B97F4A7C15 >> (64 - seen_bits)];
  if (slot == mixed) return false;
  slot = mixed;
  forgive(vain_polls);
  forgive(vain_polls_in_turn);
  if (waiting_since && vain_polls < polls_of_a_wait / 2) set_waiting_since(0);
  // Many blocks may poll for each one that gets on.
  if (waiting_since && value) set_waiting_since(seconds_now());
  return true;
}

}  // namespace

void note_poll(uintptr_t address, const void* bytes, size_t size, const Site* site) {
  if (!launch.is_checked || is_second_run()) return;
  uint64_t value = 0;
  if (size) memcpy(&value, bytes, size < sizeof value ? size : sizeof value);
  if (size && is_news(address, value)) return;

  // Every thread may look once or twice without waiting.
  if (++vain_polls_in_turn > 256u + 4 * block.thread_count && block.pause == Pause::none)
    block.pause = Pause::waits_for_others;
  if (vain_polls < polls_of_a_wait)
    ++vain_polls;
  else if (!waiting_since)
    begin_wait();
  else if (launch.patience && seconds_now() - waiting_since > launch.patience)
    fail(Status::no_progress, {site},
         "hang: for %g s the kernel has only polled memory that nothing changes (lanes of one wave "
         "cannot wait for each other; nor, here, can a kernel for a later call of the host's)",
         launch.patience);
}

__attribute__((noinline)) void note_progress(uintptr_t address) { is_news(address, 0); }

void begin_turn() { vain_polls_in_turn = 0; }

void end_wait() {
  vain_polls = 0;
  set_waiting_since(0);
}

}  // namespace hipclaim
