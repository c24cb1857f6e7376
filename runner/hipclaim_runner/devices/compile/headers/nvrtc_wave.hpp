// HIP's wavefront functions, which take no mask: they act on the lanes that are active.
#pragma once

// A constant, as it is on AMD; renamed, so that a source can still declare a `warpSize`.
constexpr int __hip_warp_size = 32;
#define warpSize __hip_warp_size
#define __AMDGCN_WAVEFRONT_SIZE 32
#define __AMDGCN_WAVEFRONT_SIZE__ 32

inline unsigned __lane_id() {
  unsigned lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}

namespace __hipclaim {

// Any type, a word at a time.
template <class T, class Exchange>
T by_words(T value, Exchange exchange) {
  unsigned words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof(T));
  for (unsigned& word : words) word = exchange(word);
  memcpy(&value, words, sizeof(T));
  return value;
}

// As on AMD, the lane's number wraps round, and a lane that is not active gives zero.
template <class T>
T from_lane(T value, unsigned lane) {
  unsigned active = __activemask();
  lane %= warpSize;
  return by_words(value, [=](unsigned word) {
    word = __shfl_sync(active, word, lane);
    return active >> lane & 1 ? word : 0;
  });
}

}  // namespace __hipclaim

template <class T>
T __shfl(T value, int lane, int width = warpSize) {
  return __hipclaim::from_lane(value, (__lane_id() & -width) + (lane & (width - 1)));
}
template <class T>
T __shfl_up(T value, unsigned delta, int width = warpSize) {
  unsigned self = __lane_id();
  return __hipclaim::from_lane(value, (self & (width - 1)) < delta ? self : self - delta);
}
template <class T>
T __shfl_down(T value, unsigned delta, int width = warpSize) {
  unsigned self = __lane_id();
  return __hipclaim::from_lane(value, (self & (width - 1)) + delta < width ? self + delta : self);
}
template <class T>
T __shfl_xor(T value, int flip, int width = warpSize) {
  unsigned self = __lane_id(), other = self ^ flip;
  return __hipclaim::from_lane(value, other < ((self + width) & -width) ? other : self);
}

// CUDA has these for its own scalar types only.
#define HIPCLAIM_WITH_MASK(name)                                                               \
  template <class T, class = std::enable_if_t<std::is_class_v<T>>>                             \
  T name(unsigned mask, T value, int lane, int width = warpSize) {                             \
    return __hipclaim::by_words(value,                                                         \
                                [=](unsigned word) { return name(mask, word, lane, width); }); \
  }
HIPCLAIM_WITH_MASK(__shfl_sync)
HIPCLAIM_WITH_MASK(__shfl_up_sync)
HIPCLAIM_WITH_MASK(__shfl_down_sync)
HIPCLAIM_WITH_MASK(__shfl_xor_sync)
#undef HIPCLAIM_WITH_MASK

// NVRTC declares these three, but cannot compile them for today's GPUs.
inline unsigned long long __hip_ballot(int vote) { return __ballot_sync(__activemask(), vote); }
inline int __hip_any(int vote) { return __any_sync(__activemask(), vote); }
inline int __hip_all(int vote) { return __all_sync(__activemask(), vote); }
#define __ballot __hip_ballot
#define __ballot64 __hip_ballot
#define __any __hip_any
#define __all __hip_all

template <class T>
T __builtin_amdgcn_readfirstlane(T value) {
  return __hipclaim::from_lane(value, __ffs(__activemask()) - 1);
}
inline void __builtin_amdgcn_s_barrier() { __syncthreads(); }
inline void __builtin_amdgcn_wave_barrier() { __syncwarp(__activemask()); }
