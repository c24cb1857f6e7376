// Streams and events. Work is done as it is queued, so there is never anything to wait for.
#include <chrono>
#include <optional>

#include "reports.hpp"

struct ihipStream_t {
  unsigned flags;
  int priority;
};

struct ihipEvent_t {
  unsigned flags;
  std::optional<std::chrono::steady_clock::time_point> recorded;
};

namespace hipclaim {

using Streams = Handles<ihipStream_t>;
using Events = Handles<ihipEvent_t>;

bool is_stream(hipStream_t stream) {
  return !stream || stream == hipStreamPerThread || stream == hipStreamLegacy ||
         Streams::has(stream);
}

}  // namespace hipclaim

using namespace hipclaim;

hipError_t hipStreamCreateWithPriority(hipStream_t* stream, unsigned flags, int priority) {
  return api([&] {
    if (!stream || flags > hipStreamNonBlocking) return hipErrorInvalidValue;
    return give(stream, Streams::create({flags, priority}));
  });
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) {
  return hipStreamCreateWithPriority(stream, flags, 0);
}

hipError_t hipStreamCreate(hipStream_t* stream) {
  return hipStreamCreateWithFlags(stream, hipStreamDefault);
}

hipError_t hipStreamDestroy(hipStream_t stream) {
  return api([&] { return Streams::destroy(stream); });
}

hipError_t hipStreamGetFlags(hipStream_t stream, unsigned* flags) {
  return on_stream(stream, [&] { return give(flags, Streams::has(stream) ? stream->flags : 0); });
}

hipError_t hipStreamGetPriority(hipStream_t stream, int* priority) {
  return on_stream(stream,
                   [&] { return give(priority, Streams::has(stream) ? stream->priority : 0); });
}

hipError_t hipStreamSynchronize(hipStream_t stream) { return on_stream(stream, standing_fault); }
hipError_t hipStreamQuery(hipStream_t stream) { return hipStreamSynchronize(stream); }

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned) {
  return on_stream(stream, [&] { return Events::has(event) ? hipSuccess : hipErrorInvalidHandle; });
}

// The program's function runs without the lock, as it may wait for another thread.
hipError_t hipLaunchHostFunc(hipStream_t stream, hipHostFn_t function, void* data) {
  const hipError_t error =
      on_stream(stream, [&] { return function ? hipSuccess : hipErrorInvalidValue; });
  if (!error) function(data);
  return error;
}

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
  return api([&] { return event ? give(event, Events::create({flags})) : hipErrorInvalidValue; });
}

hipError_t hipEventCreate(hipEvent_t* event) { return hipEventCreateWithFlags(event, 0); }

hipError_t hipEventDestroy(hipEvent_t event) {
  return api([&] { return Events::destroy(event); });
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  return on_stream(stream, [&] {
    if (!Events::has(event)) return hipErrorInvalidHandle;
    event->recorded = std::chrono::steady_clock::now();
    return hipSuccess;
  });
}

hipError_t hipEventSynchronize(hipEvent_t event) {
  return api([&] { return Events::has(event) ? standing_fault() : hipErrorInvalidHandle; });
}

hipError_t hipEventQuery(hipEvent_t event) { return hipEventSynchronize(event); }

hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t stop) {
  return api([&] {
    for (const hipEvent_t event : {start, stop})
      if (!Events::has(event) || !event->recorded || event->flags & hipEventDisableTiming)
        return hipErrorInvalidHandle;
    const std::chrono::duration<float, std::milli> elapsed = *stop->recorded - *start->recorded;
    return give(milliseconds, elapsed.count());
  });
}
