// The front end for code that rewrite/ has made from a GPU's: what rewrite/prelude.ll declares.
#include "hooks.hpp"

#include "checks/access.hpp"

namespace hipclaim {
namespace {

// What an access outside an array with a known extent was.
enum class Stray : int { read_of_local, write_to_local, read_of_constant };

void check_local(uintptr_t address, size_t size, Access access, const Site* site) {
  for (const Local* local = hipclaim_thread->locals; local; local = local->previous)
    if (const size_t offset = address - local->begin; offset < local->size)
      if (size <= local->size - offset) return;
  if (size)
    fail(Status::illegal_access, {site},
         "illegal %s of %zu bytes outside every local array of the thread",
         access & access::reads ? "read" : "write", size);
}

// No thread runs for ever unseen, not even one that spins on a plain load. Each access counts
// once, whichever way it is checked, so that a second run of a block breathes where the first did.
constexpr unsigned accesses_per_turn = 1 << 16;

void take_a_breath() {
  block.accesses = 0;
  journal_work();
  suspend(State::ready);
}

__attribute__((noinline)) void* on_access(uintptr_t address, size_t size, size_t alignment,
                                          const Site* site, Access access) {
  if (in_stacks(address)) {
    check_local(address, size, access, site);
    return reinterpret_cast<void*>(address);
  }
  if (block.accesses >= accesses_per_turn) take_a_breath();
  check_alignment(address, alignment, site);
  if (access & access::writes) hipclaim_thread->trail.write = site;
  return check_access(address, size, access, site);
}

template <bool writes>
__attribute__((always_inline)) inline void* on_plain_access(uintptr_t address, size_t size,
                                                            size_t alignment, const Site* site,
                                                            Access access) {
  if (!(address & (alignment - 1)) && block.accesses < accesses_per_turn)
    if (void* bytes = check_quickly<writes>(address, size, access, site)) {
      if (writes) hipclaim_thread->trail.write = site;
      return bytes;
    }
  return on_access(address, size, alignment, site, access);
}

// Apart, so that a repeated read saves no registers.
template <size_t size>
__attribute__((noinline)) void* on_new_read(uintptr_t address, size_t alignment, const Site* site) {
  return on_plain_access<false>(address, size, alignment, site, access::reads);
}

template <size_t size>
__attribute__((always_inline)) inline void* on_small_read(uintptr_t address, size_t alignment,
                                                          const Site* site) {
  if (address % size == 0 && alignment <= size && block.accesses < accesses_per_turn)
    if (void* bytes = check_repeated_read(address, size)) return bytes;
  return on_new_read<size>(address, alignment, site);
}

__attribute__((noinline)) void* on_other_read(uintptr_t address, size_t size, size_t alignment,
                                              const Site* site) {
  return on_plain_access<false>(address, size, alignment, site, access::reads);
}

__attribute__((always_inline)) inline void wait_for_wave(void (*operation)(Group), void* operands) {
  hipclaim_thread->wave.operation = operation;
  hipclaim_thread->wave.operands = operands;
  suspend(State::at_wave_op);
}

}  // namespace
}  // namespace hipclaim

using namespace hipclaim;

HIPCLAIM_API void* hipclaim_read_word(uintptr_t address, const Site* site) {
  ++block.accesses;
  return on_small_read<word_bytes>(address, word_bytes, site);
}

HIPCLAIM_API void* hipclaim_read(uintptr_t address, size_t size, size_t alignment,
                                 const Site* site) {
  ++block.accesses;
  if (size == 2) return on_small_read<2>(address, alignment, site);
  if (size == 1) return on_small_read<1>(address, alignment, site);
  if (size == 8) return on_new_read<8>(address, alignment, site);
  if (size == 16) return on_new_read<16>(address, alignment, site);
  return on_other_read(address, size, alignment, site);
}

void* hipclaim_access(uintptr_t address, size_t size, size_t alignment, const Site* site,
                      Access access) {
  ++block.accesses;
  if ((access & ~access::accumulates) == access::writes)
    return on_plain_access<true>(address, size, alignment, site, access);
  const bool polls = access & access::acquires;
  if (polls) let_others_run();
  void* bytes = on_access(address, size, alignment, site, access);
  if (polls) note_poll(address, bytes, size, site);
  return bytes;
}

// The part of a fence that an atomic with release order has too.
HIPCLAIM_API void hipclaim_release(bool for_grid) { note_fence(for_grid); }

void hipclaim_fence(bool for_grid, const Site* site) {
  let_others_run();
  note_fence(for_grid);
  note_poll(0, nullptr, 0, site);
}

HIPCLAIM_API void hipclaim_meet() { wait_for_wave(nullptr, nullptr); }

// Of a loop that has a barrier in it.
HIPCLAIM_API void hipclaim_begin_pass(const Site* loop) {
  Trail& trail = hipclaim_thread->trail;
  if (trail.loop == loop) trail.repeated_loop = loop;
  trail.loop = loop;
}

void hipclaim_in_wave(void (*operation)(Group), void* call) { wait_for_wave(operation, call); }

HIPCLAIM_API void hipclaim_enter_local(Local* record, uintptr_t begin, size_t size) {
  *record = {hipclaim_thread->locals, begin, size};
  hipclaim_thread->locals = record;
}

HIPCLAIM_API void hipclaim_leave_locals(const Local* first) {
  hipclaim_thread->locals = first->previous;
}

HIPCLAIM_API void hipclaim_overrun(ptrdiff_t offset, size_t size, size_t extent, Stray what,
                                   const Site* site) {
  fail(Status::illegal_access, {site},
       "illegal %s of %zu bytes at offset %td of the %zu bytes of a %s array",
       what == Stray::write_to_local ? "write" : "read", size, offset, extent,
       what == Stray::read_of_constant ? "constant" : "local");
}

HIPCLAIM_API void hipclaim_bad_division(const Site* site) { fail_division(site); }

HIPCLAIM_API void hipclaim_unreachable(const Site* site) {
  fail(Status::trap, {site},
       "the kernel reached code marked as unreachable, or the end of a function that must return "
       "a value");
}

void hipclaim_unsupported(const char* what, const Site* site) {
  const bool in_library = site && site->function;
  fail(Status::unsupported, {site}, "the emulator does not support %s%s%s", what,
       in_library ? ", which is used by " : "", in_library ? site->function : "");
}
