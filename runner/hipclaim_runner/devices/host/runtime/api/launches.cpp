// Launching a kernel, within a GPU's limits.
#include <limits.h>
#include <string.h>

#include "allocations.hpp"
#include "device.hpp"
#include "modules.hpp"
#include "reports.hpp"
#include "settings.hpp"

namespace hipclaim {
namespace {

struct Configuration {
  dim3 grid, block;
  size_t shared_bytes;
  hipStream_t stream;
};

// `<<<>>>` pushes one, and the kernel's stub pops it. The arguments may launch kernels in between.
thread_local std::vector<Configuration> pushed;
thread_local bool is_from_stub;
size_t dynamic_shared_bytes;

Region locate(uintptr_t address) {
  const Allocation* near = allocation_near(address);
  if (!near) return {};
  Region region = near->region;
  if (region.name) region.name = demangled(region.name);
  if (region.space == Space::dynamic_shared) {
    region.size = dynamic_shared_bytes;
    region.slack -= dynamic_shared_bytes;
  }
  return region;
}

struct Refusal {
  hipError_t error;
  std::string cause;
};

Refusal refusal_of(const ihipModuleSymbol_t& function, const Configuration& wanted) {
  const Architecture& arch = architecture();
  const Kernel& kernel = *function.kernel;
  const dim3 grid = wanted.grid, size = wanted.block;
  const double threads = double(size.x) * size.y * size.z;
  if (strcmp(function.module->arch, arch.name))
    return {hipErrorNoBinaryForGpu,
            text("it was built for %s, and the device is %s", function.module->arch, arch.name)};
  if (!threads || threads > max_block_threads)
    return {hipErrorInvalidConfiguration,
            text("its block has %.0f threads, and must have 1 to %d", threads, max_block_threads)};
  if (threads > kernel.most_threads)
    return {hipErrorLaunchFailure,
            text("its block has %.0f threads, and its __launch_bounds__ allow %u", threads,
                 kernel.most_threads)};
  for (const auto& [blocks, each] : {std::pair{grid.x, size.x}, {grid.y, size.y}, {grid.z, size.z}})
    if (!blocks || blocks > INT_MAX || uint64_t{blocks} * each > UINT32_MAX)
      return {hipErrorInvalidConfiguration,
              text("its grid is (%u, %u, %u) blocks, and each axis must have 1 to 2^32 - 1 threads",
                   grid.x, grid.y, grid.z)};
  if (wanted.shared_bytes > arch.shared_bytes - kernel.shared_bytes)
    return {hipErrorInvalidValue,
            text("it asks for %zu bytes of shared memory beside its static %u, and %s has %zu",
                 wanted.shared_bytes, kernel.shared_bytes, arch.name, arch.shared_bytes)};
  return {hipSuccess};
}

Launch launch_of(const ihipModuleSymbol_t& function, const Configuration& wanted,
                 void** arguments) {
  const auto index = [](dim3 size) { return Index{size.x, size.y, size.z}; };
  Launch made{demangled(function.name), function.kernel->entry, arguments,
              index(wanted.grid),       index(wanted.block),    function.module->wave_size};
  made.locate = locate;
  made.is_checked = made.is_rewritten = true;
  const Settings& chosen = settings();
  made.reverse = chosen.reverse;
  made.poison = chosen.poison;
  made.races = chosen.races;
  made.unwritten = chosen.unwritten;
  made.suspicions = chosen.suspicions;
  made.patience = chosen.patience;
  return made;
}

hipError_t run(const ihipModuleSymbol_t& function, const Configuration& wanted, void** arguments,
               bool is_result_dropped) {
  const char* name = demangled(function.name);
  if (const hipError_t fault = standing_fault()) return fault;
  if (!function.module)
    return host_fault(Status::unsupported, text("the emulator cannot run %s, which was compiled "
                                                "for a GPU; build it with hipclaim hipcc",
                                                name));
  if (const Refusal refusal = refusal_of(function, wanted); refusal.error) {
    const std::string message =
        text("the launch of %s is refused: %s", name, refusal.cause.c_str());
    warn(message);
    if (is_result_dropped) note_unchecked_launch(message);
    return refusal.error;
  }
  if (!arguments && function.kernel->parameter_count) return hipErrorInvalidValue;

  const Launch made = launch_of(function, wanted, arguments);
  dynamic_shared_bytes = wanted.shared_bytes;
  describe_launch(made, function.kernel->shared_bytes, wanted.shared_bytes);
  ++settings().launches;
  Report outcome;
  outcome.note[0] = 0;
  if (const Status status = run_launch(made, outcome); status != Status::done)
    return kernel_fault(status, outcome, name);
  if (outcome.note[0]) warn(text("in %s, %s", name, outcome.note));
  return hipSuccess;
}

// `extra` lists pairs of a key and a value: one buffer with all the arguments, and its size.
hipError_t unpack(const Kernel& kernel, void** extra, std::vector<void*>& arguments) {
  char* buffer = nullptr;
  size_t size = 0, end = 0;
  for (; *extra && *extra != HIP_LAUNCH_PARAM_END; extra += 2) {
    if (*extra == HIP_LAUNCH_PARAM_BUFFER_POINTER) buffer = static_cast<char*>(extra[1]);
    if (*extra == HIP_LAUNCH_PARAM_BUFFER_SIZE) size = *static_cast<size_t*>(extra[1]);
  }
  for (const Parameter* at = kernel.parameters; at < kernel.parameters + kernel.parameter_count;
       ++at) {
    const size_t offset = (end + at->alignment - 1) / at->alignment * at->alignment;
    arguments.push_back(buffer + offset);
    end = offset + at->size;
  }
  if (end <= size && (buffer || !end)) return hipSuccess;
  return host_fault(Status::illegal_access,
                    text("the parameters of %s take %zu bytes, and the launch's buffer has %zu",
                         demangled(kernel.name), end, size));
}

}  // namespace
}  // namespace hipclaim

