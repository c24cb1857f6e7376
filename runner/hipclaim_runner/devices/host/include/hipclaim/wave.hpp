// Barriers, fences, and the operations of a wave. The `line` parameters tell call sites apart.
#pragma once

#define HIPCLAIM_SITE const char *file = __builtin_FILE(), int line = __builtin_LINE()
#define HIPCLAIM_LINE int line = __builtin_LINE()

HIPCLAIM_INLINE void __syncthreads(HIPCLAIM_SITE) { hipclaim_barrier(false, file, line); }

HIPCLAIM_INLINE int __syncthreads_count(int predicate, HIPCLAIM_SITE) {
  return hipclaim_barrier(predicate, file, line).yes;
}

HIPCLAIM_INLINE int __syncthreads_or(int predicate, HIPCLAIM_SITE) {
  return __syncthreads_count(predicate, file, line) != 0;
}

HIPCLAIM_INLINE int __syncthreads_and(int predicate, HIPCLAIM_SITE) {
  return __syncthreads_count(!predicate, file, line) == 0;
}

HIPCLAIM_INLINE void __syncwarp(uint64_t mask = hipclaim::active_lanes, HIPCLAIM_LINE) {
  hipclaim_wave(hipclaim::WaveOp::sync, 0, 0, mask, line);
}

// In lockstep, a fence is all that a wave needs to order its own accesses.
HIPCLAIM_INLINE void __threadfence(HIPCLAIM_LINE) {
  hipclaim_atomic(nullptr, 0);
  hipclaim_wave(hipclaim::WaveOp::volatile_access, 0, 0, hipclaim::active_lanes, line);
}
HIPCLAIM_INLINE void __threadfence_block(HIPCLAIM_LINE) { __threadfence(line); }
HIPCLAIM_INLINE void __threadfence_system(HIPCLAIM_LINE) { __threadfence(line); }
HIPCLAIM_INLINE void __nanosleep(unsigned) { hipclaim_atomic(nullptr, 0); }
HIPCLAIM_INLINE unsigned __lane_id() { return hipclaim_lane(); }

namespace hipclaim {

template <class T>
HIPCLAIM_INLINE T shuffle(T value, int source, uint64_t mask, int line) {
  uint64_t words[(sizeof(T) + 7) / 8] = {};
  __builtin_memcpy(words, &value, sizeof(T));
  for (uint64_t& word : words) word = hipclaim_wave(WaveOp::shuffle, word, source, mask, line);
  __builtin_memcpy(static_cast<void*>(&value), words, sizeof(T));
  return value;
}

// HIP's shuffles without a mask have no forms for the small integers.
template <class T>
using Promoted = std::conditional_t<std::is_integral_v<T> && sizeof(T) < sizeof(int), int, T>;

// The lane that each form of shuffle reads, within segments of `width` lanes.
HIPCLAIM_INLINE int lane_at(int self, int lane, int width) {
  return (self & ~(width - 1)) + (lane & (width - 1));
}

HIPCLAIM_INLINE int lane_up(int self, unsigned delta, int width) {
  return unsigned(self & (width - 1)) < delta ? self : self - delta;
}

HIPCLAIM_INLINE int lane_down(int self, unsigned delta, int width) {
  return (self & (width - 1)) + delta >= unsigned(width) ? self : self + delta;
}

HIPCLAIM_INLINE int lane_xor(int self, int bits, int width) {
  return (self ^ bits) >= ((self + width) & ~(width - 1)) ? self : self ^ bits;
}

HIPCLAIM_INLINE uint64_t ballot(bool predicate, uint64_t mask, int line) {
  const uint64_t votes = hipclaim_vote(predicate, mask, line);
  return mask == active_lanes ? votes : votes & mask;
}

// Folds the values of the lanes that take part: combine(total, value, lane).
template <class Total, class T, class Combine>
HIPCLAIM_INLINE Total fold(Total total, T value, uint64_t mask, int line, Combine combine) {
  for (uint64_t rest = ballot(true, mask, line); rest; rest &= rest - 1) {
    const int lane = __builtin_ctzll(rest);
    total = combine(total, shuffle(value, lane, mask, line), lane);
  }
  return total;
}

}  // namespace hipclaim

#define HIPCLAIM_SHUFFLE(name, source_lane)                                                       \
  template <class T>                                                                              \
  HIPCLAIM_INLINE T name##_sync(uint64_t mask, T value, int operand,                              \
                                int width = hipclaim::wave_size, HIPCLAIM_LINE) {                 \
    return hipclaim::shuffle(value, hipclaim::source_lane(hipclaim_lane(), operand, width), mask, \
                             line);                                                               \
  }                                                                                               \
  template <class T>                                                                              \
  HIPCLAIM_INLINE hipclaim::Promoted<T> name(T value, int operand,                                \
                                             int width = hipclaim::wave_size, HIPCLAIM_LINE) {    \
    return name##_sync(hipclaim::active_lanes, value, operand, width, line);                      \
  }
