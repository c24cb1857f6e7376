#include "device.hpp"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "allocations.hpp"
#include "modules.hpp"
#include "reports.hpp"
#include "settings.hpp"

namespace hipclaim {
namespace {

// The build defines this, and the default, from hipclaim's table of architectures.
constexpr Architecture architectures[] = {HIPCLAIM_ARCHITECTURES};

// Programs size their grids by this, and here more blocks only take longer.
constexpr int compute_units = 4;
constexpr int kilohertz = 1'000'000;

// A source with no kernels has often been compiled without naming a target.
const char* architecture_of_code() {
  for (const Module* module : modules())
    if (module->kernel_count) return module->arch;
  return modules().empty() ? HIPCLAIM_DEFAULT_ARCH : modules().front()->arch;
}

const Architecture& choose_architecture() {
  const char* named = getenv("HIPCLAIM_ARCH");
  const std::string name = named && *named ? named : architecture_of_code();
  for (const Architecture& known : architectures)
    if (name == known.name) return known;
  give_up("HIPCLAIM_ARCH is " + name + ", which the emulator does not know");
}

hipDeviceProp_t properties() {
  const Architecture& arch = architecture();
  hipDeviceProp_t device{};
  snprintf(device.name, sizeof device.name, "hipclaim's stand-in for %s, on the CPU", arch.name);
  strcpy(device.gcnArchName, arch.name);
  // The digits are the major version, the minor one and the stepping.
  const std::string digits = arch.name + strlen("gfx");
  device.major = std::stoi(digits.substr(0, digits.size() - 2));
  device.minor = digits[digits.size() - 2] - '0';

  device.warpSize = arch.wave_size;
  device.maxThreadsPerBlock = max_block_threads;
  std::fill_n(device.maxThreadsDim, 3, max_block_threads);
  device.maxGridSize[0] = INT_MAX;
  device.maxGridSize[1] = device.maxGridSize[2] = 65536;
  device.sharedMemPerBlock = device.sharedMemPerBlockOptin = arch.shared_bytes;
  device.sharedMemPerMultiprocessor = device.maxSharedMemoryPerMultiProcessor = arch.shared_bytes;
  device.regsPerBlock = device.regsPerMultiprocessor = 65536;
  device.multiProcessorCount = compute_units;
  device.maxThreadsPerMultiProcessor = 2048;

  device.totalGlobalMem = total_bytes();
  device.totalConstMem = device.memPitch = INT_MAX;
  device.clockRate = device.memoryClockRate = device.clockInstructionRate = kilohertz;
  device.memoryBusWidth = 64;
  device.canMapHostMemory = device.hostRegisterSupported = device.unifiedAddressing = true;
  device.managedMemory = device.concurrentManagedAccess = true;
  hipDeviceArch_t& has = device.arch;
  has.hasGlobalInt32Atomics = has.hasGlobalInt64Atomics = has.hasGlobalFloatAtomicExch = true;
  has.hasSharedInt32Atomics = has.hasSharedInt64Atomics = has.hasSharedFloatAtomicExch = true;
  has.hasFloatAtomicAdd = has.hasDoubles = has.has3dGrid = has.hasThreadFenceSystem = true;
  has.hasWarpVote = has.hasWarpBallot = has.hasWarpShuffle = true;
  return device;
}

std::map<hipDeviceAttribute_t, size_t> attributes() {
  const hipDeviceProp_t device = properties();
  return {
      {hipDeviceAttributeCanMapHostMemory, device.canMapHostMemory},
      {hipDeviceAttributeClockRate, device.clockRate},
      {hipDeviceAttributeComputeCapabilityMajor, device.major},
      {hipDeviceAttributeComputeCapabilityMinor, device.minor},
      {hipDeviceAttributeConcurrentManagedAccess, device.concurrentManagedAccess},
      {hipDeviceAttributeCooperativeLaunch, device.cooperativeLaunch},
      {hipDeviceAttributeIntegrated, device.integrated},
      {hipDeviceAttributeManagedMemory, device.managedMemory},
      {hipDeviceAttributeMaxBlockDimX, device.maxThreadsDim[0]},
      {hipDeviceAttributeMaxBlockDimY, device.maxThreadsDim[1]},
      {hipDeviceAttributeMaxBlockDimZ, device.maxThreadsDim[2]},
      {hipDeviceAttributeMaxGridDimX, device.maxGridSize[0]},
      {hipDeviceAttributeMaxGridDimY, device.maxGridSize[1]},
      {hipDeviceAttributeMaxGridDimZ, device.maxGridSize[2]},
      {hipDeviceAttributeMaxSharedMemoryPerBlock, device.sharedMemPerBlock},
      {hipDeviceAttributeMaxSharedMemoryPerMultiprocessor, device.sharedMemPerMultiprocessor},
      {hipDeviceAttributeMaxThreadsPerBlock, device.maxThreadsPerBlock},
      {hipDeviceAttributeMaxThreadsPerMultiProcessor, device.maxThreadsPerMultiProcessor},
      {hipDeviceAttributeMultiprocessorCount, device.multiProcessorCount},
      {hipDeviceAttributeWallClockRate, kilohertz},
      {hipDeviceAttributeWarpSize, device.warpSize},
  };
}

template <class Body>
hipError_t on_device(int device, Body body) {
  return api([&] { return device == 0 ? body() : hipErrorInvalidDevice; });
}

}  // namespace

const Architecture& architecture() {
  static const Architecture& chosen = choose_architecture();
  return chosen;
}

}  // namespace hipclaim

using namespace hipclaim;

const char* hipclaim_emulated_arch() { return architecture().name; }

hipError_t hipInit(unsigned flags) { return remember(flags ? hipErrorInvalidValue : hipSuccess); }
hipError_t hipRuntimeGetVersion(int* version) { return remember(give(version, HIP_VERSION)); }
hipError_t hipDriverGetVersion(int* version) { return hipRuntimeGetVersion(version); }
hipError_t hipGetDeviceCount(int* count) { return remember(give(count, 1)); }
hipError_t hipGetDevice(int* device) { return remember(give(device, 0)); }
hipError_t hipDeviceSynchronize() { return api(standing_fault); }

hipError_t hipSetDevice(int device) {
  return on_device(device, [] { return hipSuccess; });
}

hipError_t hipDeviceGet(hipDevice_t* device, int ordinal) {
  return on_device(ordinal, [&] { return give(device, 0); });
}

hipError_t hipDeviceReset() { return api(release_all); }

hipError_t hipGetDeviceProperties(hipDeviceProp_t* found, int device) {
  return on_device(device, [&] { return give(found, properties()); });
}

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int device) {
  return on_device(device, [&] {
    static const auto& known = *new auto(attributes());
    if (const auto found = known.find(attribute); found != known.end())
      return give(value, found->second);
    return host_fault(Status::unsupported,
                      text("the emulator does not support the device attribute %d", attribute));
  });
}
