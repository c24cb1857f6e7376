// The device's one context, and the preferences that it keeps. Those tune a GPU, and change no
// result, so they are only checked and given back.
#include "device.hpp"

struct ihipCtx_t {
  unsigned flags = hipDeviceScheduleAuto;
  hipFuncCache_t cache = hipFuncCachePreferNone;
  std::map<hipLimit_t, size_t> limits{{hipLimitStackSize, 1024}, {hipLimitMallocHeapSize, 8 << 20}};
};

namespace hipclaim {
namespace {

ihipCtx_t& primary = lasting<ihipCtx_t>();
thread_local std::vector<hipCtx_t> pushed_contexts;

hipError_t check_context(hipCtx_t context) {
  return remember(context == &primary ? hipSuccess : hipErrorInvalidContext);
}

template <class Body>
hipError_t on_limit(hipLimit_t limit, Body body) {
  return api([&] {
    if (unsigned(limit) >= hipLimitRange) return hipErrorInvalidValue;
    return primary.limits.count(limit) ? body(primary.limits[limit]) : hipErrorUnsupportedLimit;
  });
}

}  // namespace
}  // namespace hipclaim

using namespace hipclaim;

hipError_t hipSetDeviceFlags(unsigned flags) {
  return api([&] {
    constexpr unsigned known = hipDeviceScheduleMask | hipDeviceMapHost | hipDeviceLmemResizeToMax;
    const unsigned schedule = flags & hipDeviceScheduleMask;
    if (flags & ~known || schedule & (schedule - 1)) return hipErrorInvalidValue;
    return give(&primary.flags, schedule);
  });
}

hipError_t hipGetDeviceFlags(unsigned* flags) {
  return api([&] { return give(flags, primary.flags); });
}

hipError_t hipDeviceSetCacheConfig(hipFuncCache_t cache) {
  return api([&] {
    if (const hipError_t error = unsafe_in_capture()) return error;
    return unsigned(cache) <= hipFuncCachePreferEqual ? give(&primary.cache, cache)
                                                      : hipErrorInvalidValue;
  });
}

hipError_t hipDeviceGetCacheConfig(hipFuncCache_t* cache) {
  return api([&] { return give(cache, primary.cache); });
}

// The banks of AMD's GPUs have four bytes, whatever is asked for.
hipError_t hipDeviceSetSharedMemConfig(hipSharedMemConfig banks) {
  return remember(unsigned(banks) <= hipSharedMemBankSizeEightByte ? hipSuccess
                                                                   : hipErrorInvalidValue);
}

hipError_t hipDeviceGetSharedMemConfig(hipSharedMemConfig* banks) {
  return remember(give(banks, hipSharedMemBankSizeFourByte));
}

hipError_t hipDeviceSetLimit(hipLimit_t limit, size_t value) {
  return on_limit(limit, [&](size_t& kept) { return give(&kept, value); });
}

hipError_t hipDeviceGetLimit(size_t* value, hipLimit_t limit) {
  return on_limit(limit, [&](size_t kept) { return give(value, kept); });
}

hipError_t hipDevicePrimaryCtxRetain(hipCtx_t* context, hipDevice_t device) {
  const hipError_t error = hipSetDevice(device);
  return error ? error : remember(give(context, &primary));
}

hipError_t hipDevicePrimaryCtxRelease(hipDevice_t device) {
  return on_device(device, [] { return hipSuccess; });
}

hipError_t hipDevicePrimaryCtxGetState(hipDevice_t device, unsigned* flags, int* is_active) {
  return on_device(device, [&] {
    return flags ? *flags = primary.flags, give(is_active, !device) : hipErrorInvalidValue;
  });
}

hipError_t hipCtxPushCurrent(hipCtx_t context) {
  if (const hipError_t error = check_context(context)) return error;
  pushed_contexts.push_back(context);
  return hipSuccess;
}

hipError_t hipCtxPopCurrent(hipCtx_t* context) {
  if (pushed_contexts.empty()) return remember(hipErrorInvalidContext);
  if (context) *context = pushed_contexts.back();
  pushed_contexts.pop_back();
  return hipSuccess;
}

hipError_t hipCtxSetCurrent(hipCtx_t context) {
  if (!pushed_contexts.empty()) pushed_contexts.pop_back();
  return context ? hipCtxPushCurrent(context) : hipSuccess;
}

hipError_t hipCtxCreate(hipCtx_t* context, unsigned, hipDevice_t device) {
  if (const hipError_t error = hipSetDevice(device)) return error;
  if (!context) return remember(hipErrorInvalidValue);
  pushed_contexts.push_back(*context = &primary);
  return hipSuccess;
}

hipError_t hipCtxDestroy(hipCtx_t context) {
  if (context == &primary && !pushed_contexts.empty()) pushed_contexts.pop_back();
  return check_context(context);
}

hipError_t hipCtxGetCurrent(hipCtx_t* context) { return remember(give(context, &primary)); }
hipError_t hipCtxGetDevice(hipDevice_t* device) { return hipGetDevice(device); }
hipError_t hipCtxSynchronize() { return hipDeviceSynchronize(); }

// AMD's runtime gives these answers too, and programs go on.
hipError_t hipProfilerStart() { return remember(hipErrorNotSupported); }
hipError_t hipProfilerStop() { return remember(hipErrorNotSupported); }

hipError_t hipDevicePrimaryCtxSetFlags(hipDevice_t device, unsigned) {
  return on_device(device, [] { return hipErrorContextAlreadyInUse; });
}
