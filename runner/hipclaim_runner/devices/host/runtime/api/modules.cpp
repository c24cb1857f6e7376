#include "modules.hpp"

#include <string.h>

#include <algorithm>

#include "allocations.hpp"
#include "reports.hpp"

namespace hipclaim {
namespace {

template <class Item>
const Item* find_named(const Item* items, size_t count, const char* name) {
  for (const Item* item = items; item < items + count; ++item)
    if (item->name && !strcmp(item->name, name)) return item;
  return nullptr;
}

}  // namespace

const Kernel* find_kernel(const Module& module, const char* name) {
  return find_named(module.kernels, module.kernel_count, name);
}

const Variable* find_variable(const Module& module, const char* name) {
  return find_named(module.variables, module.variable_count, name);
}

const Variable* managed_storage(const Module& module, const char* name) {
  return name ? find_variable(module, (name + std::string(".managed")).c_str()) : nullptr;
}

std::vector<const Module*>& modules() { return lasting<std::vector<const Module*>>(); }

}  // namespace hipclaim

using namespace hipclaim;

HIPCLAIM_API void hipclaim_add_module(const Module* module) {
  if (module->stamp != HIPCLAIM_STAMP)
    give_up(
        "some of this program's device code is from another version of hipclaim; build it again");
  const Lock lock(api_mutex());
  modules().push_back(module);
  for (const Variable* at = module->variables; at < module->variables + module->variable_count;
       ++at)
    add_region(
        {reinterpret_cast<uintptr_t>(at->address), at->size, at->space, at->name, 0, at->gap},
        Memory::variable);
}

HIPCLAIM_API void hipclaim_remove_module(const Module* module) {
  const Lock lock(api_mutex());
  modules().erase(std::find(modules().begin(), modules().end(), module));
  forget_registrations(module);
  for (const Variable* at = module->variables; at < module->variables + module->variable_count;
       ++at)
    remove_region(reinterpret_cast<uintptr_t>(at->address));
}
