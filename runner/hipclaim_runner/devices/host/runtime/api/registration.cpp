// Kernels and variables that were linked into the program. Code that clang has written registers
// each under the address by which the host's side knows it.
#include <string.h>

#include "modules.hpp"

namespace hipclaim {
namespace {

struct FatBinary {
  uint32_t magic, version;
  const Module* module;  // Or a GPU's code, which starts with a word of its own.
};

struct RegisteredVariable {
  const Module* module;
  const Variable* variable;
};

auto& functions() { return lasting<std::map<const void*, hipFunction_t>>(); }
auto& variables() { return lasting<std::map<const void*, RegisteredVariable>>(); }

const Module* module_in(const FatBinary* binary) {
  return binary->module->stamp == HIPCLAIM_STAMP ? binary->module : nullptr;
}

const Variable* register_variable(const FatBinary* binary, const void* host,
                                  const std::string& name) {
  const Module* module = module_in(binary);
  const Variable* variable = module ? find_variable(*module, name.c_str()) : nullptr;
  if (variable) variables()[host] = {module, variable};
  return variable;
}

}  // namespace

hipFunction_t registered_function(const void* host) {
  const auto found = functions().find(host);
  return found == functions().end() ? nullptr : found->second;
}

hipFunction_t function_named(const void* address) {
  return Functions::has(address) ? static_cast<hipFunction_t>(const_cast<void*>(address))
                                 : registered_function(address);
}

const Variable* registered_variable(const void* host) {
  const auto found = variables().find(host);
  return found == variables().end() ? nullptr : found->second.variable;
}

void forget_registrations(const Module* module) {
  for (auto at = functions().begin(); at != functions().end();) {
    const bool is_gone = at->second->module == module;
    if (is_gone) (void)Functions::destroy(at->second);
    at = is_gone ? functions().erase(at) : std::next(at);
  }
  for (auto at = variables().begin(); at != variables().end();)
    at = at->second.module == module ? variables().erase(at) : std::next(at);
}

}  // namespace hipclaim

using namespace hipclaim;

// A module adds and removes itself, so these have nothing to do.
HIPCLAIM_API const FatBinary* __hipRegisterFatBinary(const FatBinary* binary) { return binary; }
HIPCLAIM_API void __hipUnregisterFatBinary(const FatBinary*) {}

HIPCLAIM_API void __hipRegisterFunction(const FatBinary* binary, const void* host,
                                        const char* name) {
  const Lock lock(api_mutex());
  const Module* module = module_in(binary);
  const Kernel* kernel = module ? find_kernel(*module, name) : nullptr;
  if ((kernel || !module) && !registered_function(host))
    functions()[host] = Functions::create({name, module, kernel});
}

HIPCLAIM_API void __hipRegisterVar(const FatBinary* binary, const void* host, const char* name) {
  const Lock lock(api_mutex());
  register_variable(binary, host, name);
}

// Both sides reach such a variable through a pointer, which bears its name.
HIPCLAIM_API void __hipRegisterManagedVar(const FatBinary* binary, void** on_host, void*,
                                          const char* name) {
  const Lock lock(api_mutex());
  const Variable* storage = register_variable(binary, on_host, name + std::string(".managed"));
  if (!storage) return;
  *on_host = storage->address;
  variables()[storage->address] = variables()[on_host];
  memcpy(find_variable(*binary->module, name)->address, on_host, sizeof *on_host);
}
