// Finding a function by name, as Triton does.
#include <dlfcn.h>

#include "api.hpp"

using namespace hipclaim;

hipError_t hipGetProcAddress(const char* name, void** function, int version, uint64_t,
                             hipDriverProcAddressQueryResult* outcome) {
  return api([&] {
    if (!name || !function) return hipErrorInvalidValue;
    Dl_info own;
    dladdr(reinterpret_cast<void*>(is_stream), &own);
    static void* const library = dlopen(own.dli_fname, RTLD_NOW | RTLD_NOLOAD);
    // HIP 6 gave two functions a new structure, and with it a new name.
    *function = version >= 600 ? dlsym(library, (name + std::string("R0600")).c_str()) : nullptr;
    if (!*function) *function = dlsym(library, name);
    if (outcome)
      *outcome = *function ? HIP_GET_PROC_ADDRESS_SUCCESS : HIP_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return *function ? hipSuccess : hipErrorInvalidValue;
  });
}
