// Making a graph of the work that streams are given.
#include "graphs.hpp"
#include "streams.hpp"

namespace hipclaim {
namespace {

thread_local hipStreamCaptureMode own_mode = hipStreamCaptureModeGlobal;

auto& open_captures() { return lasting<std::set<Capture*>>(); }

bool captures_blocking_stream() {
  for (const Capture* capture : open_captures())
    if (!capture->is_spoilt && capture->origin->flags != hipStreamNonBlocking) return true;
  return false;
}

void add_missing(std::vector<hipGraphNode_t>& nodes, const std::vector<hipGraphNode_t>& more) {
  for (const hipGraphNode_t node : more)
    if (!contains(nodes, node)) nodes.push_back(node);
}

// Whether the stream in which it began has waited for the last work of every other.
bool is_joined(const Capture& capture) {
  std::vector<hipGraphNode_t> open = capture.origin->last;
  std::set<hipGraphNode_t> before(open.begin(), open.end());
  while (!open.empty()) {
    const hipGraphNode_t node = open.back();
    open.pop_back();
    if (!Nodes::has(node)) return false;
    for (const hipGraphNode_t earlier : node->dependencies)
      if (before.insert(earlier).second) open.push_back(earlier);
  }
  for (const hipStream_t stream : capture.streams)
    for (const hipGraphNode_t node : stream->last)
      if (!before.count(node)) return false;
  return true;
}

void end_capture(const std::shared_ptr<Capture> capture) {
  for (const hipStream_t stream : std::exchange(capture->streams, {})) {
    stream->capture.reset();
    stream->last.clear();
  }
  open_captures().erase(capture.get());
}

hipError_t begin_capture(hipStream_t handle, hipGraph_t graph, hipStreamCaptureMode mode) {
  if (!handle || handle == hipStreamLegacy) return hipErrorStreamCaptureUnsupported;
  if (unsigned(mode) > hipStreamCaptureModeRelaxed) return hipErrorInvalidValue;
  ihipStream_t& stream = stream_of(handle);
  if (stream.capture) return hipErrorIllegalState;
  static uint64_t count;
  stream.capture = std::make_shared<Capture>(Capture{graph ? graph : Graphs::create({}),
                                                     &stream,
                                                     mode,
                                                     std::this_thread::get_id(),
                                                     ++count,
                                                     {&stream}});
  open_captures().insert(stream.capture.get());
  return hipSuccess;
}

}  // namespace

hipError_t unsafe_in_capture() {
  hipError_t error = hipSuccess;
  for (Capture* capture : open_captures()) {
    const bool is_own = capture->thread == std::this_thread::get_id();
    const bool forbids = is_own ? std::max(own_mode, capture->mode) != hipStreamCaptureModeRelaxed
                                : std::max(own_mode, capture->mode) == hipStreamCaptureModeGlobal;
    if (forbids) error = capture->spoil(hipErrorStreamCaptureUnsupported);
  }
  return error;
}

hipError_t refused_in_capture(hipError_t error) {
  const Lock lock(api_mutex());
  for (Capture* capture : open_captures()) capture->is_spoilt = true;
  return remember(open_captures().empty() ? hipSuccess : error);
}

hipError_t capture(ihipStream_t& stream, const Work& work) {
  if (stream.capture->is_spoilt) return hipErrorStreamCaptureInvalidated;
  hipGraphNode_t node;
  const hipError_t error =
      add_node(&node, stream.capture->graph, stream.last.data(), stream.last.size(), work);
  if (!error) stream.last = {node};
  return error;
}

hipError_t wait_in_capture(ihipStream_t& stream, const ihipEvent_t& event) {
  if (&stream == &stream_of(nullptr)) return event.capture->spoil(hipErrorStreamCaptureImplicit);
  if (!stream.capture) (stream.capture = event.capture)->streams.push_back(&stream);
  if (stream.capture != event.capture) return stream.capture->spoil(hipErrorStreamCaptureMerge);
  add_missing(stream.last, event.last);
  return hipSuccess;
}

void leave_capture(ihipStream_t& stream) {
  if (!stream.capture) return;
  if (stream.capture->origin == &stream) return end_capture(stream.capture);
  std::vector<hipStream_t>& streams = stream.capture->streams;
  streams.erase(std::find(streams.begin(), streams.end(), &stream));
}

}  // namespace hipclaim

