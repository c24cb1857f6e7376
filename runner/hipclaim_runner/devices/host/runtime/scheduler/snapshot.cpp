#include "snapshot.hpp"

#include "block.hpp"
#include "checks/regions.hpp"

namespace hipclaim {
namespace {

// Each piece tells where the next ones are, so they can be put back in the same order.
template <class Visit>
void for_each_piece(size_t shared_count, Visit visit) {
  visit(&block, sizeof block);
  visit(threads, block.thread_count * sizeof *threads);
  for (Thread* thread = threads; thread < threads + block.thread_count; ++thread)
    if (thread->state != State::fresh && thread->state != State::returned) {
      char* lowest = thread->fiber.lowest();
      visit(lowest, reinterpret_cast<char*>(thread->key.end) - lowest);
    }
  for (size_t at = 0; at < shared_count; ++at) {
    const Region& array = shared_in_use[at];
    visit(reinterpret_cast<void*>(array.begin), array.size);
    if (launch.is_checked) for_each_shadow(array.begin, array.size, visit);
  }
}

}  // namespace

void Snapshot::save() {
  bytes_.clear();
  shared_count_ = shared_in_use.size();
  for_each_piece(shared_count_,
                 [&](void* piece, size_t size) { memcpy(bytes_.extend(size), piece, size); });
}

void Snapshot::restore() const {
  const char* next = bytes_.begin();
  for_each_piece(shared_count_, [&](void* piece, size_t size) {
    memcpy(piece, next, size);
    next += size;
  });
  // The block had not come to these yet.
  for (size_t at = shared_count_; at < shared_in_use.size(); ++at) {
    const Region& array = shared_in_use[at];
    poison(array);
    for_each_shadow(array.begin, array.size,
                    [](void* cells, size_t size) { memset(cells, 0, size); });
  }
}

}  // namespace hipclaim
