// One result from all the active lanes of a wave.
#include <math.h>

#include <functional>

#include "operation.hpp"

namespace hipclaim {
namespace {

template <class Says>
void vote(Wave wave, Says says) {
  uint64_t votes = 0;
  for (const int lane : wave) votes |= uint64_t{says(wave[lane])} << lane;
  for (const int lane : wave) wave[lane].result().as<uint64_t>() = votes;
}

// How two numbers compare, as the bits that LLVM's predicates for reals are made of.
constexpr unsigned equal = 1, greater = 2, less = 4, unordered = 8;

template <class T>
unsigned relation_of(T a, T b) {
  return a == b ? equal : a > b ? greater : a < b ? less : unordered;
}

// LLVM numbers the predicates for integers from 32: ==, !=, then >, >=, <, <= without and with a
// sign.
bool compares_as_integers(Call& call) {
  constexpr unsigned relations[] = {equal,           greater | less, greater,
                                    greater | equal, less,           less | equal};
  const uint32_t predicate = call[2].as() - 32;
  if (predicate >= 10) call.refuse("this predicate");
  if (predicate >= 6)
    return relations[predicate - 4] & relation_of(call[0].with_sign(), call[1].with_sign());
  return relations[predicate] & relation_of(call[0].natural(), call[1].natural());
}

// In the order of the lanes, as the compiler's loop does it.
template <class T, class Combine>
void reduce(Wave wave, T total, Combine combine) {
  for (const int lane : wave) total = combine(total, wave[lane][0]);
  for (const int lane : wave) wave[lane].result().as<T>() = total;
}

// Each step is rounded to the operand's type.
template <class Combine>
void reduce_reals(Wave wave, double start, Combine combine) {
  const Value total = wave.first().result();
  total.set_real(start);
  for (const int lane : wave) total.set_real(combine(total.real(), wave[lane][0].real()));
  for (const int lane : wave) wave[lane].result().set_real(total.real());
}

}  // namespace

WAVE_OPERATION(ballot) {
  vote(wave, [](Call& call) { return call[0].is_true(); });
}

WAVE_OPERATION(icmp) { vote(wave, compares_as_integers); }

WAVE_OPERATION(fcmp) {
  vote(wave, [](Call& call) -> bool {
    return call[2].as() & relation_of(call[0].real(), call[1].real());
  });
}

LANE_OPERATION(inverse_ballot) { call.result().as<bool>() = call[0].natural() >> own_lane() & 1; }

#define REDUCTION(name, start, read, formula)         \
  WAVE_OPERATION(wave_reduce_##name) {                \
    reduce(wave, start, [](auto total, Value value) { \
      const auto x = value.read();                    \
      return formula;                                 \
    });                                               \
  }

// clang-format off
REDUCTION(add, uint64_t{0}, natural, total + x)
REDUCTION(sub, uint64_t{0}, natural, total - x)
REDUCTION(and, UINT64_MAX, natural, total & x)
REDUCTION(or, uint64_t{0}, natural, total | x)
REDUCTION(xor, uint64_t{0}, natural, total ^ x)
REDUCTION(umin, UINT64_MAX, natural, x < total ? x : total)
REDUCTION(umax, uint64_t{0}, natural, x > total ? x : total)
REDUCTION(min, INT64_MAX, with_sign, x < total ? x : total)
REDUCTION(max, INT64_MIN, with_sign, x > total ? x : total)
// clang-format on

WAVE_OPERATION(wave_reduce_fadd) { reduce_reals(wave, -0.0, std::plus()); }
WAVE_OPERATION(wave_reduce_fsub) { reduce_reals(wave, 0, std::minus()); }
WAVE_OPERATION(wave_reduce_fmin) { reduce_reals<double(double, double)>(wave, NAN, fmin); }
WAVE_OPERATION(wave_reduce_fmax) { reduce_reals<double(double, double)>(wave, NAN, fmax); }

}  // namespace hipclaim