using namespace hipclaim;

hipError_t __hipPushCallConfiguration(dim3 grid, dim3 size, size_t shared_bytes,
                                      hipStream_t stream) {
  pushed.push_back({grid, size, shared_bytes, stream});
  return hipSuccess;
}

hipError_t __hipPopCallConfiguration(dim3* grid, dim3* size, size_t* shared_bytes,
                                     hipStream_t* stream) {
  const Configuration last = pushed.back();
  pushed.pop_back();
  std::tie(*grid, *size, *shared_bytes, *stream) =
      std::tie(last.grid, last.block, last.shared_bytes, last.stream);
  is_from_stub = true;
  return hipSuccess;
}

hipError_t hipLaunchKernel(const void* host, dim3 grid, dim3 size, void** arguments,
                           size_t shared_bytes, hipStream_t stream) {
  const bool is_result_dropped = std::exchange(is_from_stub, false);
  return api([&] {
    const hipFunction_t function = registered_function(host);
    if (function && is_stream(stream))
      return run(*function, {grid, size, shared_bytes, stream}, arguments, is_result_dropped);
    if (is_result_dropped)
      note_unchecked_launch(function ? "a launch is refused: its stream does not exist"
                                     : "a launch is refused: the device's side has no such kernel");
    return function ? hipErrorInvalidHandle : hipErrorInvalidDeviceFunction;
  });
}

hipError_t hipExtLaunchKernel(const void* host, dim3 grid, dim3 size, void** arguments,
                              size_t shared_bytes, hipStream_t stream, hipEvent_t start,
                              hipEvent_t stop, int) {
  hipError_t error = start ? hipEventRecord(start, stream) : hipSuccess;
  if (!error) error = hipLaunchKernel(host, grid, size, arguments, shared_bytes, stream);
  return error || !stop ? error : hipEventRecord(stop, stream);
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y,
                                 unsigned grid_z, unsigned size_x, unsigned size_y, unsigned size_z,
                                 unsigned shared_bytes, hipStream_t stream, void** arguments,
                                 void** extra) {
  return on_stream(stream, [&] {
    if (!function) return hipErrorInvalidHandle;
    if (arguments && extra) return hipErrorInvalidValue;
    std::vector<void*> unpacked;
    if (const hipError_t error = extra ? unpack(*function->kernel, extra, unpacked) : hipSuccess)
      return error;
    const Configuration wanted{
        {grid_x, grid_y, grid_z}, {size_x, size_y, size_z}, shared_bytes, stream};
    return run(*function, wanted, extra ? unpacked.data() : arguments, false);
  });
}