HIPCLAIM_SHUFFLE(__shfl, lane_at)
HIPCLAIM_SHUFFLE(__shfl_up, lane_up)
HIPCLAIM_SHUFFLE(__shfl_down, lane_down)
HIPCLAIM_SHUFFLE(__shfl_xor, lane_xor)

#define HIPCLAIM_VOTE(Result, name, result)                                         \
  HIPCLAIM_INLINE Result name##_sync(uint64_t mask, int predicate, HIPCLAIM_LINE) { \
    return result;                                                                  \
  }                                                                                 \
  HIPCLAIM_INLINE Result name(int predicate, HIPCLAIM_LINE) {                       \
    return name##_sync(hipclaim::active_lanes, predicate, line);                    \
  }
HIPCLAIM_VOTE(ullong, __ballot, hipclaim::ballot(predicate, mask, line))
HIPCLAIM_VOTE(ullong, __ballot64, hipclaim::ballot(predicate, mask, line))
HIPCLAIM_VOTE(int, __any, hipclaim::ballot(predicate, mask, line) != 0)
HIPCLAIM_VOTE(int, __all, hipclaim::ballot(!predicate, mask, line) == 0)

HIPCLAIM_INLINE ullong __activemask(HIPCLAIM_LINE) { return __ballot(1, line); }

template <class T>
HIPCLAIM_INLINE ullong __match_any_sync(uint64_t mask, T value, HIPCLAIM_LINE) {
  return hipclaim::fold(0ull, value, mask, line, [&](ullong same, T other, int lane) {
    return same | ullong{memcmp(&value, &other, sizeof(T)) == 0} << lane;
  });
}

template <class T>
HIPCLAIM_INLINE ullong __match_all_sync(uint64_t mask, T value, int* all, HIPCLAIM_LINE) {
  const ullong lanes = hipclaim::ballot(true, mask, line);
  *all = __match_any_sync(mask, value, line) == lanes;
  return *all ? lanes : 0;
}

template <class T>
HIPCLAIM_INLINE ullong __match_any(T value, HIPCLAIM_LINE) {
  return __match_any_sync(hipclaim::active_lanes, value, line);
}

template <class T>
HIPCLAIM_INLINE ullong __match_all(T value, int* all, HIPCLAIM_LINE) {
  return __match_all_sync(hipclaim::active_lanes, value, all, line);
}

#define HIPCLAIM_REDUCE(name, start, combined)                                                  \
  template <class T>                                                                            \
  HIPCLAIM_INLINE T __reduce_##name##_sync(uint64_t mask, T value, HIPCLAIM_LINE) {             \
    return hipclaim::fold(T(start), value, mask, line, [](T a, T b, int) { return combined; }); \
  }
HIPCLAIM_REDUCE(add, 0, a + b)
HIPCLAIM_REDUCE(min, value, b < a ? b : a)
HIPCLAIM_REDUCE(max, value, b > a ? b : a)
HIPCLAIM_REDUCE(and, value, a bitand b)
HIPCLAIM_REDUCE(or, value, a | b)
HIPCLAIM_REDUCE(xor, 0, a ^ b)

HIPCLAIM_INLINE ullong __lanemask_eq() { return 1ull << hipclaim_lane(); }
HIPCLAIM_INLINE ullong __lanemask_lt() { return __lanemask_eq() - 1; }
HIPCLAIM_INLINE ullong __lanemask_gt() {
  return ~(__lanemask_eq() | __lanemask_lt()) & ~0ull >> (64 - hipclaim::wave_size);
}

// The builtins of AMD's that portable kernels use as well.
HIPCLAIM_INLINE void __builtin_amdgcn_s_barrier(HIPCLAIM_SITE) { __syncthreads(file, line); }
HIPCLAIM_INLINE void __builtin_amdgcn_wave_barrier(HIPCLAIM_LINE) {
  __syncwarp(hipclaim::active_lanes, line);
}
HIPCLAIM_INLINE void __builtin_amdgcn_fence(int, const char*, HIPCLAIM_LINE) {
  __threadfence(line);
}
HIPCLAIM_INLINE void __builtin_amdgcn_s_sleep(int) { __nanosleep(0); }
HIPCLAIM_INLINE void __builtin_amdgcn_s_setprio(int) {}
HIPCLAIM_INLINE void __builtin_amdgcn_s_waitcnt(int, HIPCLAIM_LINE) { __threadfence(line); }
HIPCLAIM_INLINE void __builtin_amdgcn_sched_barrier(int) {}
HIPCLAIM_INLINE int __builtin_amdgcn_readlane(int value, int lane, HIPCLAIM_LINE) {
  return hipclaim::shuffle(value, lane, hipclaim::active_lanes, line);
}
HIPCLAIM_INLINE int __builtin_amdgcn_readfirstlane(int value, HIPCLAIM_LINE) {
  return __builtin_amdgcn_readlane(value, __builtin_ctzll(__activemask(line)), line);
}
HIPCLAIM_INLINE int __builtin_amdgcn_ds_bpermute(int byte, int value, HIPCLAIM_LINE) {
  return __builtin_amdgcn_readlane(value, byte >> 2, line);
}
