// Arithmetic that rounds down, up or towards zero, as `__fadd_rd` and the like ask for.
#include <fenv.h>
#include <math.h>

#include "operation.hpp"

namespace hipclaim {
namespace {

template <class T, class Formula>
void round_by(int mode, Call& call, Formula formula) {
  const int before = fegetround();
  fesetround(mode);
  // Volatile, so that the arithmetic stays between the two changes of mode.
  const auto operand = [&](int at) -> T { return call[at].as<volatile T>(); };
  call.result().as<volatile T>() = formula(operand);
  fesetround(before);
}

}  // namespace

#define ROUNDED(name, mode, formula)                              \
  LANE_OPERATION(name##_f32) {                                    \
    round_by<float>(mode, call, [](auto x) { return formula; });  \
  }                                                               \
  LANE_OPERATION(name##_f64) {                                    \
    round_by<double>(mode, call, [](auto x) { return formula; }); \
  }

#define IN_EACH_DIRECTION(name, formula)           \
  ROUNDED(ocml_##name##_rtn, FE_DOWNWARD, formula) \
  ROUNDED(ocml_##name##_rtp, FE_UPWARD, formula)   \
  ROUNDED(ocml_##name##_rtz, FE_TOWARDZERO, formula)

IN_EACH_DIRECTION(add, x(0) + x(1))
IN_EACH_DIRECTION(sub, x(0) - x(1))
IN_EACH_DIRECTION(mul, x(0) * x(1))
IN_EACH_DIRECTION(fma, fma(x(0), x(1), x(2)))

}  // namespace hipclaim
