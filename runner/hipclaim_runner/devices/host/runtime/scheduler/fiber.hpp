// Fibers and their stacks.
#pragma once

#include <stddef.h>
#include <stdint.h>

#if (!defined(__x86_64__) || defined(__APX_F__)) && !defined(HIPCLAIM_PORTABLE_FIBERS)
#define HIPCLAIM_PORTABLE_FIBERS
#endif

#ifdef HIPCLAIM_PORTABLE_FIBERS
#include <ucontext.h>
#endif

namespace hipclaim {

// A little over the 512 KiB of local memory that the most generous GPU gives a thread.
constexpr size_t stack_bytes = 576 << 10;
// Above each stack, growing the other way, is room for its thread's key.
constexpr size_t key_bytes = 16 << 10;
constexpr size_t stack_guard_bytes = 64 << 10;
constexpr size_t stack_count = 1024;
constexpr size_t stack_pitch = stack_guard_bytes + stack_bytes + key_bytes;

extern uintptr_t stacks;

inline bool in_stacks(uintptr_t address) { return address - stacks < stack_count * stack_pitch; }

class Fiber {
 public:
  // Makes the next switch to this fiber call `body`, which must never return. False if out of
  // memory.
  bool reset(size_t stack, void (*body)());
  void switch_to(Fiber& other);

  // Of the stack that `reset` gave it.
  char* top() const { return top_; }
  // While it is switched away, it needs nothing of its stack below this.
  char* lowest() const;

 private:
  char* top_;
#ifdef HIPCLAIM_PORTABLE_FIBERS
  ucontext_t context_;
  char* lowest_;
#else
  struct {
    void *stack, *frame;
    void (*code)();
  } context_;
#endif
};

#ifdef HIPCLAIM_PORTABLE_FIBERS

__attribute__((noinline)) inline void Fiber::switch_to(Fiber& other) {
  constexpr size_t own_frame_bytes = 512;
  lowest_ = static_cast<char*>(__builtin_frame_address(0)) - own_frame_bytes;
  swapcontext(&context_, &other.context_);
}

inline char* Fiber::lowest() const { return lowest_; }

#else

// Unlike swapcontext it makes no system call. Nor any other call: the processor then predicts that
// a thread returns to where the last one came from, which is mostly so.
__attribute__((always_inline)) inline void Fiber::switch_to(Fiber& other) {
  void *save = &context_, *load = &other.context_;
  asm volatile(R"(
    lea 1f(%%rip), %%rax
    mov %%rsp, (%0); mov %%rbp, 8(%0); mov %%rax, 16(%0)
    mov (%1), %%rsp; mov 8(%1), %%rbp; jmp *16(%1)
  1:)"
               : "+D"(save), "+S"(load)
               :
               : "memory", "cc", "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13",
                 "r14", "r15",
#ifdef __AVX512F__
                 "k0", "k1", "k2", "k3", "k4", "k5", "k6", "k7", "xmm16", "xmm17", "xmm18", "xmm19",
                 "xmm20", "xmm21", "xmm22", "xmm23", "xmm24", "xmm25", "xmm26", "xmm27", "xmm28",
                 "xmm29", "xmm30", "xmm31",
#endif
                 "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9",
                 "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");
}

inline char* Fiber::lowest() const {
  constexpr size_t red_zone_bytes = 128;
  return static_cast<char*>(context_.stack) - red_zone_bytes;
}

#endif

}  // namespace hipclaim
