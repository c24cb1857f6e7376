// Launching a kernel, within a GPU's limits.
#include <limits.h>
#include <string.h>

#include "allocations.hpp"
#include "device.hpp"
#include "ir/launch_data.hpp"
#include "reports.hpp"
#include "settings.hpp"
#include "stream_order.hpp"
#include "work.hpp"

namespace hipclaim {
namespace {

struct Pushed {
  Configuration configuration;
  hipStream_t stream;
};

// `<<<>>>` pushes one, and the kernel's stub pops it. The arguments may launch kernels in between.
thread_local std::vector<Pushed> pushed;
thread_local bool is_from_stub;
size_t dynamic_shared_bytes;
constexpr unsigned most_rows_of_blocks = 65536;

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

Refusal refusal_of(const KernelLaunch& work) {
  const ihipModuleSymbol_t& function = *work.function;
  const Configuration& wanted = work.configuration;
  const Architecture& arch = architecture();
  const Kernel& kernel = *function.kernel;
  const dim3 grid = wanted.grid, size = wanted.block;
  const double threads = double(size.x) * size.y * size.z;
  if (strcmp(function.module->arch, arch.name))
    return {hipErrorNoBinaryForGpu,
            text("it was built for %s, and the device is %s", function.module->arch, arch.name)};
  const hipError_t bad_shape =
      work.is_from_module ? hipErrorInvalidValue : hipErrorInvalidConfiguration;
  if (!threads || threads > max_block_threads)
    return {bad_shape,
            text("its block has %.0f threads, and must have 1 to %d", threads, max_block_threads)};
  if (threads > kernel.most_threads)
    return {hipErrorLaunchFailure,
            text("its block has %.0f threads, and its __launch_bounds__ allow %u", threads,
                 kernel.most_threads)};
  for (const auto& [blocks, each] : {std::pair{grid.x, size.x}, {grid.y, size.y}, {grid.z, size.z}})
    if (!blocks || blocks > INT_MAX || uint64_t{blocks} * each > UINT32_MAX)
      return {bad_shape,
              text("its grid is (%u, %u, %u) blocks, and each axis must have 1 to 2^32 - 1 threads",
                   grid.x, grid.y, grid.z)};
  const bool limits_rows = work.is_from_module || !strncmp(arch.name, "gfx12", 5);
  if (limits_rows && std::max(grid.y, grid.z) > most_rows_of_blocks)
    return {bad_shape, text("its grid is (%u, %u, %u) blocks, and y and z may be at most %u",
                            grid.x, grid.y, grid.z, most_rows_of_blocks)};
  if (const auto [x, y, z] = wanted.remainder; x | y | z && !kernel.takes_partial_blocks)
    return {hipErrorInvalidValue,
            "its threads leave a partial block, and it was not compiled with "
            "-fno-offload-uniform-block"};
  if (wanted.shared_bytes > arch.shared_bytes - kernel.shared_bytes)
    return {hipErrorInvalidValue,
            text("it asks for %zu bytes of shared memory beside its static %u, and %s has %zu",
                 wanted.shared_bytes, kernel.shared_bytes, arch.name, arch.shared_bytes)};
  const int resident =
      compute_units() * blocks_per_compute_unit(function, threads, wanted.shared_bytes);
  if (const double blocks = double(grid.x) * grid.y * grid.z;
      work.is_cooperative && blocks > resident)
    return {hipErrorCooperativeLaunchTooLarge,
            text("its %.0f blocks must all run at once, and %d compute units hold %d "
                 "(HIPCLAIM_COMPUTE_UNITS sets how many there are)",
                 blocks, compute_units(), resident)};
  return {hipSuccess};
}

std::string refusal_message(hipFunction_t function, const std::string& cause) {
  if (!function) return "a launch is refused: " + cause;
  return text("the launch of %s is refused: %s", demangled(function->name), cause.c_str());
}

Launch launch_of(const ihipModuleSymbol_t& function, const Configuration& wanted,
                 void** arguments) {
  const auto index = [](dim3 size) { return Index{size.x, size.y, size.z}; };
  Launch made{demangled(function.name), function.kernel->entry, arguments,
              index(wanted.grid),       index(wanted.block),    function.module->wave_size};
  made.remainder = wanted.remainder;
  made.locate = locate;
  made.is_checked = made.is_rewritten = true;
  const Settings& chosen = settings();
  made.reverse = chosen.reverse;
  made.poison = chosen.poison;
  made.races = chosen.races;
  made.unwritten = chosen.unwritten;
  made.suspicions = chosen.suspicions;
  made.patience = chosen.patience;
  made.has_replicas = chosen.has_replicas;
  return made;
}

// What AMD's device library needs for a barrier of the whole grid.
struct GridBarrier {
  void* across_gpus = nullptr;
  uint32_t grid_number = 0, grid_count = 1;
  uint64_t threads_before = 0, threads;
  uint32_t arrivals[2] = {}, blocks;
};

static_assert(offsetof(GridBarrier, arrivals) == grid_counter_offset);

void describe_grid_barrier(const KernelLaunch& work) {
  static GridBarrier barrier;
  const auto given = reinterpret_cast<uintptr_t>(work.is_cooperative ? &barrier : nullptr);
  hipclaim_implicit_arguments.cooperative_grid = given;
  if (!given) return;
  const dim3 grid = work.configuration.grid, size = work.configuration.block;
  barrier = {};
  barrier.blocks = grid.x * grid.y * grid.z;
  barrier.threads = uint64_t{barrier.blocks} * size.x * size.y * size.z;
  add_region({given, sizeof barrier, Space::global, "the grid's barrier"}, Memory::variable);
}

// `extra` has one buffer with all the arguments, and then its size. AMD takes no other order.
hipError_t read_buffer(const Kernel& kernel, void** extra, std::vector<char>& bytes) {
  if (extra[0] != HIP_LAUNCH_PARAM_BUFFER_POINTER || extra[2] != HIP_LAUNCH_PARAM_BUFFER_SIZE ||
      extra[4] != HIP_LAUNCH_PARAM_END)
    return hipErrorInvalidValue;
  const auto* const buffer = static_cast<const char*>(extra[1]);
  const size_t size = *static_cast<size_t*>(extra[3]);
  if (bytes.size() > (buffer ? size : 0))
    return host_fault(Status::illegal_access,
                      text("the parameters of %s take %zu bytes, and the launch's buffer has %zu",
                           demangled(kernel.name), bytes.size(), size));
  std::copy_n(buffer, bytes.size(), bytes.begin());
  return hipSuccess;
}

hipError_t launch_function(hipFunction_t function, const Configuration& wanted, hipStream_t stream,
                           void** arguments, void** extra, KernelLaunch made = {}) {
  return api([&] {
    const hipError_t error = pack_launch(made, function, wanted, arguments, extra);
    return error ? error : submit(stream, made);
  });
}

hipError_t launch_symbol(const void* host, const Configuration& wanted, hipStream_t stream,
                         void** arguments, bool is_cooperative) {
  const bool is_result_dropped = std::exchange(is_from_stub, false);
  return api([&] {
    KernelLaunch made;
    const hipFunction_t function = function_named(host);
    made.is_cooperative = is_cooperative;
    made.named_by = host;
    hipError_t error = function ? pack_launch(made, function, wanted, arguments, nullptr)
                                : hipErrorInvalidDeviceFunction;
    const bool is_packed = !error;
    if (is_packed) error = submit(stream, made);
    if (!error || !is_result_dropped || standing_fault()) return error;
    std::string cause = is_packed ? refusal_of(made).cause : "the device's side has no such kernel";
    if (cause.empty()) cause = hipGetErrorString(error);
    note_unchecked_launch(refusal_message(function, cause));
    return error;
  });
}

template <class Body>
hipError_t between_events(hipEvent_t start, hipEvent_t stop, hipStream_t stream, Body body) {
  hipError_t error = start ? hipEventRecord(start, stream) : hipSuccess;
  if (!error) error = body();
  return error || !stop ? error : hipEventRecord(stop, stream);
}

}  // namespace

hipError_t pack_launch(KernelLaunch& made, hipFunction_t function, const Configuration& wanted,
                       void** arguments, void** extra) {
  if (!Functions::has(function)) return hipErrorInvalidHandle;
  if (!function->module)
    return host_fault(Status::unsupported, text("the emulator cannot run %s, which was compiled "
                                                "for a GPU; build it with hipclaim hipcc",
                                                demangled(function->name)));
  const Kernel& kernel = *function->kernel;
  if (arguments ? bool(extra) : !extra && kernel.parameter_count) return hipErrorInvalidValue;
  made.function = function;
  made.configuration = wanted;
  std::vector<size_t> offsets;
  size_t end = 0;
  for (uint32_t at = 0; at < kernel.parameter_count; ++at)
    end = offsets.emplace_back(rounded_up(end, kernel.parameters[at].alignment)) +
          kernel.parameters[at].size;
  made.bytes = std::make_shared<std::vector<char>>(end);
  for (uint32_t at = 0; at < kernel.parameter_count; ++at) {
    made.arguments.push_back(made.bytes->data() + offsets[at]);
    if (arguments) memcpy(made.arguments[at], arguments[at], kernel.parameters[at].size);
  }
  return extra ? read_buffer(kernel, extra, *made.bytes) : hipSuccess;
}

hipError_t check_launch(const KernelLaunch& wanted) {
  if (const hipError_t fault = standing_fault()) return fault;
  if (!Functions::has(wanted.function)) return hipErrorInvalidHandle;  // A graph has outlived it.
  const Refusal refusal = refusal_of(wanted);
  if (!refusal.error) return hipSuccess;
  const std::string message = refusal_message(wanted.function, refusal.cause);
  warn(message);
  if (host_drops_result()) note_unchecked_launch(message);
  return refusal.error;
}

hipError_t run(const KernelLaunch& work, hipStream_t stream) {
  const ihipModuleSymbol_t& function = *work.function;
  const Configuration& wanted = work.configuration;
  const Launch made = launch_of(function, wanted, const_cast<void**>(work.arguments.data()));
  dynamic_shared_bytes = wanted.shared_bytes;
  describe_launch(made, function.kernel->shared_bytes, wanted.shared_bytes);
  describe_grid_barrier(work);
  ++settings().launches;
  Report outcome;
  if (const Status status = run_launch(made, outcome); status != Status::done)
    return kernel_fault(status, outcome, made.name);
  return note_kernel(stream, made.name);
}

}  // namespace hipclaim

