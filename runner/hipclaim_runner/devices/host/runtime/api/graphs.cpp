// The shape of a graph.
#include "graphs.hpp"

#include <fstream>

using namespace hipclaim;

bool ihipGraph::has(hipGraphNode_t node) const { return Nodes::has(node) && node->graph == this; }

bool ihipGraph::has_all(const hipGraphNode_t* listed, size_t count) const {
  return !count ||
         (listed && std::all_of(listed, listed + count, [&](auto node) { return has(node); }));
}

hipGraphNode_t ihipGraph::copy_of(hipGraphNode_t original) const {
  for (const hipGraphNode_t node : nodes)
    if (original && node->original == original) return node;
  return nullptr;
}

namespace hipclaim {
namespace {

hipGraph_t clone(const ihipGraph& graph) {
  const hipGraph_t made = Graphs::create({{}, graph.retained});
  retain_again(made->retained);
  std::map<hipGraphNode_t, hipGraphNode_t> copies;
  for (const hipGraphNode_t node : graph.nodes) {
    made->nodes.push_back(copies[node] =
                              Nodes::create({made, node->work, node->dependencies, node}));
    if (auto* child = std::get_if<ChildGraph>(&copies[node]->work))
      child->graph = owned_copy(child->graph.get());
  }
  for (const hipGraphNode_t node : made->nodes)
    for (hipGraphNode_t& earlier : node->dependencies) earlier = copies[earlier];
  return made;
}

hipError_t destroy_graph(hipGraph_t graph) {
  if (!Graphs::has(graph)) return hipErrorInvalidValue;
  for (const hipGraphNode_t node : graph->nodes) (void)Nodes::destroy(node);
  release_each(graph->retained);
  return Graphs::destroy(graph);
}

bool erase_node(std::vector<hipGraphNode_t>& nodes, hipGraphNode_t node) {
  const auto found = std::find(nodes.begin(), nodes.end(), node);
  return found != nodes.end() && (nodes.erase(found), true);
}

template <class Test>
std::vector<hipGraphNode_t> nodes_that(const ihipGraph& graph, Test test) {
  std::vector<hipGraphNode_t> found;
  std::copy_if(graph.nodes.begin(), graph.nodes.end(), std::back_inserter(found), test);
  return found;
}

template <class Body>
hipError_t on_graph(hipGraph_t graph, Body body) {
  return api([&] { return Graphs::has(graph) ? body() : hipErrorInvalidValue; });
}

template <class Body>
hipError_t on_node(hipGraphNode_t node, Body body) {
  return api([&] { return Nodes::has(node) ? body() : hipErrorInvalidValue; });
}

}  // namespace

hipError_t add_node(hipGraphNode_t* made, hipGraph_t graph, const hipGraphNode_t* after,
                    size_t count, const Work& work) {
  if (!made || !Graphs::has(graph) || !graph->has_all(after, count)) return hipErrorInvalidValue;
  if (std::set<hipGraphNode_t>(after, after + count).size() != count) return hipErrorInvalidValue;
  if (const hipError_t error = check(work)) return error;
  return give(made,
              graph->nodes.emplace_back(Nodes::create({graph, work, {after, after + count}})));
}

std::shared_ptr<ihipGraph> owned_copy(hipGraph_t graph) {
  if (!Graphs::has(graph)) return nullptr;
  return {clone(*graph), [](hipGraph_t copy) { (void)api([&] { return destroy_graph(copy); }); }};
}

}  // namespace hipclaim

hipError_t hipGraphCreate(hipGraph_t* graph, unsigned flags) {
  return api(
      [&] { return graph && !flags ? give(graph, Graphs::create({})) : hipErrorInvalidValue; });
}

hipError_t hipGraphDestroy(hipGraph_t graph) {
  return api([&] { return destroy_graph(graph); });
}

hipError_t hipGraphClone(hipGraph_t* copy, hipGraph_t graph) {
  return on_graph(graph, [&] { return copy ? give(copy, clone(*graph)) : hipErrorInvalidValue; });
}

hipError_t hipGraphNodeFindInClone(hipGraphNode_t* copy, hipGraphNode_t node, hipGraph_t graph) {
  return on_graph(graph, [&] {
    const hipGraphNode_t found = graph->copy_of(node);
    return found ? give(copy, found) : hipErrorInvalidValue;
  });
}

