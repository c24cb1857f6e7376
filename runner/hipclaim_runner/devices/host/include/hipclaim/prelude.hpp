// HIP for a CPU. This comes before a source and its defines, and is the same for both wave sizes.
#pragma once

// The C library's assert would end the process.
#define __assert_fail hipclaim_assert_fail

// No GPU has libstdc++'s std::riemann_zeta and its kin, whose templates every unit would
// instantiate.
#include <cstddef>
#undef _GLIBCXX_USE_STD_SPEC_FUNCS

// What <hip/hip_runtime.h> brings with it.
#include <assert.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <algorithm>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#include "language.hpp"

#include "bits.hpp"
#include "math.hpp"
#include "vectors.hpp"
#include "wave.hpp"

#include "narrow.hpp"

#include "atomics.hpp"
#include "entry.hpp"
