// Accesses to memory. The compiler's thread sanitizer calls a hook before each; these are our own
// hooks, and its library is never linked.
#include "header.hpp"

namespace hipclaim {
namespace {

// Apart, so that the common access saves no registers.
__attribute__((noinline)) void check_fully(uintptr_t address, size_t size, Access access) {
  // A static array may be overrun by a read, whose poison shows in the result if it is used.
  const bool is_static = address - static_span.begin < static_span.size;
  if (is_static && !(access & access::writes)) access |= access::may_stray;
  check_access(address, size, access, nullptr);
}

// Global memory has pages that fault around it, so most accesses need nothing more.
__attribute__((always_inline)) inline bool needs_check(uintptr_t address, size_t size) {
  if (keeps_shadow | vain_polls) return true;
  return is_shared(address) && !view_slot(address).holds(address, size);
}

// The compiler drops a load whose value is unused, but only after it has placed the hook.
__attribute__((always_inline)) inline void touch(const void* pointer, size_t size) {
  static_cast<void>(static_cast<const volatile char*>(pointer)[0]);
  if (size > 8) static_cast<void>(static_cast<const volatile char*>(pointer)[size - 1]);
}

__attribute__((noinline)) void on_watched_read(uintptr_t address, size_t size) {
  if (needs_check(address, size)) check_fully(address, size, access::reads);
  if (has_rivals && is_shared(address)) land_rival_writes(address, size);
}

__attribute__((always_inline)) inline void on_read(const void* pointer, size_t size) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  touch(pointer, size);
  if (in_stacks(address)) return;
  note_read(address);
  if (has_rivals || needs_check(address, size)) on_watched_read(address, size);
}

__attribute__((always_inline)) inline void on_write(const void* pointer, size_t size) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  if (in_stacks(address)) return;
  finish_write();
  if (needs_check(address, size)) check_fully(address, size, access::writes);
  const auto code = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
  if (is_shared(address)) note_shared_write(address, size, code);
  note_write(address, size);
}

// An atomic or a volatile access.
void on_signal_access(const volatile void* pointer, size_t size, Access access) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  if (!launch.is_checked || in_stacks(address)) return;
  if (needs_check(address, size)) check_fully(address, size, access | access::atomic);
  if ((access & access::reads) && !is_shared(address))
    note_poll(address, const_cast<const void*>(pointer), size, nullptr);
}

// Lanes take each volatile access in step, which is what wave-synchronous code relies on.
void on_volatile(const void* pointer, size_t size, bool writes) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  if (in_stacks(address)) return;
  note_acquire(address);
  hipclaim_wave(WaveOp::volatile_access, 0, 0, active_lanes, 0);
  // The last-wave reduction reads past the end, and drops what it finds there.
  constexpr Access read = access::reads | access::acquires | access::as_data | access::may_stray;
  on_signal_access(pointer, size, writes ? access::writes : read);
}

}  // namespace
}  // namespace hipclaim

using namespace hipclaim;

void hipclaim_atomic(const volatile void* address, size_t size) {
  note_acquire(reinterpret_cast<uintptr_t>(address));
  let_others_run();
  if (address)
    return on_signal_access(address, size, access::reads | access::writes | access::acquires);
  note_fence(true);
  note_poll(0, nullptr, 0, nullptr);
}

void hipclaim_atomic_load(const volatile void* address, size_t size) {
  note_acquire(0);
  let_others_run();
  on_signal_access(address, size, access::reads | access::acquires);
}

#define ACCESS_HOOKS(prefix, size)                                                          \
  HIPCLAIM_API void prefix##read##size(void* at) { on_read(at, size); }                     \
  HIPCLAIM_API void prefix##write##size(void* at) { on_write(at, size); }                   \
  HIPCLAIM_API void prefix##volatile_read##size(void* at) { on_volatile(at, size, false); } \
  HIPCLAIM_API void prefix##volatile_write##size(void* at) { on_volatile(at, size, true); }
#define ALL_ACCESS_HOOKS(size) ACCESS_HOOKS(__tsan_, size) ACCESS_HOOKS(__tsan_unaligned_, size)