using namespace hipclaim;

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) {
  return on_stream(stream, [&] { return begin_capture(stream, nullptr, mode); });
}

hipError_t hipStreamBeginCaptureToGraph(hipStream_t stream, hipGraph_t graph,
                                        const hipGraphNode_t* after, const hipGraphEdgeData* edges,
                                        size_t count, hipStreamCaptureMode mode) {
  return on_stream(stream, [&] {
    if (edges) return hipErrorNotSupported;  // As AMD's runtime answers.
    if (!Graphs::has(graph) || !graph->has_all(after, count)) return hipErrorInvalidValue;
    const hipError_t error = begin_capture(stream, graph, mode);
    if (!error) add_missing(stream_of(stream).last, {after, after + count});
    return error;
  });
}

hipError_t hipStreamEndCapture(hipStream_t handle, hipGraph_t* graph) {
  return on_stream(handle, [&] {
    if (!graph) return hipErrorInvalidValue;
    const std::shared_ptr<Capture> capture = stream_of(handle).capture;
    if (!capture) return hipErrorIllegalState;
    if (capture->origin != &stream_of(handle)) return hipErrorStreamCaptureUnmatched;
    if (capture->mode != hipStreamCaptureModeRelaxed &&
        capture->thread != std::this_thread::get_id())
      return hipErrorStreamCaptureWrongThread;
    const hipError_t error = capture->is_spoilt    ? hipErrorStreamCaptureInvalidated
                             : is_joined(*capture) ? hipSuccess
                                                   : hipErrorStreamCaptureUnjoined;
    end_capture(capture);
    *graph = error ? nullptr : capture->graph;
    return error;
  });
}

hipError_t hipStreamGetCaptureInfo_v2(hipStream_t handle, hipStreamCaptureStatus* status,
                                      unsigned long long* number, hipGraph_t* graph,
                                      const hipGraphNode_t** last, size_t* count) {
  return on_stream(handle, [&] {
    const ihipStream_t& stream = stream_of(handle);
    if (&stream == &stream_of(nullptr) && captures_blocking_stream())
      return hipErrorStreamCaptureImplicit;
    if (!stream.capture) return give(status, hipStreamCaptureStatusNone);
    if (stream.capture->is_spoilt) return give(status, hipStreamCaptureStatusInvalidated);
    if (number) *number = stream.capture->number;
    if (graph) *graph = stream.capture->graph;
    if (last) *last = stream.last.data();
    if (count) *count = stream.last.size();
    return give(status, hipStreamCaptureStatusActive);
  });
}

hipError_t hipStreamGetCaptureInfo(hipStream_t stream, hipStreamCaptureStatus* status,
                                   unsigned long long* number) {
  return hipStreamGetCaptureInfo_v2(stream, status, number);
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status) {
  return hipStreamGetCaptureInfo_v2(stream, status);
}

hipError_t hipStreamUpdateCaptureDependencies(hipStream_t handle, hipGraphNode_t* nodes,
                                              size_t count, unsigned flags) {
  return on_stream(handle, [&] {
    ihipStream_t& stream = stream_of(handle);
    if (!stream.capture) return hipErrorIllegalState;
    if (flags > hipStreamSetCaptureDependencies || !stream.capture->graph->has_all(nodes, count))
      return hipErrorInvalidValue;
    const std::vector<hipGraphNode_t> given(nodes, nodes + count);  // These may be its own.
    if (flags == hipStreamSetCaptureDependencies) stream.last.clear();
    add_missing(stream.last, given);
    return hipSuccess;
  });
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode) {
  if (!mode || unsigned(*mode) > hipStreamCaptureModeRelaxed) return remember(hipErrorInvalidValue);
  std::swap(*mode, own_mode);
  return hipSuccess;
}
