// How probes.hip records its results, and the program that runs it where there is a `main`.
#pragma once

#include <hip/hip_bf16.h>
#include <hip/hip_bfloat16.h>
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

#include <type_traits>

// Only if it is wanted, since under hiprtc it brings HIP's bfloat16 in place of ours.
#ifdef FP8_HEADER
#include FP8_HEADER
#endif

// test_header.py mirrors these two.
struct Operands {
  double doubles[3];
  unsigned long long integers[3];
  float floats[4];
  unsigned short halves[4], brains[4];
};

struct Label {
  char text[120];
  char kind, size;
  short ulps;
};

struct Recorder {
  Label* labels;  // Null but for one thread.
  unsigned long long* results;

  __device__ __attribute__((noinline)) void put(const char* text, int ulps, char kind, int size,
                                                unsigned long long bits) {
    *results++ = bits;
    if (!labels) return;
    for (int at = 0; at < 119 && text[at]; ++at) labels->text[at] = text[at];
    labels->kind = kind, labels->size = size, labels->ulps = ulps;
    ++labels;
  }

  template <class T>
  __device__ auto operator()(const char* text, int ulps, T pair) -> decltype(void(pair.y)) {
    (*this)(text, ulps, pair.x);
    (*this)(text, ulps, pair.y);
  }

  template <class T, class... None>
  __device__ void operator()(const char* text, int ulps, T value, None...) {
    constexpr bool is_brain = std::is_same_v<T, __hip_bfloat16> || std::is_same_v<T, hip_bfloat16>;
    char kind = is_brain ? 'B' : 'f';
    if constexpr (std::is_integral_v<T>) kind = std::is_signed_v<T> ? 'i' : 'u';
    using Short = std::conditional_t<sizeof(T) == 1, unsigned char, unsigned short>;
    using Long = std::conditional_t<sizeof(T) == 4, unsigned, unsigned long long>;
    using Bits = std::conditional_t<sizeof(T) <= 2, Short, Long>;
    put(text, ulps, kind, sizeof(T), __builtin_bit_cast(Bits, value));
  }
};

#define QUOTED(...) #__VA_ARGS__
// The result, and its type, must be the same but for so many units in the last place.
#define NEAR(ulps, ...) record(QUOTED(__VA_ARGS__), ulps, (__VA_ARGS__));
#define SAME(...) NEAR(0, __VA_ARGS__)
#define EACH_MODE(name, operand) \
  SAME(name##_rn(operand))       \
  SAME(name##_rz(operand)) SAME(name##_ru(operand)) SAME(name##_rd(operand))

#define PROBES(name) \
  static __device__ __attribute__((noinline)) void name(const Operands& in, Recorder& record)

__device__ void record_all(const Operands& in, Recorder& record);

extern "C" __global__ void probe(const Operands* operands, Label* labels,
                                 unsigned long long* results, int capacity) {
  const int thread = blockIdx.x * blockDim.x + threadIdx.x;
  Recorder record{thread ? nullptr : labels, results + thread * capacity};
  record_all(operands[thread], record);
}

#ifndef __HIPCC_RTC__
#include <cstdio>
#include <cstdlib>

// probes THREADS CAPACITY < operands > labels and results
int main(int, char** arguments) {
  const size_t threads = atoi(arguments[1]), capacity = atoi(arguments[2]);
  Operands* operands;
  Label* labels;
  unsigned long long* results;
  if (hipMallocManaged(&operands, threads * sizeof *operands) ||
      hipMallocManaged(&labels, capacity * sizeof *labels) ||
      hipMallocManaged(&results, threads * capacity * sizeof *results) ||
      fread(operands, sizeof *operands, threads, stdin) != threads)
    return 1;
  memset(labels, 0, capacity * sizeof *labels);
  memset(results, 0, threads * capacity * sizeof *results);
  probe<<<threads / 64, 64>>>(operands, labels, results, capacity);
  if (hipDeviceSynchronize()) return 1;
  fwrite(labels, sizeof *labels, capacity, stdout);
  fwrite(results, sizeof *results, threads * capacity, stdout);
}
#endif
