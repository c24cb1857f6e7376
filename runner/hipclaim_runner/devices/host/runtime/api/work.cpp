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
hipError_t perform(const Work& work) {
  if (auto* launch = std::get_if<KernelLaunch>(&work)) return run(*launch);
  if (auto* wanted = std::get_if<hipMemcpy3DParms>(&work)) return copy(*wanted);
  if (auto* wanted = std::get_if<hipMemsetParams>(&work)) return fill(*wanted);
  if (auto* planned = std::get_if<hipMemAllocNodeParams>(&work)) return allocate_planned(*planned);
  if (auto* wanted = std::get_if<hipMemFreeNodeParams>(&work)) return free_allocation(wanted->dptr);
  if (auto* wanted = std::get_if<EventRecord>(&work)) wanted->event->record();
  return standing_fault();
}

}  // namespace

hipError_t check(const Work& work) { return std::visit(Check{}, work); }

hipError_t submit(hipStream_t handle, const Work& work) {
  bool is_due = false;
  const hipError_t error = on_stream(handle, [&] {
    if (const hipError_t refusal = check(work)) return refusal;
    ihipStream_t& stream = stream_of(handle);
    is_due = !stream.capture;
    return is_due ? perform(work) : capture(stream, work);
  });
  if (auto* call = std::get_if<hipHostNodeParams>(&work); call && is_due && !error)
    call->fn(call->userData);
  return error;
}

hipError_t submit_and_wait(const Work& work) {
  const hipError_t error = refused_in_capture(hipErrorStreamCaptureImplicit);
  return error ? error : submit(nullptr, work);
}

}  // namespace hipclaim
