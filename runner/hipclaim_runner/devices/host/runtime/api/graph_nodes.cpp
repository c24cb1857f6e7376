// Each kind of node: adding one, and reading or changing its work, in a graph or an instance.
#include "graphs.hpp"

namespace hipclaim {
namespace {

// The work that some parameters describe, or why they describe none.
struct Described {
  hipError_t error;
  Work work = Barrier{};
};

template <class Parameters>
Described described(const Parameters* given) {
  return given ? Described{hipSuccess, *given} : Described{hipErrorInvalidValue};
}

Described described(const hipKernelNodeParams* given) {
  if (!given) return {hipErrorInvalidValue};
  const Lock lock(api_mutex());
  const hipFunction_t function = function_named(given->func);
  if (!function) return {hipErrorInvalidDeviceFunction};
  KernelLaunch made;
  const hipError_t error =
      pack_launch(made, function, {given->gridDim, given->blockDim, given->sharedMemBytes},
                  given->kernelParams, given->extra);
  made.named_by = given->func;
  return {error, made};
}

Described described(hipGraph_t child) {
  const Lock lock(api_mutex());
  return {hipSuccess, ChildGraph{owned_copy(child)}};
}

Described described(hipMemAllocNodeParams* given) {
  const hipError_t error =
      given ? api([&] { return plan_allocation(*given); }) : hipErrorInvalidValue;
  return error ? Described{error} : Described{hipSuccess, *given};
}

Described described(hipGraphNodeParams* given) {
  switch (given ? given->type : hipGraphNodeTypeCount) {
    case hipGraphNodeTypeKernel:
      return described(&std::as_const(given->kernel));
    case hipGraphNodeTypeMemcpy:
      return {hipSuccess, given->memcpy.copyParams};
    case hipGraphNodeTypeMemset:
      return {hipSuccess, given->memset};
    case hipGraphNodeTypeHost:
      return {hipSuccess, given->host};
    case hipGraphNodeTypeGraph:
      return described(given->graph.graph);
    case hipGraphNodeTypeEmpty:
      return {hipSuccess};
    case hipGraphNodeTypeWaitEvent:
      return {hipSuccess, EventWait{given->eventWait.event}};
    case hipGraphNodeTypeEventRecord:
      return {hipSuccess, EventRecord{given->eventRecord.event}};
    case hipGraphNodeTypeMemAlloc:
      return described(&given->alloc);
    case hipGraphNodeTypeMemFree:
      return {hipSuccess, given->free};
    default:
      return {hipErrorInvalidValue};
  }
}

Described linear(void* to, const void* from, size_t size, hipMemcpyKind kind) {
  return {hipSuccess, linear_copy(to, from, size, kind)};
}

Described to_symbol(const void* symbol, const void* from, size_t size, size_t offset,
                    hipMemcpyKind kind) {
  char* address;
  const hipError_t error = address_in_symbol(address, symbol, size, offset);
  return error ? Described{error} : linear(address, from, size, kind);
}

Described from_symbol(void* to, const void* symbol, size_t size, size_t offset,
                      hipMemcpyKind kind) {
  char* address;
  const hipError_t error = address_in_symbol(address, symbol, size, offset);
  return error ? Described{error} : linear(to, address, size, kind);
}

hipError_t add(hipGraphNode_t* made, hipGraph_t graph, const hipGraphNode_t* after, size_t count,
               const Described& wanted) {
  return api([&] {
    return wanted.error ? wanted.error : add_node(made, graph, after, count, wanted.work);
  });
}

hipError_t change(hipGraphNode_t node, const Described& wanted) {
  return api([&] {
    if (wanted.error) return wanted.error;
    if (!Nodes::has(node) || node->work.index() != wanted.work.index()) return hipErrorInvalidValue;
    const hipError_t error = check(wanted.work);
    return error ? error : give(&node->work, wanted.work);
  });
}

hipError_t change(hipGraphExec_t executable, hipGraphNode_t node, const Described& wanted) {
  return api([&] {
    return change(Executables::has(executable) ? executable->graph->copy_of(node) : nullptr,
                  wanted);
  });
}

template <class Kind, class Body>
hipError_t on_work(hipGraphNode_t node, Body body) {
  return api([&] {
    Kind* const work = Nodes::has(node) ? std::get_if<Kind>(&node->work) : nullptr;
    return work ? body(*work) : hipErrorInvalidValue;
  });
}

template <class Kind>
hipError_t give_work(hipGraphNode_t node, Kind* place) {
  return on_work<Kind>(node, [&](const Kind& work) { return give(place, work); });
}

}  // namespace
}  // namespace hipclaim

