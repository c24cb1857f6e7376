// A lane's place in a buffer, and the range check on it.
#pragma once

#include "operation.hpp"
#include "target.hpp"

namespace hipclaim::buffers {

struct Resource {
  uint64_t base : 48, stride : 14, swizzle : 2;
  uint32_t records, flags;
};

class Place {
 public:
  // `resource` is the operand that holds it. After `skipped` more come the index, if the access is
  // structured, then the lane's offset and the scalar one.
  Place(Call& call, int resource, bool is_structured, int skipped = 0)
      : buffer_(call[resource].as<Resource>()),
        is_structured_(is_structured),
        next_operand_(resource + 1 + skipped) {
    if (!runs_as(cdna | rdna)) call.refuse("buffer resources on this target");
    // On CDNA the lower bit of the swizzle only moves lines about in a cache.
    if (buffer_.swizzle > runs_as(cdna) || buffer_.flags >> 23 & 1)
      call.refuse("a buffer resource that swizzles, or adds the lane's number");
    constexpr uint8_t scales[] = {1, 4, 8, 32};
    stride_ = buffer_.stride * scales[runs_as(rdna4) ? buffer_.flags >> 18 & 3 : 0];
    if (is_structured) index_ = call[next_operand_++].as();
    offset_ = call[next_operand_++].as();
    scalar_offset_ = call[next_operand_++].as();
  }

  int next_operand() const { return next_operand_; }
  void advance(uint32_t bytes) { offset_ += bytes; }

  uintptr_t address(uint32_t at = 0) const {
    return buffer_.base + index_ * stride_ + scalar_offset_ + uint32_t{offset_ + at};
  }

  // Triton gives every resource this range, and masks a lane with the offset 2^31. A small negative
  // offset is then out of range by luck alone: where it points must be the program's own.
  void check_stray(Call& call, size_t size, Access access) const {
    if (buffer_.records == 0x7FFFFFFE && offset_ >= 0xC0000000)
      call.memory(buffer_.base + scalar_offset_ + int32_t(offset_), size, access);
  }

  // CDNA's ISA guides leave the scalar offset out of the check. AMD's simulator, which was
  // corrected against hardware, counts it.
  bool holds(uint32_t at, size_t size) const {
    const uint64_t end = uint64_t{offset_ + at} + size;
    const bool has_bytes = end + scalar_offset_ <= buffer_.records;
    const bool has_record = index_ < buffer_.records;
    // With no data format a resource is unbound, even for accesses that convert nothing.
    if (runs_as(cdna))
      return buffer_.flags >> 15 & 15 && (is_structured_ && stride_ ? has_record : has_bytes);
    if (!(buffer_.flags >> 12 & (runs_as(rdna2) ? 127 : 63))) return false;
    const bool by_selection[] = {has_record && end <= stride_, has_record, buffer_.records > 0,
                                 has_bytes};
    return by_selection[buffer_.flags >> 28 & 3];
  }

 private:
  Resource buffer_;
  bool is_structured_;
  int next_operand_;
  uint64_t stride_;
  uint32_t index_ = 0, offset_, scalar_offset_;
};

}  // namespace hipclaim::buffers

// Each of these has four intrinsics: a resource is a pointer or four words, and an access is raw or
// structured. The body has `is_structured`.
#define BUFFER_OPERATION(DEFINE, name)                             \
  static void on_##name(hipclaim::Call& call, bool is_structured); \
  DEFINE(raw_##name) { on_##name(call, false); }                   \
  DEFINE(raw_ptr_##name) { on_##name(call, false); }               \
  DEFINE(struct_##name) { on_##name(call, true); }                 \
  DEFINE(struct_ptr_##name) { on_##name(call, true); }             \
  static void on_##name(hipclaim::Call& call, bool is_structured)
