#include "work.hpp"

#include "allocations.hpp"
#include "graphs.hpp"
#include "reports.hpp"
#include "streams.hpp"

namespace hipclaim {
namespace {

hipError_t valid_if(bool is_valid) { return is_valid ? hipSuccess : hipErrorInvalidValue; }

struct Check {
  hipError_t operator()(const KernelLaunch& work) { return check_launch(work); }
  hipError_t operator()(const hipMemcpy3DParms& work) { return check_copy(work); }
  hipError_t operator()(const hipMemsetParams& work) { return check_fill(work); }
  hipError_t operator()(const hipHostNodeParams& work) { return valid_if(work.fn); }
  hipError_t operator()(const ChildGraph& work) { return valid_if(bool(work.graph)); }
  hipError_t operator()(Barrier) { return hipSuccess; }
  hipError_t operator()(EventWait work) { return valid_if(Events::has(work.event)); }
  hipError_t operator()(EventRecord work) { return valid_if(Events::has(work.event)); }
  hipError_t operator()(const hipMemAllocNodeParams& work) { return valid_if(work.dptr); }

  hipError_t operator()(hipMemFreeNodeParams work) {
    const Allocation* near = allocation_near(reinterpret_cast<uintptr_t>(work.dptr));
    return valid_if(near && near->owner == Owner::graph);
  }
};

// Graphs are taken apart before this, and `submit` calls the program's functions.
hipError_t perform(const Work& work, hipStream_t stream) {
  if (auto* launch = std::get_if<KernelLaunch>(&work)) return run(*launch, stream);
  if (auto* wanted = std::get_if<hipMemcpy3DParms>(&work)) return copy(*wanted, stream);
  if (auto* wanted = std::get_if<hipMemsetParams>(&work)) return fill(*wanted, stream);
  if (auto* planned = std::get_if<hipMemAllocNodeParams>(&work)) return allocate_planned(*planned);
  if (auto* wanted = std::get_if<hipMemFreeNodeParams>(&work))
    return free_in_stream(wanted->dptr, stream);
  if (auto* wanted = std::get_if<EventRecord>(&work)) wanted->event->record(stream);
  if (auto* wanted = std::get_if<EventWait>(&work))
    stream_waits_for(stream, wanted->event->progress);
  // The function may tell any thread that it has been called.
  if (std::holds_alternative<hipHostNodeParams>(work)) host_waits_for(progress_of(stream));
  return standing_fault();
}

bool is_device_memory(const void* pointer) {
  const Allocation* allocation = live_allocation_at(pointer);
  return allocation && allocation->kind == Memory::device && !allocation->flags;
}

bool returns_early(const Work& work) {
  if (auto* fill = std::get_if<hipMemsetParams>(&work))
    return fill->height == 1 && is_device_memory(fill->dst) &&
           live_allocation_at(fill->dst)->region.begin == reinterpret_cast<uintptr_t>(fill->dst);
  const auto& copy = std::get<hipMemcpy3DParms>(work);
  return copy.extent.height == 1 && copy.extent.depth == 1 && is_device_memory(copy.dstPtr.ptr) &&
         is_device_memory(copy.srcPtr.ptr);
}

}  // namespace

hipError_t check(const Work& work) { return std::visit(Check{}, work); }

hipError_t submit(hipStream_t handle, const Work& work) {
  bool is_due = false;
  const hipError_t error = on_stream(handle, [&] {
    if (const hipError_t refusal = check(work)) return refusal;
    ihipStream_t& stream = stream_of(handle);
    is_due = !stream.capture;
    return is_due ? perform(work, handle) : capture(stream, work);
  });
  if (auto* call = std::get_if<hipHostNodeParams>(&work); call && is_due && !error)
    call->fn(call->userData);
  return error;
}

hipError_t submit_and_wait(const Work& work) {
  return api([&] {
    hipError_t error = refused_in_capture(hipErrorStreamCaptureImplicit);
    if (!error) error = submit(nullptr, work);
    if (!error && !returns_early(work)) host_waits_for(progress_of(nullptr));
    return error;
  });
}

}  // namespace hipclaim
