// Objects of the program's that graphs keep alive.
#include <limits.h>

#include "graphs.hpp"

struct hipUserObject {
  void* data;
  hipHostFn_t destroy;
  uint64_t references;
};

namespace hipclaim {
namespace {

using UserObjects = Handles<hipUserObject>;

template <class Body>
hipError_t on_references(hipUserObject_t object, unsigned count, Body body) {
  return api([&] {
    return UserObjects::has(object) && count && count <= INT_MAX ? body() : hipErrorInvalidValue;
  });
}

}  // namespace

void retain_again(const std::vector<hipUserObject_t>& objects) {
  for (const hipUserObject_t object : objects) (void)hipUserObjectRetain(object);
}

void release_each(const std::vector<hipUserObject_t>& objects) {
  for (const hipUserObject_t object : objects) (void)hipUserObjectRelease(object);
}

}  // namespace hipclaim

using namespace hipclaim;

hipError_t hipUserObjectCreate(hipUserObject_t* object, void* data, hipHostFn_t destroy,
                               unsigned count, unsigned flags) {
  return api([&] {
    if (!object || !destroy || !count || count > INT_MAX || flags != hipUserObjectNoDestructorSync)
      return hipErrorInvalidValue;
    return give(object, UserObjects::create({data, destroy, count}));
  });
}

hipError_t hipUserObjectRetain(hipUserObject_t object, unsigned count) {
  return on_references(object, count,
                       [&] { return give(&object->references, object->references + count); });
}

hipError_t hipUserObjectRelease(hipUserObject_t object, unsigned count) {
  return on_references(object, count, [&] {
    if (count > object->references) return hipErrorInvalidValue;
    if (object->references -= count) return hipSuccess;
    object->destroy(object->data);
    return UserObjects::destroy(object);
  });
}

hipError_t hipGraphRetainUserObject(hipGraph_t graph, hipUserObject_t object, unsigned count,
                                    unsigned flags) {
  return on_references(object, count, [&] {
    if (!Graphs::has(graph) || flags > hipGraphUserObjectMove) return hipErrorInvalidValue;
    graph->retained.insert(graph->retained.end(), count, object);
    return flags ? hipSuccess : hipUserObjectRetain(object, count);
  });
}

hipError_t hipGraphReleaseUserObject(hipGraph_t graph, hipUserObject_t object, unsigned count) {
  return on_references(object, count, [&] {
    if (!Graphs::has(graph)) return hipErrorInvalidValue;
    std::vector<hipUserObject_t>& held = graph->retained;
    const auto others =
        std::partition(held.begin(), held.end(), [&](auto each) { return each == object; });
    if (count > others - held.begin()) return hipErrorInvalidValue;
    held.erase(held.begin(), held.begin() + count);
    return hipUserObjectRelease(object, count);
  });
}