using namespace hipclaim;

hipError_t __hipPushCallConfiguration(dim3 grid, dim3 size, size_t shared_bytes,
                                      hipStream_t stream) {
  pushed.push_back({{grid, size, shared_bytes}, stream});
  return hipSuccess;
}

hipError_t __hipPopCallConfiguration(dim3* grid, dim3* size, size_t* shared_bytes,
                                     hipStream_t* stream) {
  if (pushed.empty()) return remember(hipErrorMissingConfiguration);
  const auto [wanted, its_stream] = pushed.back();
  pushed.pop_back();
  std::tie(*grid, *size, *shared_bytes, *stream) =
      std::tie(wanted.grid, wanted.block, wanted.shared_bytes, its_stream);
  is_from_stub = true;
  return hipSuccess;
}

hipError_t hipLaunchKernel(const void* host, dim3 grid, dim3 size, void** arguments,
                           size_t shared_bytes, hipStream_t stream) {
  return launch_symbol(host, {grid, size, shared_bytes}, stream, arguments, false);
}

hipError_t hipLaunchCooperativeKernel(const void* host, dim3 grid, dim3 size, void** arguments,
                                      unsigned shared_bytes, hipStream_t stream) {
  return launch_symbol(host, {grid, size, shared_bytes}, stream, arguments, true);
}

