// A copy of the running block. Put back, it goes on from there, at the same addresses.
#pragma once

#include "list.hpp"

namespace hipclaim {

class Snapshot {
 public:
  // Only between two calls of `continue_block`.
  void save();
  void restore() const;
  void release() { bytes_.release(); }

 private:
  List<char> bytes_;
  size_t shared_count_ = 0;
};

}  // namespace hipclaim
