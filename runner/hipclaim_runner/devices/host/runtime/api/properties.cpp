// What a device says of itself. Limits are the architecture's; sizes and clocks are nominal.
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#include "allocations.hpp"
#include "device.hpp"
#include "reports.hpp"

namespace hipclaim {
namespace {

constexpr int kilohertz = 1'000'000;

// The digits of a name are the major version, the minor one and the stepping: 1100 for gfx1100.
int version_of(const Architecture& arch) {
  const std::string digits = arch.name + strlen("gfx");
  return std::stoi(digits.substr(0, digits.size() - 1)) * 10 +
         strtol(&digits.back(), nullptr, 16) % 10;
}

bool is_cdna(const Architecture& arch) {
  return version_of(arch) < 1000 || version_of(arch) >= 1250;
}
bool is_apu(const Architecture& arch) {
  return version_of(arch) == 1103 || version_of(arch) / 10 == 115;
}

void describe_limits(const Architecture& arch, hipDeviceProp_t& device) {
  device.warpSize = arch.wave_size;
  device.maxThreadsPerBlock = max_block_threads;
  std::fill_n(device.maxThreadsDim, 3, max_block_threads);
  device.maxGridSize[0] = INT_MAX;
  device.maxGridSize[1] = device.maxGridSize[2] = 65536;
  device.sharedMemPerBlock = device.sharedMemPerBlockOptin = arch.shared_bytes;
  device.sharedMemPerMultiprocessor = device.maxSharedMemoryPerMultiProcessor = arch.shared_bytes;
  device.regsPerBlock = device.regsPerMultiprocessor = 65536;
  device.multiProcessorCount = compute_units();
  device.maxThreadsPerMultiProcessor = threads_per_compute_unit;
  device.maxBlocksPerMultiProcessor = threads_per_compute_unit / max_block_threads;
  device.totalGlobalMem = total_bytes();
  device.totalConstMem = device.memPitch = INT_MAX;
  device.textureAlignment = device.texturePitchAlignment = pitch_alignment;
  device.surfaceAlignment = pitch_alignment;
}

void describe_images(hipDeviceProp_t& device) {
  constexpr int side = 16384, layers = 8192;
  device.maxTexture1DLinear = INT_MAX;
  device.maxTexture1D = device.maxSurface1D = side;
  for (int* sizes : {device.maxTexture2D, device.maxSurface2D}) sizes[0] = sizes[1] = side;
  for (int* sizes : {device.maxTexture1DLayered, device.maxSurface1DLayered})
    sizes[0] = side, sizes[1] = layers;
  for (int* sizes : {device.maxTexture3D, device.maxSurface3D, device.maxTexture2DLayered,
                     device.maxSurface2DLayered})
    sizes[0] = sizes[1] = side, sizes[2] = layers;
}

void describe_abilities(hipDeviceProp_t& device) {
  device.canMapHostMemory = device.hostRegisterSupported = device.unifiedAddressing = true;
  device.managedMemory = device.concurrentManagedAccess = device.memoryPoolsSupported = true;
  device.cooperativeLaunch = device.concurrentKernels = device.streamPrioritiesSupported = true;
  device.globalL1CacheSupported = device.localL1CacheSupported = true;
  device.hostNativeAtomicSupported = device.deviceOverlap = device.asyncEngineCount = 1;
  hipDeviceArch_t& has = device.arch;
  has.hasGlobalInt32Atomics = has.hasGlobalInt64Atomics = has.hasGlobalFloatAtomicExch = true;
  has.hasSharedInt32Atomics = has.hasSharedInt64Atomics = has.hasSharedFloatAtomicExch = true;
  has.hasFloatAtomicAdd = has.hasDoubles = has.has3dGrid = has.hasThreadFenceSystem = true;
  has.hasWarpVote = has.hasWarpBallot = has.hasWarpShuffle = true;
}

struct AttributeValue {
  hipDeviceAttribute_t attribute;
  size_t value;
};

#define IS(attribute, value) {hipDeviceAttribute##attribute, size_t(value)}

hipError_t give_attribute(int* place, hipDeviceAttribute_t wanted, int number) {
  const hipDeviceProp_t device = properties(number);
  const AttributeValue known[] = {
      IS(AccessPolicyMaxWindowSize, device.accessPolicyMaxWindowSize),
      IS(AsicRevision, device.asicRevision),
      IS(AsyncEngineCount, device.asyncEngineCount),
      IS(CanMapHostMemory, device.canMapHostMemory),
      IS(CanUseHostPointerForRegisteredMem, device.canUseHostPointerForRegisteredMem),
      IS(CanUseStreamWaitValue, false),
      IS(ClockInstructionRate, device.clockInstructionRate),
      IS(ClockRate, device.clockRate),
      IS(ComputeCapabilityMajor, device.major),
      IS(ComputeCapabilityMinor, device.minor),
      IS(ComputeMode, device.computeMode),
      IS(ComputePreemptionSupported, device.computePreemptionSupported),
      IS(ConcurrentKernels, device.concurrentKernels),
      IS(ConcurrentManagedAccess, device.concurrentManagedAccess),
      IS(CooperativeLaunch, device.cooperativeLaunch),
      IS(CooperativeMultiDeviceLaunch, false),
      IS(CooperativeMultiDeviceUnmatchedBlockDim, false),
      IS(CooperativeMultiDeviceUnmatchedFunc, false),
      IS(CooperativeMultiDeviceUnmatchedGridDim, false),
      IS(CooperativeMultiDeviceUnmatchedSharedMem, false),
      IS(DeviceOverlap, device.deviceOverlap),
      IS(DirectManagedMemAccessFromHost, device.directManagedMemAccessFromHost),
      IS(EccEnabled, device.ECCEnabled),
      IS(FineGrainSupport, true),
      IS(GlobalL1CacheSupported, device.globalL1CacheSupported),
      IS(HostNativeAtomicSupported, device.hostNativeAtomicSupported),
      IS(HostRegisterSupported, device.hostRegisterSupported),
      IS(ImageSupport, has_images(*gpus()[number])),
      IS(Integrated, device.integrated),
      IS(IsLargeBar, device.isLargeBar),
      IS(IsMultiGpuBoard, device.isMultiGpuBoard),
      IS(KernelExecTimeout, device.kernelExecTimeoutEnabled),
      IS(L2CacheSize, device.l2CacheSize),
      IS(LocalL1CacheSupported, device.localL1CacheSupported),
      IS(ManagedMemory, device.managedMemory),
      IS(MaxBlockDimX, device.maxThreadsDim[0]),
      IS(MaxBlockDimY, device.maxThreadsDim[1]),
      IS(MaxBlockDimZ, device.maxThreadsDim[2]),
      IS(MaxBlocksPerMultiProcessor, device.maxBlocksPerMultiProcessor),
      IS(MaxGridDimX, device.maxGridSize[0]),
      IS(MaxGridDimY, device.maxGridSize[1]),
      IS(MaxGridDimZ, device.maxGridSize[2]),
      IS(MaxPitch, device.memPitch),
      IS(MaxRegistersPerBlock, device.regsPerBlock),
      IS(MaxRegistersPerMultiprocessor, device.regsPerMultiprocessor),
      IS(MaxSharedMemoryPerBlock, device.sharedMemPerBlock),
      IS(MaxSharedMemoryPerMultiprocessor, device.sharedMemPerMultiprocessor),
      IS(MaxSurface1D, device.maxSurface1D),
      IS(MaxTexture1DLinear, device.maxTexture1DLinear),
      IS(MaxTexture1DMipmap, device.maxTexture1DMipmap),
      IS(MaxTexture1DWidth, device.maxTexture1D),
      IS(MaxTexture2DHeight, device.maxTexture2D[1]),
      IS(MaxTexture2DWidth, device.maxTexture2D[0]),
      IS(MaxTexture3DDepth, device.maxTexture3D[2]),
      IS(MaxTexture3DHeight, device.maxTexture3D[1]),
      IS(MaxTexture3DWidth, device.maxTexture3D[0]),
      IS(MaxThreadsPerBlock, device.maxThreadsPerBlock),
      IS(MaxThreadsPerMultiProcessor, device.maxThreadsPerMultiProcessor),
      IS(MemoryBusWidth, device.memoryBusWidth),
      IS(MemoryClockRate, device.memoryClockRate),
      IS(MemoryPoolSupportedHandleTypes, device.memoryPoolSupportedHandleTypes),
      IS(MemoryPoolsSupported, device.memoryPoolsSupported),
      IS(MultiGpuBoardGroupID, device.multiGpuBoardGroupID),
      IS(MultiprocessorCount, device.multiProcessorCount),
      IS(PageableMemoryAccess, device.pageableMemoryAccess),
      IS(PageableMemoryAccessUsesHostPageTables, device.pageableMemoryAccessUsesHostPageTables),
      IS(PciBusId, device.pciBusID),
      IS(PciDeviceId, device.pciDeviceID),
      IS(PciDomainID, device.pciDomainID),
      IS(PersistingL2CacheMaxSize, device.persistingL2CacheMaxSize),
      IS(PhysicalMultiProcessorCount, device.multiProcessorCount),
      IS(ReservedSharedMemPerBlock, device.reservedSharedMemPerBlock),
      IS(SharedMemPerBlockOptin, device.sharedMemPerBlockOptin),
      IS(SharedMemPerMultiprocessor, device.sharedMemPerMultiprocessor),
      IS(SingleToDoublePrecisionPerfRatio, device.singleToDoublePrecisionPerfRatio),
      IS(StreamPrioritiesSupported, device.streamPrioritiesSupported),
      IS(SurfaceAlignment, device.surfaceAlignment),
      IS(TccDriver, device.tccDriver),
      IS(TextureAlignment, device.textureAlignment),
      IS(TexturePitchAlignment, device.texturePitchAlignment),
      IS(TotalConstantMemory, device.totalConstMem),
      IS(TotalGlobalMem, device.totalGlobalMem),
      IS(UnifiedAddressing, device.unifiedAddressing),
      IS(VirtualMemoryManagementSupported, true),
      IS(WallClockRate, kilohertz),
      IS(WarpSize, device.warpSize),
  };
  for (const auto& [attribute, value] : known)
    if (attribute == wanted) return give(place, std::min<size_t>(value, INT_MAX));
  if (unsigned(wanted) >= hipDeviceAttributeAmdSpecificEnd) return hipErrorInvalidValue;
  return unsupported(text("the device attribute %d", wanted));
}

#undef IS

hipError_t give_text(char* place, int room, const std::string& words) {
  if (!place || room <= 0) return hipErrorInvalidValue;
  snprintf(place, room, "%s", words.c_str());
  return hipSuccess;
}

// The log of hipDNN's tests names only the architecture, and `harvest` would take it for a GPU's.
// Mirrors LOG_MARK in engine/emulation.py.
void mark_log_of_hipdnn() {
  const auto is_hipdnn = [](dl_phdr_info* library, size_t, void*) -> int {
    return strstr(library->dlpi_name, "libhipdnn") != nullptr;
  };
  static bool is_marked = false;
  if (is_marked || !dl_iterate_phdr(is_hipdnn, nullptr)) return;
  is_marked = true;
  puts("hipclaim: this run is emulated on a CPU");
}

}  // namespace

bool has_images(const Architecture& arch) { return !is_cdna(arch) || version_of(arch) < 940; }

hipDeviceProp_t properties(int number) {
  const Architecture& arch = *gpus()[number];
  const int version = version_of(arch);
  mark_log_of_hipdnn();
  hipDeviceProp_t device{};
  snprintf(device.name, sizeof device.name, "hipclaim's stand-in for %s, on the CPU", arch.name);
  snprintf(device.gcnArchName, sizeof device.gcnArchName, "%s%s", arch.name,
           version < 1000 ? ":sramecc+:xnack-" : "");
  snprintf(device.uuid.bytes, sizeof device.uuid.bytes, "hipclaim%07d", number);
  device.major = version / 100;
  device.minor = version / 10 % 10;
  device.pciBusID = number;
  device.integrated = is_apu(arch);
  device.ECCEnabled = is_cdna(arch);
  device.clockRate = device.memoryClockRate = device.clockInstructionRate = kilohertz;
  device.memoryBusWidth = 64;
  device.l2CacheSize = device.persistingL2CacheMaxSize = 4 << 20;
  describe_limits(arch, device);
  describe_abilities(device);
  if (has_images(arch)) describe_images(device);
  return device;
}

}  // namespace hipclaim