hipError_t hipExtLaunchKernel(const void* host, dim3 grid, dim3 size, void** arguments,
                              size_t shared_bytes, hipStream_t stream, hipEvent_t start,
                              hipEvent_t stop, int) {
  return between_events(start, stop, stream, [&] {
    return hipLaunchKernel(host, grid, size, arguments, shared_bytes, stream);
  });
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y,
                                 unsigned grid_z, unsigned size_x, unsigned size_y, unsigned size_z,
                                 unsigned shared_bytes, hipStream_t stream, void** arguments,
                                 void** extra) {
  const Configuration wanted{{grid_x, grid_y, grid_z}, {size_x, size_y, size_z}, shared_bytes};
  return launch_function(function, wanted, stream, arguments, extra, {.is_from_module = true});
}

hipError_t hipModuleLaunchCooperativeKernel(hipFunction_t function, unsigned grid_x,
                                            unsigned grid_y, unsigned grid_z, unsigned size_x,
                                            unsigned size_y, unsigned size_z, unsigned shared_bytes,
                                            hipStream_t stream, void** arguments) {
  const Configuration wanted{{grid_x, grid_y, grid_z}, {size_x, size_y, size_z}, shared_bytes};
  return launch_function(function, wanted, stream, arguments, nullptr, {.is_cooperative = true});
}

// This one counts the grid in threads.
HIPCLAIM_API hipError_t hipExtModuleLaunchKernel(hipFunction_t function, unsigned all_x,
                                                 unsigned all_y, unsigned all_z, unsigned size_x,
                                                 unsigned size_y, unsigned size_z,
                                                 size_t shared_bytes, hipStream_t stream,
                                                 void** arguments, void** extra, hipEvent_t start,
                                                 hipEvent_t stop, unsigned) {
  size_x = std::min(size_x, all_x), size_y = std::min(size_y, all_y);
  size_z = std::min(size_z, all_z);
  if (!size_x || !size_y || !size_z) return remember(hipErrorInvalidConfiguration);
  const auto blocks = [](unsigned all, unsigned size) { return all / size + (all % size != 0); };
  const Configuration wanted{{blocks(all_x, size_x), blocks(all_y, size_y), blocks(all_z, size_z)},
                             {size_x, size_y, size_z},
                             shared_bytes,
                             {all_x % size_x, all_y % size_y, all_z % size_z}};
  return between_events(start, stop, stream, [&] {
    return launch_function(function, wanted, stream, arguments, extra);
  });
}
