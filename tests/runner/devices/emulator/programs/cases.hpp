// Each of these programs is many: its argument names the case to run.
#pragma once

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

inline std::map<std::string, void (*)()> cases;

#define CASE(name)                                                        \
  static void run_##name();                                               \
  static const bool has_##name = cases.emplace(#name, run_##name).second; \
  static void run_##name()

#define EXPECT(condition) \
  ((condition) ? void() : (printf("%s:%d: not %s\n", __FILE__, __LINE__, #condition), exit(3)))
#define OK(call) EXPECT((call) == hipSuccess)

template <class T = int>
T* zeros(size_t count) {
  T* memory;
  OK(hipMalloc(&memory, count * sizeof(T)));
  OK(hipMemset(memory, 0, count * sizeof(T)));
  return memory;
}

template <class T>
std::vector<T> fetched(const T* memory, size_t count) {
  std::vector<T> values(count);
  OK(hipMemcpy(values.data(), memory, count * sizeof(T), hipMemcpyDeviceToHost));
  return values;
}

// A case that is one kernel, on 1024 zeros. `one` is 1, which the compiler does not know.
#define KERNEL_CASE(name, blocks, threads)                      \
  __global__ void name(int* data, int one);                     \
  CASE(name) { name<<<blocks, threads, 64>>>(zeros(1024), 1); } \
  __global__ void name([[maybe_unused]] int* data, [[maybe_unused]] int one)

// The same, but every thread must add 1 to the first of the zeros.
#define COUNTING_CASE(name, blocks, threads)         \
  __global__ void name(int* data, int one);          \
  CASE(name) {                                       \
    int* data = zeros(1 << 16);                      \
    name<<<blocks, threads, 64>>>(data, 1);          \
    EXPECT(fetched(data, 1)[0] == blocks * threads); \
  }                                                  \
  __global__ void name(int* data, [[maybe_unused]] int one)

#define SELF int(threadIdx.x)
#define LANE int(threadIdx.x % warpSize)

int main(int, char** words) { cases.at(words[1])(); }
