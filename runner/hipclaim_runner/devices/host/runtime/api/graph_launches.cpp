// Instantiating, updating and launching a graph.
#include <queue>

#include "allocations.hpp"
#include "graphs.hpp"

namespace hipclaim {
namespace {

// Appends each node's work after that of its dependencies. False if there is a cycle. Of the nodes
// that are ready the newest goes first, so that a forgotten dependency shows.
bool put_in_order(const ihipGraph& graph, std::vector<Work>& ordered) {
  const std::vector<hipGraphNode_t>& nodes = graph.nodes;
  std::map<hipGraphNode_t, std::vector<size_t>> followers;
  std::vector<size_t> awaited;
  std::priority_queue<size_t> ready;
  for (size_t at = 0; at < nodes.size(); ++at) {
    for (const hipGraphNode_t earlier : nodes[at]->dependencies) followers[earlier].push_back(at);
    if (!awaited.emplace_back(nodes[at]->dependencies.size())) ready.push(at);
  }
  size_t done = 0;
  for (; !ready.empty(); ++done) {
    const hipGraphNode_t node = nodes[ready.top()];
    ready.pop();
    if (auto* child = std::get_if<ChildGraph>(&node->work)) {
      if (!put_in_order(*child->graph, ordered)) return false;
    } else if (node->is_enabled) {
      ordered.push_back(node->work);
    }
    for (const size_t follower : followers[node])
      if (!--awaited[follower]) ready.push(follower);
  }
  return done == nodes.size();
}

// Nodes are paired in the order in which they were added.
hipGraphExecUpdateResult compare(const ihipGraph& old, const ihipGraph& fresh,
                                 hipGraphNode_t& culprit) {
  if (old.nodes.size() != fresh.nodes.size()) return hipGraphExecUpdateErrorTopologyChanged;
  std::map<hipGraphNode_t, hipGraphNode_t> paired;
  for (size_t at = 0; at < old.nodes.size(); ++at) paired[fresh.nodes[at]] = old.nodes[at];
  for (const hipGraphNode_t node : fresh.nodes) {
    const hipGraphNode& before = *paired[culprit = node];
    if (before.work.index() != node->work.index()) return hipGraphExecUpdateErrorNodeTypeChanged;
    if (auto* wanted = std::get_if<hipMemcpy3DParms>(&node->work))
      if (wanted->kind != std::get<hipMemcpy3DParms>(before.work).kind)
        return hipGraphExecUpdateErrorParametersChanged;
    if (before.dependencies.size() != node->dependencies.size())
      return hipGraphExecUpdateErrorTopologyChanged;
    for (const hipGraphNode_t earlier : node->dependencies)
      if (!contains(before.dependencies, paired[earlier]))
        return hipGraphExecUpdateErrorTopologyChanged;
  }
  culprit = nullptr;
  return hipGraphExecUpdateSuccess;
}

void free_leftovers(const std::vector<Work>& ordered) {
  for (const Work& work : ordered)
    if (auto* planned = std::get_if<hipMemAllocNodeParams>(&work))
      if (Allocation* left = live_allocation_at(planned->dptr)) release(*left);
}

template <class Body>
hipError_t on_executable(hipGraphExec_t executable, Body body) {
  return api([&] { return Executables::has(executable) ? body() : hipErrorInvalidValue; });
}

// Only kernels, copies and fills can be switched off.
template <class Body>
hipError_t on_switch(hipGraphExec_t executable, hipGraphNode_t node, Body body) {
  return on_executable(executable, [&] {
    const hipGraphNode_t copy = executable->graph->copy_of(node);
    return copy && copy->work.index() <= hipGraphNodeTypeMemset ? body(copy->is_enabled)
                                                                : hipErrorInvalidValue;
  });
}

}  // namespace
}  // namespace hipclaim

