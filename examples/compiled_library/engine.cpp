// Makes the library an engine: it adds two packed fp32 tensors, and declines the rest.
#include <hipclaim_engine.h>

#include <algorithm>
#include <utility>

#include "add.hpp"
#include "json.hpp"

struct hipclaim_plan {
  int64_t a, b, sum;  // The tensors' uids.
  long long count;
};

namespace {

struct Declined : std::runtime_error {
  using std::runtime_error::runtime_error;
};

std::string message;

// No exception may reach the caller.
template <typename Work>
hipclaim_status status_of(Work work) {
  try {
    work();
    return HIPCLAIM_OK;
  } catch (const Declined& reason) {
    message = reason.what();
    return HIPCLAIM_DECLINED;
  } catch (const std::exception& error) {
    message = error.what();
    return HIPCLAIM_ERROR;
  }
}

// The number of elements, if they fill their memory in some order of the dims.
long long packed_count(const Json& tensor) {
  const auto dims = tensor["dims"].integers(), strides = tensor["strides"].integers();
  if (dims.size() != strides.size()) throw Declined("dims and strides differ in number");
  std::vector<std::pair<long long, long long>> axes;
  for (size_t i = 0; i < dims.size(); ++i) axes.emplace_back(strides[i], dims[i]);
  std::sort(axes.begin(), axes.end());
  long long count = 1;
  for (const auto& [stride, size] : axes) {
    if (size < 1 || (size > 1 && stride != count)) throw Declined("only packed tensors");
    count *= size;
  }
  return count;
}

hipclaim_plan plan_for(const hipclaim_problem& problem) {
  const Json graph = Json::parse(problem.graph_json);
  const Json& node = graph["nodes"].items.at(0);
  if (graph["nodes"].items.size() != 1 || node["type"].text != "PointwiseAttributes" ||
      node["inputs"]["operation"].text != "add")
    throw Declined("only a lone add");

  const Json* second = node["inputs"].find("in_1_tensor_uid");
  if (!second || second->text == "null") throw Declined("an add needs two inputs");
  const Json& first = graph["tensors"].items.at(0);
  for (const Json& tensor : graph["tensors"].items) {
    const Json& type =
        tensor["data_type"].text == "unset" ? graph["io_data_type"] : tensor["data_type"];
    if (type.text != "float" || tensor["virtual"].text != "false") throw Declined("only fp32");
    if (tensor["dims"].integers() != first["dims"].integers() ||
        tensor["strides"].integers() != first["strides"].integers())
      throw Declined("only tensors of one shape and layout");
  }
  return {node["inputs"]["in_0_tensor_uid"].integer(), second->integer(),
          node["outputs"]["out_0_tensor_uid"].integer(), packed_count(first)};
}

float* buffer(const hipclaim_execution& execution, int64_t uid) {
  for (size_t i = 0; i < execution.count; ++i)
    if (execution.uids[i] == uid) return static_cast<float*>(execution.buffers[i]);
  throw std::runtime_error("no buffer has the uid " + std::to_string(uid));
}

}  // namespace

uint32_t hipclaim_engine_abi_version() { return HIPCLAIM_ABI_VERSION; }
const char* hipclaim_engine_name() { return "ADD_LIBRARY"; }
const char* hipclaim_engine_version() { return "1.0"; }
const char* hipclaim_engine_message() { return message.c_str(); }

hipclaim_status hipclaim_engine_check(const hipclaim_problem* problem) {
  return status_of([&] { plan_for(*problem); });
}

hipclaim_status hipclaim_engine_build(const hipclaim_problem* problem, hipclaim_plan** plan) {
  return status_of([&] { *plan = new hipclaim_plan(plan_for(*problem)); });
}

hipclaim_status hipclaim_engine_describe(const hipclaim_plan*, hipclaim_plan_info* info) {
  info->solver = "one_thread_each";
  return HIPCLAIM_OK;
}

hipclaim_status hipclaim_engine_execute(hipclaim_plan* plan, const hipclaim_execution* execution) {
  return status_of([&] {
    const hipError_t error =
        add(buffer(*execution, plan->a), buffer(*execution, plan->b), buffer(*execution, plan->sum),
            plan->count, static_cast<hipStream_t>(execution->stream));
    if (error != hipSuccess) throw std::runtime_error(hipGetErrorString(error));
  });
}

void hipclaim_engine_release(hipclaim_plan* plan) { delete plan; }
