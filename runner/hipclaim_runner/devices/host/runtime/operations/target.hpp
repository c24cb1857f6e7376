// The generation of GPU as which a kernel runs. An instruction may mean something else on each.
#pragma once

#include <string.h>

#include "api/device.hpp"

namespace hipclaim {

// Sets of generations are bit masks.
using Generations = unsigned;
constexpr Generations cdna1 = 1, cdna2 = 2, cdna3 = 4, cdna4 = 8;
constexpr Generations rdna2 = 16, rdna3 = 32, rdna4 = 64;
constexpr Generations cdna = cdna1 | cdna2 | cdna3 | cdna4, rdna = rdna2 | rdna3 | rdna4;

inline Generations generation_of(const char* target) {
  constexpr struct {
    const char* prefix;
    Generations generation;
  } known[] = {{"gfx908", cdna1}, {"gfx90a", cdna2}, {"gfx94", cdna3}, {"gfx95", cdna4},
               {"gfx103", rdna2}, {"gfx11", rdna3},  {"gfx120", rdna4}};
  for (const auto& [prefix, generation] : known)
    if (!strncmp(target, prefix, strlen(prefix))) return generation;
  return 0;
}

inline bool runs_as(Generations any) {
  static const Generations own = generation_of(architecture().name);
  return own & any;
}

}  // namespace hipclaim
