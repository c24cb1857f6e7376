#include "reports.hpp"
#include "streams.hpp"

using namespace hipclaim;

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
  return api([&] {
    constexpr unsigned releases =
        hipEventReleaseToDevice | hipEventReleaseToSystem | hipEventDisableSystemFence;
    constexpr unsigned known =
        hipEventBlockingSync | hipEventDisableTiming | hipEventInterprocess | releases;
    const bool is_timed_across = flags & hipEventInterprocess && !(flags & hipEventDisableTiming);
    if (!event || flags & ~known || __builtin_popcount(flags & releases) > 1 || is_timed_across)
      return hipErrorInvalidValue;
    return give(event, Events::create({{}, flags}));
  });
}

hipError_t hipEventCreate(hipEvent_t* event) { return hipEventCreateWithFlags(event, 0); }

hipError_t hipEventDestroy(hipEvent_t event) {
  return api([&] { return Events::destroy(event); });
}

// In a capture, only an external record becomes a node. Any other marks a place to wait for.
hipError_t hipEventRecordWithFlags(hipEvent_t event, hipStream_t handle, unsigned is_external) {
  return on_stream(handle, [&] {
    if (!Events::has(event)) return hipErrorInvalidHandle;
    if (is_external > 1) return hipErrorInvalidValue;
    const ihipStream_t& stream = stream_of(handle);
    if (is_external || !stream.capture) return submit(handle, EventRecord{event});
    return give<CapturePoint>(event, stream);
  });
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  return hipEventRecordWithFlags(event, stream, 0);
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned is_external) {
  return on_stream(stream, [&] {
    if (!Events::has(event)) return hipErrorInvalidHandle;
    if (is_external > 1) return hipErrorInvalidValue;
    if (is_external) return submit(stream, EventWait{event});
    if (event->is_captured()) return wait_in_capture(stream_of(stream), *event);
    stream_waits_for(stream, event->progress);
    return hipSuccess;
  });
}

hipError_t hipEventSynchronize(hipEvent_t event) {
  return api([&] {
    if (!Events::has(event)) return hipErrorInvalidHandle;
    if (event->is_captured()) return event->capture->spoil(hipErrorCapturedEvent);
    host_waits_for(event->progress);
    return standing_fault();
  });
}

hipError_t hipEventQuery(hipEvent_t event) { return hipEventSynchronize(event); }

hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t stop) {
  return api([&] {
    if (!milliseconds) return hipErrorInvalidValue;
    for (const hipEvent_t event : {start, stop})
      if (!Events::has(event) || !event->recorded || event->flags & hipEventDisableTiming)
        return hipErrorInvalidHandle;
    for (const hipEvent_t event : {start, stop}) host_waits_for(event->progress);
    const std::chrono::duration<float, std::milli> elapsed = *stop->recorded - *start->recorded;
    return give(milliseconds, elapsed.count());
  });
}
