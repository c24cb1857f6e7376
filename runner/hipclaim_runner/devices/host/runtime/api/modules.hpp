// Device code: that which was linked into the program, and that which it loads.
#pragma once

#include "api.hpp"
#include "ir/module.hpp"

// What a hipFunction_t points to.
struct ihipModuleSymbol_t {
  const char* name;
  const hipclaim::Module* module;  // Null if it was compiled for a GPU.
  const hipclaim::Kernel* kernel;
  // What the program has set, or -1. AMD's runtime only gives these back.
  int most_dynamic_shared = -1, carveout = -1;
};

namespace hipclaim {

using Functions = Handles<ihipModuleSymbol_t>;

const Kernel* find_kernel(const Module& module, const char* name);
const Variable* find_variable(const Module& module, const char* name);
// Where the value of a `__managed__` variable is. Null for any other.
const Variable* managed_storage(const Module& module, const char* name);

// Those that have been added and not removed, in order.
std::vector<const Module*>& modules();

// registration.cpp: what a program's host side stands for by this address; or null.
hipFunction_t registered_function(const void* host);
// The same, unless the address is that of a function itself.
hipFunction_t function_named(const void* address);
const Variable* registered_variable(const void* host);
void forget_registrations(const Module* module);

}  // namespace hipclaim
