// The host's access to `__device__` and `__constant__` variables.
#include "modules.hpp"

using namespace hipclaim;

hipError_t hipGetSymbolAddress(void** address, const void* symbol) {
  return api([&] {
    const Variable* variable = registered_variable(symbol);
    return variable ? give(address, variable->address) : hipErrorInvalidSymbol;
  });
}

hipError_t hipGetSymbolSize(size_t* size, const void* symbol) {
  return api([&] {
    const Variable* variable = registered_variable(symbol);
    return variable ? give(size, variable->size) : hipErrorInvalidSymbol;
  });
}

hipError_t hipMemcpyToSymbolAsync(const void* symbol, const void* from, size_t size, size_t offset,
                                  hipMemcpyKind kind, hipStream_t stream) {
  return api([&] {
    const Variable* variable = registered_variable(symbol);
    if (!variable) return hipErrorInvalidSymbol;
    if (size && offset >= variable->size) return hipErrorInvalidValue;
    return hipMemcpyAsync(variable->address + offset, from, size, kind, stream);
  });
}

hipError_t hipMemcpyFromSymbolAsync(void* to, const void* symbol, size_t size, size_t offset,
                                    hipMemcpyKind kind, hipStream_t stream) {
  return api([&] {
    const Variable* variable = registered_variable(symbol);
    if (!variable) return hipErrorInvalidSymbol;
    if (size && offset >= variable->size) return hipErrorInvalidValue;
    return hipMemcpyAsync(to, variable->address + offset, size, kind, stream);
  });
}

hipError_t hipMemcpyToSymbol(const void* symbol, const void* from, size_t size, size_t offset,
                             hipMemcpyKind kind) {
  return hipMemcpyToSymbolAsync(symbol, from, size, offset, kind, nullptr);
}

hipError_t hipMemcpyFromSymbol(void* to, const void* symbol, size_t size, size_t offset,
                               hipMemcpyKind kind) {
  return hipMemcpyFromSymbolAsync(to, symbol, size, offset, kind, nullptr);
}
