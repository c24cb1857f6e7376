#include "streams.hpp"

#include <string.h>

#include "allocations.hpp"
#include "device.hpp"
#include "reports.hpp"

namespace hipclaim {
namespace {

constexpr int least_priority = 1, greatest_priority = -1;

struct Callback {
  hipStreamCallback_t function;
  hipStream_t stream;
  void* data;
};

void call_back(void* data) {
  const Callback& callback = *static_cast<Callback*>(data);
  callback.function(callback.stream, hipSuccess, callback.data);
}

// AMD's runtime waits for it when its thread ends.
struct ThreadsStream {
  const hipStream_t stream = Streams::create({});

  ~ThreadsStream() {
    const Lock lock(api_mutex());
    if (Streams::has(stream)) host_waits_for(stream->progress);
  }
};

hipError_t outside_capture(hipStream_t stream) {
  return on_stream(stream, [&] {
    Capture* const capture = stream_of(stream).capture.get();
    return capture ? capture->spoil(hipErrorStreamCaptureUnsupported) : standing_fault();
  });
}

template <class Word>
hipError_t write_value(hipStream_t stream, void* address, Word value) {
  return on_stream(stream, [&] {
    if (stream_of(stream).capture) return unsupported("writing a value in a captured stream");
    return submit(stream, linear_copy(address, &value, sizeof value, hipMemcpyDefault));
  });
}

template <class Word>
hipError_t wait_for_value(hipStream_t stream, void* address, Word wanted, unsigned test,
                          Word mask) {
  return on_stream(stream, [&] {
    if (test > hipStreamWaitValueNor) return hipErrorInvalidValue;
    if (stream_of(stream).capture) return unsupported("waiting for a value in a captured stream");
    Word found;
    host_waits_for_all();  // Any stream may have written it.
    if (const hipError_t error =
            submit(stream, linear_copy(&found, address, sizeof found, hipMemcpyDefault)))
      return error;
    found &= mask;
    const bool is_met = test == hipStreamWaitValueGte   ? found >= wanted
                        : test == hipStreamWaitValueEq  ? found == wanted
                        : test == hipStreamWaitValueAnd ? (found & wanted) != 0
                                                        : (~(found | wanted) & mask) != 0;
    return is_met ? hipSuccess : unsupported("a stream that waits for a value yet to be written");
  });
}

}  // namespace

bool is_stream(hipStream_t stream) {
  return !stream || stream == hipStreamPerThread || stream == hipStreamLegacy ||
         Streams::has(stream);
}

hipError_t stale_stream() {
  return host_fault(Status::illegal_access,
                    "use after free: a stream is used that was destroyed, or never created");
}

ihipStream_t& stream_of(hipStream_t handle) {
  if (!handle || handle == hipStreamLegacy) return lasting<ihipStream_t>();
  if (handle != hipStreamPerThread) return *handle;
  thread_local const ThreadsStream own;
  return *own.stream;
}

}  // namespace hipclaim

using namespace hipclaim;

hipError_t hipStreamCreateWithPriority(hipStream_t* stream, unsigned flags, int priority) {
  return api([&] {
    if (!stream || flags > hipStreamNonBlocking) return hipErrorInvalidValue;
    priority = std::clamp(priority, greatest_priority, least_priority);
    return give(stream, Streams::create({{}, flags, priority}));
  });
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) {
  return hipStreamCreateWithPriority(stream, flags, 0);
}

hipError_t hipStreamCreate(hipStream_t* stream) {
  return hipStreamCreateWithFlags(stream, hipStreamDefault);
}

hipError_t hipExtStreamCreateWithCUMask(hipStream_t* stream, uint32_t words, const uint32_t* mask) {
  return api([&] {
    if (!stream || !words || !mask) return hipErrorInvalidValue;
    return give(stream, Streams::create({{}, hipStreamDefault, 0, {mask, mask + words}}));
  });
}

hipError_t hipExtStreamGetCUMask(hipStream_t stream, uint32_t words, uint32_t* mask) {
  return on_stream(stream, [&] {
    if (!mask || words * 32 < unsigned(compute_units())) return hipErrorInvalidValue;
    const std::vector<uint32_t>& own = stream_of(stream).unit_mask;
    std::fill_n(mask, words, 0);
    for (size_t unit = 0; unit < size_t(compute_units()); ++unit)
      if (own.empty() || (unit / 32 < own.size() && own[unit / 32] >> unit % 32 & 1))
        mask[unit / 32] |= 1u << unit % 32;
    return hipSuccess;
  });
}

hipError_t hipStreamDestroy(hipStream_t stream) {
  return api([&] {
    if (!is_stream(stream)) return stale_stream();
    if (Streams::has(stream)) leave_capture(*stream), host_waits_for(stream->progress);
    return Streams::destroy(stream);
  });
}

hipError_t hipDeviceGetStreamPriorityRange(int* least, int* greatest) {
  if (least) *least = least_priority;
  if (greatest) *greatest = greatest_priority;
  return hipSuccess;
}

hipError_t hipStreamGetFlags(hipStream_t stream, unsigned* flags) {
  return on_stream(stream, [&] { return give(flags, stream_of(stream).flags); });
}

hipError_t hipStreamGetPriority(hipStream_t stream, int* priority) {
  return on_stream(stream, [&] { return give(priority, stream_of(stream).priority); });
}

hipError_t hipStreamGetDevice(hipStream_t stream, hipDevice_t* device) {
  return on_stream(stream, [&] { return give(device, 0); });
}

int hipGetStreamDeviceId(hipStream_t stream) {
  const Lock lock(api_mutex());
  return is_stream(stream) ? 0 : -1;
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
  return on_stream(stream, [&] {
    const hipError_t error = stream && stream != hipStreamLegacy ? unsafe_in_capture() : hipSuccess;
    if (!error) host_waits_for(progress_of(stream));
    return error ? error : outside_capture(stream);
  });
}

hipError_t hipStreamQuery(hipStream_t stream) { return hipStreamSynchronize(stream); }

hipError_t hipLaunchHostFunc(hipStream_t stream, hipHostFn_t function, void* data) {
  return submit(stream, hipHostNodeParams{function, data});
}

hipError_t hipStreamAddCallback(hipStream_t stream, hipStreamCallback_t function, void* data,
                                unsigned flags) {
  if (!function || flags) return remember(hipErrorInvalidValue);
  // A graph cannot hold one.
  if (const hipError_t error = outside_capture(stream)) return error;
  Callback callback{function, stream, data};
  return hipLaunchHostFunc(stream, call_back, &callback);
}

hipError_t hipStreamWriteValue32(hipStream_t stream, void* address, uint32_t value, unsigned) {
  return write_value(stream, address, value);
}

hipError_t hipStreamWriteValue64(hipStream_t stream, void* address, uint64_t value, unsigned) {
  return write_value(stream, address, value);
}

hipError_t hipStreamWaitValue32(hipStream_t stream, void* address, uint32_t value, unsigned test,
                                uint32_t mask) {
  return wait_for_value(stream, address, value, test, mask);
}

hipError_t hipStreamWaitValue64(hipStream_t stream, void* address, uint64_t value, unsigned test,
                                uint64_t mask) {
  return wait_for_value(stream, address, value, test, mask);
}