using namespace hipclaim;

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* executable, hipGraph_t graph,
                                        unsigned long long flags) {
  return api([&] {
    // AMD's runtime takes one flag at most.
    const bool is_known = !flags || flags == hipGraphInstantiateFlagAutoFreeOnLaunch ||
                          flags == hipGraphInstantiateFlagUseNodePriority;
    std::vector<Work> ordered;
    if (!executable || !is_known || !Graphs::has(graph) || !put_in_order(*graph, ordered))
      return hipErrorInvalidValue;
    return give(executable, Executables::create({owned_copy(graph), flags}));
  });
}

hipError_t hipGraphInstantiate(hipGraphExec_t* executable, hipGraph_t graph, hipGraphNode_t*, char*,
                               size_t) {
  return hipGraphInstantiateWithFlags(executable, graph, 0);
}

hipError_t hipGraphInstantiateWithParams(hipGraphExec_t* executable, hipGraph_t graph,
                                         hipGraphInstantiateParams* wanted) {
  if (!wanted) return remember(hipErrorInvalidValue);
  const bool is_hint = wanted->flags == hipGraphInstantiateFlagUpload ||
                       wanted->flags == hipGraphInstantiateFlagDeviceLaunch;
  const hipError_t error =
      hipGraphInstantiateWithFlags(executable, graph, is_hint ? 0 : wanted->flags);
  if (!error) (*executable)->flags = wanted->flags, wanted->errNode_out = nullptr;
  wanted->result_out = error ? hipGraphInstantiateError : hipGraphInstantiateSuccess;
  return error;
}

hipError_t hipGraphExecDestroy(hipGraphExec_t executable) {
  return on_executable(executable, [&] { return Executables::destroy(executable); });
}

hipError_t hipGraphExecGetFlags(hipGraphExec_t executable, unsigned long long* flags) {
  return on_executable(executable, [&] { return give(flags, executable->flags); });
}

hipError_t hipGraphUpload(hipGraphExec_t executable, hipStream_t stream) {
  return on_executable(executable, [&] { return is_stream(stream) ? hipSuccess : stale_stream(); });
}

hipError_t hipGraphLaunch(hipGraphExec_t executable, hipStream_t stream) {
  std::vector<Work> ordered;
  hipError_t error = on_executable(executable, [&] {
    if (!is_stream(stream)) return stale_stream();
    stream_waits_for(stream, executable->last_launch);
    if (!put_in_order(*executable->graph, ordered)) return hipErrorInvalidValue;
    if (executable->flags & hipGraphInstantiateFlagAutoFreeOnLaunch) free_leftovers(ordered);
    return hipSuccess;
  });
  for (auto work = ordered.begin(); work != ordered.end() && !error; ++work)
    error = submit(stream, *work);
  if (error) return error;
  return on_executable(executable,
                       [&] { return give(&executable->last_launch, progress_of(stream)); });
}

hipError_t hipGraphExecUpdate(hipGraphExec_t executable, hipGraph_t graph, hipGraphNode_t* culprit,
                              hipGraphExecUpdateResult* result) {
  return on_executable(executable, [&] {
    if (!Graphs::has(graph) || !culprit || !result) return hipErrorInvalidValue;
    ihipGraph& old = *executable->graph;
    if ((*result = compare(old, *graph, *culprit = nullptr))) return hipErrorGraphExecUpdateFailure;
    const std::shared_ptr<ihipGraph> fresh = owned_copy(graph);
    for (size_t at = 0; at < old.nodes.size(); ++at) old.nodes[at]->work = fresh->nodes[at]->work;
    std::swap(old.retained, fresh->retained);
    return hipSuccess;
  });
}

hipError_t hipGraphNodeSetEnabled(hipGraphExec_t executable, hipGraphNode_t node, unsigned wanted) {
  return on_switch(executable, node, [&](bool& is_enabled) { return give(&is_enabled, wanted); });
}

hipError_t hipGraphNodeGetEnabled(hipGraphExec_t executable, hipGraphNode_t node, unsigned* found) {
  return on_switch(executable, node, [&](bool is_enabled) { return give(found, is_enabled); });
}