using namespace hipclaim;

hipError_t hipGetDeviceProperties(hipDeviceProp_t* found, int device) {
  return on_device(device, [&] { return give(found, properties(device)); });
}

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int device) {
  return on_device(device, [&] { return give_attribute(value, attribute, device); });
}

hipError_t hipDeviceComputeCapability(int* major, int* minor, hipDevice_t device) {
  const hipError_t error =
      hipDeviceGetAttribute(major, hipDeviceAttributeComputeCapabilityMajor, device);
  return error ? error
               : hipDeviceGetAttribute(minor, hipDeviceAttributeComputeCapabilityMinor, device);
}

hipError_t hipDeviceGetName(char* name, int room, hipDevice_t device) {
  return on_device(device, [&] { return give_text(name, room, properties(device).name); });
}

hipError_t hipDeviceGetUuid(hipUUID* uuid, hipDevice_t device) {
  return on_device(device, [&] { return give(uuid, properties(device).uuid); });
}

hipError_t hipDeviceTotalMem(size_t* bytes, hipDevice_t device) {
  return on_device(device, [&] { return give(bytes, total_bytes()); });
}

hipError_t hipDeviceGetPCIBusId(char* id, int room, int device) {
  return on_device(device, [&] { return give_text(id, room, text("0000:%02x:00.0", device)); });
}

hipError_t hipDeviceGetByPCIBusId(int* device, const char* id) {
  return api([&] {
    int domain, bus, slot;
    const bool is_read = id && sscanf(id, "%x:%x:%x", &domain, &bus, &slot) == 3;
    return is_read && !domain && !slot && is_device(bus) ? give(device, bus) : hipErrorInvalidValue;
  });
}