using namespace hipclaim;

#define SPREAD(...) __VA_ARGS__

// The three functions that take one kind's parameters. HIP's names for them follow no one pattern.
#define NODE_FUNCTIONS(adder, setter, instance_setter, parameters, description)                   \
  hipError_t adder(hipGraphNode_t* made, hipGraph_t graph, const hipGraphNode_t* after,           \
                   size_t count, SPREAD parameters) {                                             \
    return add(made, graph, after, count, description);                                           \
  }                                                                                               \
  hipError_t setter(hipGraphNode_t node, SPREAD parameters) { return change(node, description); } \
  hipError_t instance_setter(hipGraphExec_t executable, hipGraphNode_t node, SPREAD parameters) { \
    return change(executable, node, description);                                                 \
  }

NODE_FUNCTIONS(hipGraphAddNode, hipGraphNodeSetParams, hipGraphExecNodeSetParams,
               (hipGraphNodeParams * given), described(given))
NODE_FUNCTIONS(hipGraphAddKernelNode, hipGraphKernelNodeSetParams, hipGraphExecKernelNodeSetParams,
               (const hipKernelNodeParams* given), described(given))
NODE_FUNCTIONS(hipGraphAddMemsetNode, hipGraphMemsetNodeSetParams, hipGraphExecMemsetNodeSetParams,
               (const hipMemsetParams* given), described(given))
NODE_FUNCTIONS(hipGraphAddHostNode, hipGraphHostNodeSetParams, hipGraphExecHostNodeSetParams,
               (const hipHostNodeParams* given), described(given))
NODE_FUNCTIONS(hipGraphAddMemcpyNode1D, hipGraphMemcpyNodeSetParams1D,
               hipGraphExecMemcpyNodeSetParams1D,
               (void* to, const void* from, size_t size, hipMemcpyKind kind),
               linear(to, from, size, kind))
NODE_FUNCTIONS(hipGraphAddMemcpyNodeToSymbol, hipGraphMemcpyNodeSetParamsToSymbol,
               hipGraphExecMemcpyNodeSetParamsToSymbol,
               (const void* symbol, const void* from, size_t size, size_t offset,
                hipMemcpyKind kind),
               to_symbol(symbol, from, size, offset, kind))
NODE_FUNCTIONS(hipGraphAddMemcpyNodeFromSymbol, hipGraphMemcpyNodeSetParamsFromSymbol,
               hipGraphExecMemcpyNodeSetParamsFromSymbol,
               (void* to, const void* symbol, size_t size, size_t offset, hipMemcpyKind kind),
               from_symbol(to, symbol, size, offset, kind))
NODE_FUNCTIONS(hipGraphAddEventWaitNode, hipGraphEventWaitNodeSetEvent,
               hipGraphExecEventWaitNodeSetEvent, (hipEvent_t event),
               (Described{hipSuccess, EventWait{event}}))
NODE_FUNCTIONS(hipGraphAddEventRecordNode, hipGraphEventRecordNodeSetEvent,
               hipGraphExecEventRecordNodeSetEvent, (hipEvent_t event),
               (Described{hipSuccess, EventRecord{event}}))