hipError_t hipGraphDestroyNode(hipGraphNode_t node) {
  return on_node(node, [&] {
    if (std::holds_alternative<hipMemAllocNodeParams>(node->work) ||
        std::holds_alternative<hipMemFreeNodeParams>(node->work))
      return hipErrorNotSupported;
    erase_node(node->graph->nodes, node);
    for (const hipGraphNode_t other : node->graph->nodes) erase_node(other->dependencies, node);
    return Nodes::destroy(node);
  });
}

hipError_t hipGraphAddDependencies(hipGraph_t graph, const hipGraphNode_t* from,
                                   const hipGraphNode_t* to, size_t count) {
  return on_graph(graph, [&] {
    if (!graph->has_all(from, count) || !graph->has_all(to, count)) return hipErrorInvalidValue;
    for (size_t at = 0; at < count; ++at) {
      if (from[at] == to[at] || contains(to[at]->dependencies, from[at]))
        return hipErrorInvalidValue;
      to[at]->dependencies.push_back(from[at]);
    }
    return hipSuccess;
  });
}

hipError_t hipGraphRemoveDependencies(hipGraph_t graph, const hipGraphNode_t* from,
                                      const hipGraphNode_t* to, size_t count) {
  return on_graph(graph, [&] {
    if (!graph->has_all(from, count) || !graph->has_all(to, count)) return hipErrorInvalidValue;
    for (size_t at = 0; at < count; ++at)
      if (!erase_node(to[at]->dependencies, from[at])) return hipErrorInvalidValue;
    return hipSuccess;
  });
}

hipError_t hipGraphGetNodes(hipGraph_t graph, hipGraphNode_t* nodes, size_t* count) {
  return on_graph(graph, [&] { return give_list(nodes, count, graph->nodes); });
}

hipError_t hipGraphGetRootNodes(hipGraph_t graph, hipGraphNode_t* nodes, size_t* count) {
  const auto is_root = [](hipGraphNode_t node) { return node->dependencies.empty(); };
  return on_graph(graph, [&] { return give_list(nodes, count, nodes_that(*graph, is_root)); });
}

hipError_t hipGraphGetEdges(hipGraph_t graph, hipGraphNode_t* from, hipGraphNode_t* to,
                            size_t* count) {
  return on_graph(graph, [&] {
    if (!count || !from != !to) return hipErrorInvalidValue;
    std::vector<hipGraphNode_t> starts, ends;
    for (const hipGraphNode_t node : graph->nodes)
      for (const hipGraphNode_t earlier : node->dependencies)
        starts.push_back(earlier), ends.push_back(node);
    size_t room = *count;
    (void)give_list(from, &room, starts);
    return give_list(to, count, ends);
  });
}

hipError_t hipGraphNodeGetDependencies(hipGraphNode_t node, hipGraphNode_t* nodes, size_t* count) {
  return on_node(node, [&] { return give_list(nodes, count, node->dependencies); });
}

hipError_t hipGraphNodeGetDependentNodes(hipGraphNode_t node, hipGraphNode_t* nodes,
                                         size_t* count) {
  const auto follows = [&](hipGraphNode_t other) { return contains(other->dependencies, node); };
  return on_node(node, [&] { return give_list(nodes, count, nodes_that(*node->graph, follows)); });
}

hipError_t hipGraphNodeGetType(hipGraphNode_t node, hipGraphNodeType* type) {
  return on_node(node, [&] {
    const size_t index = node->work.index();
    return give(type, hipGraphNodeType(index > hipGraphNodeTypeEventRecord ? index + 2 : index));
  });
}

hipError_t hipGraphDebugDotPrint(hipGraph_t graph, const char* path, unsigned) {
  constexpr const char* kinds[std::variant_size_v<Work>] = {
      "kernel", "copy", "memset", "host", "graph", "empty", "wait", "record", "allocate", "free"};
  return on_graph(graph, [&] {
    if (!path) return hipErrorInvalidValue;
    std::ofstream file(path);
    file << "digraph {\n";
    for (const hipGraphNode_t node : graph->nodes) {
      file << "n" << node << " [label=" << kinds[node->work.index()] << "]\n";
      for (const hipGraphNode_t earlier : node->dependencies)
        file << "n" << earlier << " -> n" << node << "\n";
    }
    return (file << "}\n").flush() ? hipSuccess : hipErrorOperatingSystem;
  });
}
