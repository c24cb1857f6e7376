// A growing array of plain values. The scheduler and the checks link against no C++ library, since
// the smallest compiler that builds them has none.
#pragma once

#include <stdlib.h>
#include <string.h>

#include "launch.hpp"

namespace hipclaim {

template <class T>
T* or_fail(T* memory) {
  if (!memory) fail(Status::out_of_memory, {}, "there is no memory left to run the kernel");
  return memory;
}

// It has no destructor: one that is not static must be released.
template <class T>
class List {
 public:
  T* begin() const { return items_; }
  T* end() const { return items_ + size_; }
  size_t size() const { return size_; }
  T& operator[](size_t at) const { return items_[at]; }

  // Makes room for more items at the end, and returns the first.
  T* extend(size_t count) {
    if (size_ + count > capacity_) {
      items_ = static_cast<T*>(or_fail(realloc(items_, 2 * (size_ + count) * sizeof(T))));
      capacity_ = 2 * (size_ + count);
    }
    size_ += count;
    return end() - count;
  }

  void push(const T& item) { *extend(1) = item; }
  void clear() { size_ = 0; }

  void release() {
    free(items_);
    *this = {};
  }

 private:
  T* items_ = nullptr;
  size_t size_ = 0, capacity_ = 0;
};

}  // namespace hipclaim
