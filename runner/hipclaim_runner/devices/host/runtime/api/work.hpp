// What a stream is given to do, and what a graph's node holds.
#pragma once

#include <variant>

#include "modules.hpp"

namespace hipclaim {

struct Configuration {
  dim3 grid, block;
  size_t shared_bytes;
  Index remainder{};  // As in `Launch`.
};

struct KernelLaunch {
  hipFunction_t function;
  Configuration configuration;
  // A copy of the arguments, and a pointer to each.
  std::shared_ptr<std::vector<char>> bytes;
  std::vector<void*> arguments;
  bool is_cooperative = false;
  bool is_from_module = false;     // By hipModuleLaunchKernel, whose limits and errors differ.
  const void* named_by = nullptr;  // What a graph's node was given for the kernel.
};

struct Barrier {};

struct EventWait {
  hipEvent_t event;
};

struct EventRecord {
  hipEvent_t event;
};

struct ChildGraph {
  std::shared_ptr<ihipGraph> graph;
};

// In the order of hipGraphNodeType, which has two kinds of semaphore before the last two.
using Work =
    std::variant<KernelLaunch, hipMemcpy3DParms, hipMemsetParams, hipHostNodeParams, ChildGraph,
                 Barrier, EventWait, EventRecord, hipMemAllocNodeParams, hipMemFreeNodeParams>;

// Why it cannot be queued; or success.
hipError_t check(const Work& work);

// Does the work, or adds it to the graph that the stream is capturing. Call it without the lock,
// since a function of the program's may wait for another thread.
hipError_t submit(hipStream_t stream, const Work& work);

// The same for a call that takes no stream. As in AMD's runtime, the host does not wait for a plain
// copy or memset within device memory.
hipError_t submit_and_wait(const Work& work);

// launches.cpp. The arguments are in one of the last two.
hipError_t pack_launch(KernelLaunch& made, hipFunction_t function, const Configuration& wanted,
                       void** arguments, void** extra);
hipError_t check_launch(const KernelLaunch& wanted);
hipError_t run(const KernelLaunch& wanted, hipStream_t stream);

// functions.cpp
int blocks_per_compute_unit(const ihipModuleSymbol_t& function, size_t threads,
                            size_t shared_bytes);

// copies.cpp
hipMemcpy3DParms linear_copy(void* to, const void* from, size_t size, hipMemcpyKind kind);
hipMemcpy3DParms copy_of_rows(hipPitchedPtr to, hipPitchedPtr from, size_t width, size_t height,
                              hipMemcpyKind kind);
hipError_t check_copy(const hipMemcpy3DParms& wanted);
hipError_t copy(const hipMemcpy3DParms& wanted, hipStream_t stream);

// symbols.cpp
hipError_t address_in_symbol(char*& address, const void* symbol, size_t size, size_t offset);

// fills.cpp
hipError_t check_fill(const hipMemsetParams& wanted);
hipError_t fill(const hipMemsetParams& wanted, hipStream_t stream);

// pools.cpp. The first gives a graph's allocation its address, and the second its bytes.
hipError_t plan_allocation(hipMemAllocNodeParams& wanted);
hipError_t allocate_planned(const hipMemAllocNodeParams& planned);
hipError_t free_in_stream(void* pointer, hipStream_t stream);

}  // namespace hipclaim
