// Graphs. One that has been instantiated is a copy, whose nodes remember what they were made from.
#pragma once

#include "stream_order.hpp"
#include "work.hpp"

struct hipGraphNode {
  hipGraph_t graph;
  hipclaim::Work work;
  std::vector<hipGraphNode_t> dependencies;
  hipGraphNode_t original = nullptr;
  bool is_enabled = true;
};

struct ihipGraph {
  std::vector<hipGraphNode_t> nodes;      // In the order in which they were added.
  std::vector<hipUserObject_t> retained;  // Each once for each reference.

  bool has(hipGraphNode_t node) const;
  bool has_all(const hipGraphNode_t* listed, size_t count) const;
  hipGraphNode_t copy_of(hipGraphNode_t original) const;
};

struct hipGraphExec {
  std::shared_ptr<ihipGraph> graph;
  unsigned long long flags;
  hipclaim::Progress last_launch;  // The next comes after it, in whatever stream.
};

namespace hipclaim {

using Nodes = Handles<hipGraphNode>;
using Graphs = Handles<ihipGraph>;
using Executables = Handles<hipGraphExec>;

hipError_t add_node(hipGraphNode_t* made, hipGraph_t graph, const hipGraphNode_t* after,
                    size_t count, const Work& work);

// A copy that lasts as long as the pointer; or null, if that is no graph.
std::shared_ptr<ihipGraph> owned_copy(hipGraph_t graph);

// user_objects.cpp
void retain_again(const std::vector<hipUserObject_t>& objects);
void release_each(const std::vector<hipUserObject_t>& objects);

}  // namespace hipclaim
