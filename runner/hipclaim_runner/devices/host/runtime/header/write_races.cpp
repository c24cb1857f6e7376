// Threads that write one shared location with nothing to order them.
//
// Run one after another, each would read back its own value, which a GPU does not promise. So when
// the later one reads it back, the earlier write lands again first, as if it had been slow. That
// reports nothing: equal values and unused ones do no harm, and any others show in the result.
#include "header.hpp"

namespace hipclaim {

bool has_rivals;

namespace {

enum class Rival : uint8_t { none, lane, wave };

// The last write to a byte. The table forgets, which can hide a race and never invents one.
struct Written {
  uint64_t time;
  uint16_t upper_address;
  uint16_t site;
  uint16_t thread;
  Rival rival;
  uint8_t rival_value;
};

// Most writes are of whole words, once between barriers. Until another kind splits it, a word's
// record stands for those of its bytes. After that only its time counts, the latest of theirs.
struct Word {
  uint64_t time;
  uint16_t upper_address;
  uint16_t site;
  uint16_t thread;
  bool is_split;
};

constexpr size_t table_bytes = 1 << 16;
Written written[table_bytes];
Word words[table_bytes / word_bytes];

Written& last_write(uintptr_t address) { return written[address % table_bytes]; }

Word& word_of(uintptr_t address) { return words[address % table_bytes / word_bytes]; }

void split_word(uintptr_t address) {
  Word& word = word_of(address);
  if (word.is_split) return;
  word.is_split = true;
  for (size_t byte = 0; byte < word_bytes; ++byte)
    last_write(address - address % word_bytes + byte) = {word.time,   word.upper_address, word.site,
                                                         word.thread, Rival::none,        0};
}

uint8_t& byte_at(uintptr_t address) { return *reinterpret_cast<uint8_t*>(address); }

uint16_t upper_part(uintptr_t address) { return static_cast<uint16_t>(address >> 16); }

// The earliest time since which neither a barrier nor what may be a lock has come.
uint64_t open_since() {
  if (hipclaim_thread->acquired) return UINT64_MAX;
  return block.last_barrier > block.run_began ? block.last_barrier : block.run_began;
}

bool is_open(const Written& write, uintptr_t address, uint64_t since) {
  return write.time >= since && write.upper_address == upper_part(address);
}

bool is_own_wave(const Written& write) { return wave_of(write.thread) == block.wave; }

bool is_since_wave_op(const Written& write) {
  return write.time >= block.waves[block.wave].last_operation;
}

__attribute__((noinline)) void note_bytes(uintptr_t begin, uintptr_t end, uint16_t site) {
  const uint64_t since = open_since();
  for (uintptr_t address = begin; address < end; ++address) {
    split_word(address);
    Written& last = last_write(address);
    if (!is_open(last, address, since)) {
      last.rival = Rival::none;
    } else if (!is_own_wave(last)) {
      last.rival = Rival::wave;
      last.rival_value = byte_at(address);
      has_rivals = true;
    } else if (last.rival != Rival::wave) {
      // Lockstep orders the lanes of a wave, except within one instruction.
      const bool at_once =
          last.thread != block.thread && last.site == site && is_since_wave_op(last);
      last.rival = at_once ? Rival::lane : Rival::none;
      last.rival_value = byte_at(address);
      has_rivals |= at_once;
    }
    last.time = word_of(address).time = now;
    last.upper_address = upper_part(address);
    last.site = site;
    last.thread = static_cast<uint16_t>(block.thread);
  }
}

}  // namespace

__attribute__((noinline)) void note_shared_write(uintptr_t begin, size_t size, uintptr_t code) {
  const auto site = static_cast<uint16_t>(code), thread = static_cast<uint16_t>(block.thread);
  const uint64_t since = open_since();
  const uintptr_t end = begin + size;
  if ((begin | size) % word_bytes == 0)
    for (; begin < end && word_of(begin).time < since; begin += word_bytes)
      word_of(begin) = {now, upper_part(begin), site, thread, false};
  if (begin < end) note_bytes(begin, end, site);
}

__attribute__((noinline)) void land_rival_writes(uintptr_t begin, size_t size) {
  const uint64_t since = open_since();
  for (uintptr_t address = begin; address < begin + size; ++address) {
    if (!word_of(address).is_split) continue;
    Written& last = last_write(address);
    if (last.rival == Rival::none || !is_open(last, address, since) || !is_own_wave(last)) continue;
    if (last.rival == Rival::lane && (last.thread != block.thread || !is_since_wave_op(last)))
      continue;
    byte_at(address) = last.rival_value;
    last.rival = Rival::none;
  }
}

}  // namespace hipclaim