ALL_ACCESS_HOOKS(1)
ALL_ACCESS_HOOKS(2)
ALL_ACCESS_HOOKS(4)
ALL_ACCESS_HOOKS(8)
ALL_ACCESS_HOOKS(16)

HIPCLAIM_API void __tsan_init() {}
HIPCLAIM_API void __tsan_vptr_read(void*) {}
HIPCLAIM_API void __tsan_vptr_update(void*, void*) {}
HIPCLAIM_API void __tsan_read_range(void* at, size_t size) { on_read(at, size); }
HIPCLAIM_API void __tsan_write_range(void* at, size_t size) { on_write(at, size); }

HIPCLAIM_API void* __tsan_memmove(void* to, const void* from, size_t size) {
  if (size) {
    on_read(from, size);
    on_write(to, size);
  }
  return memmove(to, from, size);
}

HIPCLAIM_API void* __tsan_memcpy(void* to, const void* from, size_t size) {
  return __tsan_memmove(to, from, size);
}

HIPCLAIM_API void* __tsan_memset(void* to, int byte, size_t size) {
  if (size) on_write(to, size);
  return memset(to, byte, size);
}

// The sanitizer turns the compiler's own atomic builtins into these. One thread runs at a time.
#define ATOMIC_HOOK(bits, name, stored)                                            \
  HIPCLAIM_API uint##bits##_t __tsan_atomic##bits##_##name(uint##bits##_t* at,     \
                                                           uint##bits##_t value) { \
    hipclaim_atomic(at, sizeof *at);                                               \
    const uint##bits##_t old = *at;                                                \
    *at = stored;                                                                  \
    return old;                                                                    \
  }
#define COMPARE_EXCHANGE_HOOK(bits, name)                                      \
  HIPCLAIM_API int __tsan_atomic##bits##_compare_exchange_##name(              \
      uint##bits##_t* at, uint##bits##_t* expected, uint##bits##_t value) {    \
    const uint##bits##_t wanted = *expected;                                   \
    *expected = __tsan_atomic##bits##_compare_exchange_val(at, wanted, value); \
    return *expected == wanted;                                                \
  }
#define ATOMIC_HOOKS(bits)                                                           \
  HIPCLAIM_API uint##bits##_t __tsan_atomic##bits##_load(const uint##bits##_t* at) { \
    hipclaim_atomic_load(at, sizeof *at);                                            \
    return *at;                                                                      \
  }                                                                                  \
  HIPCLAIM_API uint##bits##_t __tsan_atomic##bits##_compare_exchange_val(            \
      uint##bits##_t* at, uint##bits##_t expected, uint##bits##_t value) {           \
    hipclaim_atomic(at, sizeof *at);                                                 \
    const uint##bits##_t old = *at;                                                  \
    if (old == expected) *at = value;                                                \
    return old;                                                                      \
  }                                                                                  \
  COMPARE_EXCHANGE_HOOK(bits, strong)                                                \
  COMPARE_EXCHANGE_HOOK(bits, weak)                                                  \
  ATOMIC_HOOK(bits, store, value)                                                    \
  ATOMIC_HOOK(bits, exchange, value)                                                 \
  ATOMIC_HOOK(bits, fetch_add, old + value)                                          \
  ATOMIC_HOOK(bits, fetch_sub, old - value)                                          \
  ATOMIC_HOOK(bits, fetch_and, old bitand value)                                     \
  ATOMIC_HOOK(bits, fetch_or, old | value)                                           \
  ATOMIC_HOOK(bits, fetch_xor, old ^ value)                                          \
  ATOMIC_HOOK(bits, fetch_nand, ~(old & value))

ATOMIC_HOOKS(8)
ATOMIC_HOOKS(16)
ATOMIC_HOOKS(32)
ATOMIC_HOOKS(64)

HIPCLAIM_API void __tsan_atomic_thread_fence(int) { hipclaim_atomic(nullptr, 0); }
HIPCLAIM_API void __tsan_atomic_signal_fence(int) {}
