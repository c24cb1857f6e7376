// Streams and events. Work is done as it is queued, so a wait is only noted.
#pragma once

#include <chrono>
#include <optional>
#include <thread>

#include "stream_order.hpp"
#include "work.hpp"

namespace hipclaim {

struct Capture {
  hipGraph_t graph;
  hipStream_t origin;
  hipStreamCaptureMode mode;
  std::thread::id thread;
  uint64_t number;
  std::vector<hipStream_t> streams;  // Those that take part. None once it has ended.
  bool is_spoilt = false;

  // A call that a capture does not allow also spoils it.
  hipError_t spoil(hipError_t error) { return is_spoilt = true, error; }
};

// A place in a capture: the nodes on which further work depends.
struct CapturePoint {
  std::shared_ptr<Capture> capture;
  std::vector<hipGraphNode_t> last;
};

}  // namespace hipclaim

struct ihipStream_t : hipclaim::CapturePoint {
  unsigned flags = hipStreamDefault;
  int priority = 0;
  std::vector<uint32_t> unit_mask;  // Empty for all compute units.
  uint64_t number = 0;              // Given at its first work.
  hipclaim::Progress progress;
};

struct ihipEvent_t : hipclaim::CapturePoint {
  unsigned flags;
  std::optional<std::chrono::steady_clock::time_point> recorded;
  hipclaim::Progress progress;

  bool is_captured() const { return capture && !capture->streams.empty(); }

  void record(hipStream_t stream) {
    capture.reset();
    recorded = std::chrono::steady_clock::now();
    progress = hipclaim::progress_of(stream);
  }
};

namespace hipclaim {

using Streams = Handles<ihipStream_t>;
using Events = Handles<ihipEvent_t>;

// For a handle of which `is_stream` is true.
ihipStream_t& stream_of(hipStream_t handle);

// capture.cpp
hipError_t capture(ihipStream_t& stream, const Work& work);
hipError_t wait_in_capture(ihipStream_t& stream, const ihipEvent_t& event);
void leave_capture(ihipStream_t& stream);

}  // namespace hipclaim
