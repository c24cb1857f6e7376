// Atomics through a buffer resource. Out of its range, one is dropped and returns zero.
#include "buffers.hpp"
#include "number_formats.hpp"

namespace hipclaim::buffers {
namespace {

// `updated` takes what the memory holds and the first operand. The host's threads may share it.
template <class Word, class Update>
void update_word(Call& call, const Place& place, Access access, Update updated) {
  access |= access::reads | access::writes | access::atomic;
  place.check_stray(call, sizeof(Word), access);
  if (!place.holds(0, sizeof(Word))) return;
  auto* const word = static_cast<Word*>(
      hipclaim_access(place.address(), sizeof(Word), sizeof(Word), call.site(), access));
  Word& old = call.result().as<Word>();
  while (!__atomic_compare_exchange_n(word, &old, updated(old, call[0].as<Word>()), false,
                                      __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
  }
}

template <class Update>
void update(Call& call, const Place& place, Access access, Update updated) {
  if (call[0].type().bytes == 8) return update_word<uint64_t>(call, place, access, updated);
  update_word<uint32_t>(call, place, access, updated);
}

// No thread waits for another by way of these, so they order nothing.
void update_reals(Call& call, bool is_structured, double (*combined)(double, double)) {
  using namespace numbers;
  const Type type = call[0].type();
  const Format format = type.kind == 'b'          ? bf16
                        : type.element_bytes == 2 ? f16
                        : type.element_bytes == 4 ? f32
                                                  : f64;
  update(call, Place(call, 1, is_structured), 0, [&](auto old, auto) {
    uint64_t words[2] = {old};
    const Value held(reinterpret_cast<char*>(words), type);
    for (int at = 0; at < type.count(); ++at)
      set_number(held, format, at,
                 combined(number_at(held, format, at), number_at(call[0], format, at)));
    return words[0];
  });
}

int64_t with_sign(uint32_t word) { return static_cast<int32_t>(word); }
int64_t with_sign(uint64_t word) { return word; }

}  // namespace

#define INTEGER_ATOMIC(name, formula)                                      \
  BUFFER_OPERATION(STORE_OPERATION, buffer_atomic_##name) {                \
    update(call, Place(call, 1, is_structured), access::acquires,          \
           []([[maybe_unused]] auto old, auto given) { return formula; }); \
  }

// clang-format off
INTEGER_ATOMIC(swap, given)
INTEGER_ATOMIC(add, old + given)
INTEGER_ATOMIC(sub, old - given)
INTEGER_ATOMIC(and, old & given)
INTEGER_ATOMIC(or, old | given)
INTEGER_ATOMIC(xor, old ^ given)
INTEGER_ATOMIC(umin, given < old ? given : old)
INTEGER_ATOMIC(umax, given > old ? given : old)
INTEGER_ATOMIC(smin, with_sign(given) < with_sign(old) ? given : old)
INTEGER_ATOMIC(smax, with_sign(given) > with_sign(old) ? given : old)
INTEGER_ATOMIC(inc, old >= given ? 0 : old + 1)
INTEGER_ATOMIC(dec, !old || old > given ? given : old - 1)
INTEGER_ATOMIC(cond_sub_u32, old >= given ? old - given : old)
INTEGER_ATOMIC(sub_clamp_u32, old >= given ? old - given : 0)
// clang-format on

// The new value comes before the one that is expected.
BUFFER_OPERATION(STORE_OPERATION, buffer_atomic_cmpswap) {
  update(call, Place(call, 2, is_structured), access::acquires,
         [&](auto old, auto given) { return old == call[1].as<decltype(old)>() ? given : old; });
}

BUFFER_OPERATION(STORE_OPERATION, buffer_atomic_fadd) {
  update_reals(call, is_structured, [](double old, double given) { return old + given; });
}

BUFFER_OPERATION(STORE_OPERATION, buffer_atomic_fmin) { update_reals(call, is_structured, fmin); }
BUFFER_OPERATION(STORE_OPERATION, buffer_atomic_fmax) { update_reals(call, is_structured, fmax); }

}  // namespace hipclaim::buffers
