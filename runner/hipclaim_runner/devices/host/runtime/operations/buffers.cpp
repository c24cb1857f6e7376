// Loads and stores through a buffer resource. Past its range, a load gives zero and a store is
// dropped, a dword at a time. Within it, they are checked like any other access.
#include "operation.hpp"

namespace hipclaim {
namespace {

struct BufferResource {
  uint64_t base : 48, stride : 14, swizzle : 2;
  uint32_t records, flags;
};

// The resource is followed by the lane's offset, and a scalar one that the range check leaves out.
void transfer(Call& call, Value data, int resource, Access access) {
  const BufferResource buffer = call[resource].as<BufferResource>();
  if (buffer.stride || buffer.swizzle) call.refuse("a buffer resource with a stride");
  const uint64_t offset = call[resource + 1].as(), start = buffer.base + call[resource + 2].as();
  const size_t piece = data.type().bytes < 4 ? data.type().bytes : 4;
  for (size_t at = 0; at < data.type().bytes && offset + at + piece <= buffer.records;
       at += piece) {
    void* memory = call.memory(start + offset + at, piece, access);
    access& access::writes ? memcpy(memory, data.bytes() + at, piece)
                           : memcpy(data.bytes() + at, memory, piece);
  }
}

}  // namespace

LANE_OPERATION(make_buffer_rsrc) {
  const uint64_t stride = call[1].as<uint16_t>();
  call.result().as<BufferResource>() = {call[0].as<uint64_t>(), stride, stride >> 14, call[2].as(),
                                        call[3].as()};
}

LOAD_OPERATION(raw_buffer_load) { transfer(call, call.result(), 0, access::reads); }
LOAD_OPERATION(raw_ptr_buffer_load) { transfer(call, call.result(), 0, access::reads); }
STORE_OPERATION(raw_buffer_store) { transfer(call, call[0], 1, access::writes); }
STORE_OPERATION(raw_ptr_buffer_store) { transfer(call, call[0], 1, access::writes); }

}  // namespace hipclaim
