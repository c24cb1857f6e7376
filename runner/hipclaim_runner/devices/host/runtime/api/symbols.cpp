// The host's access to `__device__` and `__constant__` variables.
#include "work.hpp"

hipError_t hipclaim::address_in_symbol(char*& address, const void* symbol, size_t size,
                                       size_t offset) {
  return api([&] {
    const Variable* variable = registered_variable(symbol);
    if (!variable) return hipErrorInvalidSymbol;
    return size && offset >= variable->size ? hipErrorInvalidValue
                                            : give(&address, variable->address + offset);
  });
}

using namespace hipclaim;

// `wrong` is the other direction between the host and the device.
static hipError_t address_for_copy(char*& address, const void* symbol, size_t size, size_t offset,
                                   hipMemcpyKind kind, hipMemcpyKind wrong) {
  if (kind == wrong || kind == hipMemcpyHostToHost) return remember(hipErrorInvalidMemcpyDirection);
  return address_in_symbol(address, symbol, size, offset);
}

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

hipError_t hipMemcpyToSymbol(const void* symbol, const void* from, size_t size, size_t offset,
                             hipMemcpyKind kind) {
  char* address;
  const hipError_t error =
      address_for_copy(address, symbol, size, offset, kind, hipMemcpyDeviceToHost);
  return error ? error : hipMemcpy(address, from, size, kind);
}

hipError_t hipMemcpyToSymbolAsync(const void* symbol, const void* from, size_t size, size_t offset,
                                  hipMemcpyKind kind, hipStream_t stream) {
  char* address;
  const hipError_t error =
      address_for_copy(address, symbol, size, offset, kind, hipMemcpyDeviceToHost);
  return error ? error : hipMemcpyAsync(address, from, size, kind, stream);
}

hipError_t hipMemcpyFromSymbol(void* to, const void* symbol, size_t size, size_t offset,
                               hipMemcpyKind kind) {
  char* address;
  const hipError_t error =
      address_for_copy(address, symbol, size, offset, kind, hipMemcpyHostToDevice);
  return error ? error : hipMemcpy(to, address, size, kind);
}

hipError_t hipMemcpyFromSymbolAsync(void* to, const void* symbol, size_t size, size_t offset,
                                    hipMemcpyKind kind, hipStream_t stream) {
  char* address;
  const hipError_t error =
      address_for_copy(address, symbol, size, offset, kind, hipMemcpyHostToDevice);
  return error ? error : hipMemcpyAsync(to, address, size, kind, stream);
}
