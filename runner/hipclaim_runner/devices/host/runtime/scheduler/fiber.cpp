#include "fiber.hpp"

#include <sys/mman.h>

namespace hipclaim {

uintptr_t stacks;

namespace {

bool stack_mapped[stack_count];

// The lowest address of a stack, which is mapped at its first use; or null.
char* stack_bottom(size_t stack) {
  if (!stacks) {
    void* reserved = mmap(nullptr, stack_count * stack_pitch, PROT_NONE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (reserved == MAP_FAILED) return nullptr;
    stacks = reinterpret_cast<uintptr_t>(reserved);
  }
  char* bottom = reinterpret_cast<char*>(stacks + stack * stack_pitch + stack_guard_bytes);
  if (!stack_mapped[stack]) {
    if (mprotect(bottom, stack_bytes + key_bytes, PROT_READ | PROT_WRITE) != 0) return nullptr;
    stack_mapped[stack] = true;
  }
  return bottom;
}

// Staggered, or the tops of all stacks would compete for the same few cache lines.
size_t usable_bytes(size_t stack) { return stack_bytes - stack % 128 * 320; }

}  // namespace

#ifdef HIPCLAIM_PORTABLE_FIBERS

bool Fiber::reset(size_t stack, void (*body)()) {
  char* bottom = stack_bottom(stack);
  if (!bottom || getcontext(&context_) != 0) return false;
  top_ = bottom + usable_bytes(stack);
  context_.uc_stack.ss_sp = bottom;
  context_.uc_stack.ss_size = usable_bytes(stack);
  context_.uc_link = nullptr;
  makecontext(&context_, body, 0);
  return true;
}

#else

bool Fiber::reset(size_t stack, void (*body)()) {
  char* bottom = stack_bottom(stack);
  if (!bottom) return false;
  top_ = bottom + usable_bytes(stack);
  void** top = reinterpret_cast<void**>(top_);
  *--top = nullptr;  // Where a call would have left its return address.
  context_ = {top, nullptr, body};
  return true;
}

#endif

}  // namespace hipclaim