#undef NODE_FUNCTIONS
#undef SPREAD

hipError_t hipGraphAddMemcpyNode(hipGraphNode_t* made, hipGraph_t graph,
                                 const hipGraphNode_t* after, size_t count,
                                 const hipMemcpy3DParms* given) {
  return add(made, graph, after, count, described(given));
}

hipError_t hipGraphMemcpyNodeSetParams(hipGraphNode_t node, const hipMemcpy3DParms* given) {
  return change(node, described(given));
}

hipError_t hipGraphExecMemcpyNodeSetParams(hipGraphExec_t executable, hipGraphNode_t node,
                                           hipMemcpy3DParms* given) {
  return change(executable, node, described(given));
}

hipError_t hipGraphAddEmptyNode(hipGraphNode_t* made, hipGraph_t graph, const hipGraphNode_t* after,
                                size_t count) {
  return add(made, graph, after, count, {hipSuccess});
}

hipError_t hipGraphAddChildGraphNode(hipGraphNode_t* made, hipGraph_t graph,
                                     const hipGraphNode_t* after, size_t count, hipGraph_t child) {
  return add(made, graph, after, count, described(child));
}

hipError_t hipGraphExecChildGraphNodeSetParams(hipGraphExec_t executable, hipGraphNode_t node,
                                               hipGraph_t child) {
  return change(executable, node, described(child));
}

hipError_t hipGraphAddMemAllocNode(hipGraphNode_t* made, hipGraph_t graph,
                                   const hipGraphNode_t* after, size_t count,
                                   hipMemAllocNodeParams* given) {
  return add(made, graph, after, count, described(given));
}

hipError_t hipGraphAddMemFreeNode(hipGraphNode_t* made, hipGraph_t graph,
                                  const hipGraphNode_t* after, size_t count, void* pointer) {
  return add(made, graph, after, count, {hipSuccess, hipMemFreeNodeParams{pointer}});
}

hipError_t hipGraphKernelNodeGetParams(hipGraphNode_t node, hipKernelNodeParams* found) {
  return on_work<KernelLaunch>(node, [&](KernelLaunch& work) {
    const auto& [grid, size, shared_bytes, remainder] = work.configuration;
    void* const kernel = work.named_by ? const_cast<void*>(work.named_by) : work.function;
    return give(found, hipKernelNodeParams{size, nullptr, kernel, grid, work.arguments.data(),
                                           unsigned(shared_bytes)});
  });
}

hipError_t hipGraphMemcpyNodeGetParams(hipGraphNode_t node, hipMemcpy3DParms* found) {
  return give_work(node, found);
}

hipError_t hipGraphMemsetNodeGetParams(hipGraphNode_t node, hipMemsetParams* found) {
  return give_work(node, found);
}

hipError_t hipGraphHostNodeGetParams(hipGraphNode_t node, hipHostNodeParams* found) {
  return give_work(node, found);
}

hipError_t hipGraphMemAllocNodeGetParams(hipGraphNode_t node, hipMemAllocNodeParams* found) {
  return give_work(node, found);
}

hipError_t hipGraphMemFreeNodeGetParams(hipGraphNode_t node, void* pointer) {
  return give_work(node, static_cast<hipMemFreeNodeParams*>(pointer));
}

hipError_t hipGraphChildGraphNodeGetGraph(hipGraphNode_t node, hipGraph_t* graph) {
  return on_work<ChildGraph>(node, [&](ChildGraph& work) { return give(graph, work.graph.get()); });
}

hipError_t hipGraphEventWaitNodeGetEvent(hipGraphNode_t node, hipEvent_t* event) {
  return on_work<EventWait>(node, [&](EventWait work) { return give(event, work.event); });
}

hipError_t hipGraphEventRecordNodeGetEvent(hipGraphNode_t node, hipEvent_t* event) {
  return on_work<EventRecord>(node, [&](EventRecord work) { return give(event, work.event); });
}
