// What rewrite/assembly needs beyond the GPU's own intrinsics.
#include "operation.hpp"

namespace hipclaim::assembly {
namespace {

// The one register that blocks of assembly may leave for one another. Each lane has a copy.
uint32_t m0[max_block_threads];

}  // namespace

LANE_OPERATION(assembly_read_m0) { call.result().as() = m0[block.thread]; }
LANE_OPERATION(assembly_write_m0) { m0[block.thread] = call[0].as(); }

// A condition, and the name of what is unsupported if it is false.
LANE_OPERATION(assembly_require) {
  if (!call[0].is_true()) call.refuse(call[1].as<const char*>());
}

LANE_OPERATION(assembly_early_use) {
  fail(Status::race, {call.site()},
       "race: the result of a load in assembly is used before any wait for it (is an s_waitcnt "
       "missing?)");
}

}  // namespace hipclaim::assembly
