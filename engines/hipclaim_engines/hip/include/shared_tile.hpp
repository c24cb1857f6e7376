// Tiles in shared memory, and the copies that fill them 16 bytes at a time.
#pragma once

#include "elements.hpp"

struct alignas(16) Chunk {
  unsigned words[4];
};

template <typename T>
constexpr int kChunk = sizeof(Chunk) / sizeof(T);

// Rows lie end to end. The chunks of each are permuted, so that the same chunk of eight rows in
// succession lies in eight different groups of banks.
template <typename T, int kColumns>
struct SharedTile {
  static constexpr unsigned kChunks = kColumns / kChunk<T>;
  static_assert(kChunks > 0 && (kChunks & (kChunks - 1)) == 0);

  T* data;

  __device__ __forceinline__ T* at(unsigned row, unsigned column) const {
    constexpr unsigned kTurns = kChunks < 8 ? kChunks : 8;
    const unsigned turn = row / (8 / kTurns) % kTurns;
    // In bytes, so that a loop can keep the whole offset in a register.
    const unsigned offset = row * kChunks * 16 + (column * unsigned(sizeof(T)) ^ turn * 16);
    return (T*)((const char*)data + offset);
  }
};

// The chunks of a tile that this thread fills. They lie in one column.
template <typename T, int kRows, int kColumns, int kThreads>
struct Chunks {
  static constexpr int kAcross = kColumns / kChunk<T>, kDown = kThreads / kAcross;
  static constexpr int kCount = (kRows + kDown - 1) / kDown;
  static_assert(kThreads % kAcross == 0);

  __device__ __forceinline__ static int row(int i) { return threadIdx.x / kAcross + i * kDown; }
  __device__ __forceinline__ static int column() { return threadIdx.x % kAcross * kChunk<T>; }
  __device__ __forceinline__ static bool has(int i) { return kRows % kDown == 0 || row(i) < kRows; }
};

// Copies an aligned chunk, or writes zeros and reads nothing. It has ended once `await_copies` says
// so, and other threads see it after a barrier.
__device__ __forceinline__ void start_copy(void* shared, const void* global, bool exists) {
#ifdef __CUDA_ARCH__
  const unsigned to = static_cast<unsigned>(__cvta_generic_to_shared(shared));
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(global),
               "r"(exists ? 16 : 0)
               : "memory");
#else
  // Word by word, or the compiler keeps the zeros in scratch memory and chooses between addresses.
  Chunk chunk = {};
  if (exists) {
#pragma unroll
    for (int i = 0; i < 4; ++i) chunk.words[i] = static_cast<const Chunk*>(global)->words[i];
  }
  *static_cast<Chunk*>(shared) = chunk;
#endif
}

// Makes a group of the copies that this thread has started since the last.
__device__ __forceinline__ void commit_copies() {
#ifdef __CUDA_ARCH__
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits for all groups but the newest few.
template <int kNewest>
__device__ __forceinline__ void await_copies() {
#ifdef __CUDA_ARCH__
  asm volatile("cp.async.wait_group %0;" ::"n"(kNewest) : "memory");
#endif
}

template <typename T>
__device__ __forceinline__ unsigned bits_of(const T* element) {
  if constexpr (sizeof(T) == 1) return *reinterpret_cast<const unsigned char*>(element);
  if constexpr (sizeof(T) == 2) return *reinterpret_cast<const unsigned short*>(element);
}

// Packs the elements at `address(0)`, `address(1)` and so on. A null address stands for zero.
template <typename T, int kWords, typename Address>
__device__ __forceinline__ void pack(unsigned (&words)[kWords], Address address) {
  constexpr int kEach = 4 / sizeof(T);
#pragma unroll
  for (int i = 0; i < kWords * kEach; ++i) {
    const T* element = address(i);
    const unsigned bits = element ? bits_of(element) << (i % kEach * 8 * sizeof(T)) : 0;
    words[i / kEach] = i % kEach ? words[i / kEach] | bits : bits;
  }
}

// Fills a chunk whose elements lie apart, or are not aligned.
template <typename T, typename Address>
__device__ __forceinline__ void gather(void* shared, Address address) {
  // Eight at a time: the lane masks of sixteen would not fit in AMD's scalar registers.
  struct alignas(8 * sizeof(T)) Eight {
    unsigned words[2 * sizeof(T)];
  };
#pragma unroll 1
  for (int first = 0; first < kChunk<T>; first += 8) {
    Eight eight;
    pack<T>(eight.words, [&](int i) { return address(first + i); });
    static_cast<Eight*>(shared)[first / 8] = eight;
  }
}
