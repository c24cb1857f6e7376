// The elements of an output to which the op gives no value. See marks.py.
#include "generator.hpp"
#include "tally.hpp"

// The twins of those in marks.py and, as values, in the core's results.py.
enum Mark : unsigned char { kJudged, kUnwritten, kOpen, kNotJudged };
constexpr double kUnwrittenValue = 0x1.4p400, kOpenValue = 0x1.cp400;

// The twin of the one in live_rows.py. With no `lengths`, every row is live.
struct Rows {
  const double* lengths;
  Index batch_size;
  Index count;
  Index row_size;

  __device__ bool is_dead(Index index) const {
    return lengths && double(index / row_size % count) >= lengths[index / batch_size];
  }
};

__device__ inline Mark mark_of(Estimate wanted) {
  if (!is_undefined(wanted)) return kJudged;
  if (wanted.value == kUnwrittenValue) return kUnwritten;
  return wanted.value == kOpenValue ? kOpen : kNotJudged;
}

// Counts the elements that were to stay unwritten and did not. Then it zeroes all that are not
// judged, so that two right results have the same checksum. The marks come from `marks` or from
// `wanted`, either of which may be null. `MarkCounts` in tallies.py reads `tallies`.
extern "C" __global__ void settle(View output, View wanted, const Mark* marks, Rows rows,
                                  Generator first_values, int is_updated, Bits poison,
                                  Tally* tallies) {
  const Format& format = output.format;
  ThreadTally written, unwritten, open, unchanged;
  FOR_EACH_ITEM(index, output.size) {
    Mark mark = marks ? marks[index] : kJudged;
    if (wanted.data) {
      mark = mark_of({static_cast<const double*>(wanted.data)[index], wanted.error[index]});
    }
    if (rows.is_dead(index)) mark = kOpen;
    if (mark == kJudged && !is_updated) continue;
    const Index offset = output.offset(index);
    // An element that is narrower than a byte may start anywhere in one.
    const Bits poisoned = poison >> offset * format.bits % 8 & ~0ull >> (64 - format.bits);
    const Bits before = is_updated ? encode(format, draw(first_values, index, offset)) : poisoned;
    const bool is_same = read_bits(output.data, format, offset) == before;
    if (mark == kJudged) {
      if (is_same) unchanged.add(index);
      continue;
    }
    if (mark == kOpen) open.add(index);
    if (mark == kUnwritten) unwritten.add(index);
    if (mark == kUnwritten && !is_same) written.add(index);
    write_bits(output.data, format, offset, 0);
  }
  written.report(tallies);
  unwritten.report(tallies + 1);
  open.report(tallies + 2);
  unchanged.report(tallies + 3);
}

extern "C" __global__ void open_dead_rows(View wanted, Rows rows) {
  FOR_EACH_ITEM(index, wanted.size) {
    if (!rows.is_dead(index)) continue;
    static_cast<double*>(wanted.data)[index] = kOpenValue;
    const_cast<ShortError*>(wanted.error)[index] = ShortError::of(infinity());
  }
}
