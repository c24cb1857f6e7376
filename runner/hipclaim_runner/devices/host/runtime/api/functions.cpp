// What a program may ask of a kernel. Registers are not counted, so they never limit occupancy.
#include "device.hpp"
#include "reports.hpp"
#include "work.hpp"

namespace hipclaim {
namespace {

// Few enough for the highest occupancy on every architecture.
constexpr int nominal_registers = 24;

template <class Body>
hipError_t on_function(hipFunction_t function, Body body) {
  return api([&] {
    if (!Functions::has(function)) return hipErrorInvalidHandle;
    if (function->kernel) return body(*function);
    return unsupported(text("%s, which was compiled for a GPU", demangled(function->name)));
  });
}

template <class Body>
hipError_t on_kernel(const void* host, Body body) {
  return api([&] {
    const hipFunction_t function = function_named(host);
    return function ? on_function(function, body) : hipErrorInvalidDeviceFunction;
  });
}

int room_for_dynamic_shared(const ihipModuleSymbol_t& function) {
  return architecture().shared_bytes - function.kernel->shared_bytes;
}

hipFuncAttributes attributes_of(const ihipModuleSymbol_t& function) {
  const hipDeviceProp_t device = properties(0);
  hipFuncAttributes found{};
  found.binaryVersion = found.ptxVersion = device.major * 10 + device.minor;
  found.maxDynamicSharedSizeBytes = function.most_dynamic_shared < 0
                                        ? room_for_dynamic_shared(function)
                                        : function.most_dynamic_shared;
  found.maxThreadsPerBlock = function.kernel->most_threads;
  found.numRegs = nominal_registers;
  found.preferredShmemCarveout = std::max(function.carveout, 0);
  found.sharedSizeBytes = function.kernel->shared_bytes;
  return found;
}

}  // namespace

int blocks_per_compute_unit(const ihipModuleSymbol_t& function, size_t threads,
                            size_t shared_bytes) {
  if (threads > max_block_threads || shared_bytes > architecture().shared_bytes) return 0;
  const size_t shared = std::max<size_t>(function.kernel->shared_bytes + shared_bytes, 1);
  return std::min(threads_per_compute_unit / rounded_up(threads, function.module->wave_size),
                  architecture().shared_bytes / shared);
}

}  // namespace hipclaim

using namespace hipclaim;

hipError_t hipGetFuncBySymbol(hipFunction_t* found, const void* host) {
  return on_kernel(host, [&](ihipModuleSymbol_t& function) { return give(found, &function); });
}

const char* hipKernelNameRef(const hipFunction_t function) {
  const Lock lock(api_mutex());
  return Functions::has(function) ? function->name : nullptr;
}

const char* hipKernelNameRefByPtr(const void* host, hipStream_t) {
  const Lock lock(api_mutex());
  return hipKernelNameRef(registered_function(host));
}

hipError_t hipFuncGetAttributes(hipFuncAttributes* found, const void* host) {
  return on_kernel(host, [&](auto& function) { return give(found, attributes_of(function)); });
}

hipError_t hipFuncGetAttribute(int* value, hipFunction_attribute wanted, hipFunction_t handle) {
  return on_function(handle, [&](auto& function) {
    const hipFuncAttributes all = attributes_of(function);
    const int in_order[HIP_FUNC_ATTRIBUTE_MAX] = {all.maxThreadsPerBlock,
                                                  int(all.sharedSizeBytes),
                                                  int(all.constSizeBytes),
                                                  int(all.localSizeBytes),
                                                  all.numRegs,
                                                  all.ptxVersion,
                                                  all.binaryVersion,
                                                  all.cacheModeCA,
                                                  all.maxDynamicSharedSizeBytes,
                                                  all.preferredShmemCarveout};
    return unsigned(wanted) < std::size(in_order) ? give(value, in_order[wanted])
                                                  : hipErrorInvalidValue;
  });
}

hipError_t hipFuncSetAttribute(const void* host, hipFuncAttribute attribute, int value) {
  return on_kernel(host, [&](ihipModuleSymbol_t& function) {
    if (attribute == hipFuncAttributeMaxDynamicSharedMemorySize && value >= 0 &&
        value <= room_for_dynamic_shared(function))
      return give(&function.most_dynamic_shared, value);
    if (attribute == hipFuncAttributePreferredSharedMemoryCarveout && value >= -1 && value <= 100)
      return give(&function.carveout, value);
    return hipErrorInvalidValue;
  });
}

// AMD's GPUs have nothing that these two could set.
hipError_t hipFuncSetCacheConfig(const void* host, hipFuncCache_t cache) {
  return on_kernel(host, [&](auto&) {
    return unsigned(cache) <= hipFuncCachePreferEqual ? hipSuccess : hipErrorInvalidValue;
  });
}

hipError_t hipFuncSetSharedMemConfig(const void* host, hipSharedMemConfig banks) {
  return on_kernel(host, [&](auto&) { return hipDeviceSetSharedMemConfig(banks); });
}

hipError_t hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    int* blocks, hipFunction_t handle, int threads, size_t shared_bytes, unsigned flags) {
  return on_function(handle, [&](auto& function) {
    if (threads <= 0 || flags > hipOccupancyDisableCachingOverride) return hipErrorInvalidValue;
    return give(blocks, blocks_per_compute_unit(function, threads, shared_bytes));
  });
}

hipError_t hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, hipFunction_t function,
                                                              int threads, size_t shared_bytes) {
  return hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads,
                                                                     shared_bytes, 0);
}

hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* host,
                                                                 int threads, size_t shared_bytes,
                                                                 unsigned flags) {
  return on_kernel(host, [&](auto& function) {
    return hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, &function, threads,
                                                                       shared_bytes, flags);
  });
}

hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* host, int threads,
                                                        size_t shared_bytes) {
  return hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, host, threads, shared_bytes,
                                                               0);
}

hipError_t hipModuleOccupancyMaxPotentialBlockSizeWithFlags(int* blocks, int* threads,
                                                            hipFunction_t handle,
                                                            size_t shared_bytes, int limit,
                                                            unsigned flags) {
  return on_function(handle, [&](auto& function) {
    if (!threads || flags > hipOccupancyDisableCachingOverride) return hipErrorInvalidValue;
    *threads = function.kernel->most_threads;
    if (limit > 0) *threads = std::min(*threads, limit);
    return give(blocks,
                compute_units() * blocks_per_compute_unit(function, *threads, shared_bytes));
  });
}

hipError_t hipModuleOccupancyMaxPotentialBlockSize(int* blocks, int* threads,
                                                   hipFunction_t function, size_t shared_bytes,
                                                   int limit) {
  return hipModuleOccupancyMaxPotentialBlockSizeWithFlags(blocks, threads, function, shared_bytes,
                                                          limit, 0);
}

hipError_t hipOccupancyMaxPotentialBlockSize(int* blocks, int* threads, const void* host,
                                             size_t shared_bytes, int limit) {
  return on_kernel(host, [&](auto& function) {
    return hipModuleOccupancyMaxPotentialBlockSize(blocks, threads, &function, shared_bytes, limit);
  });
}
