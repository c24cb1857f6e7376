// Pointwise functions. The mode and the types are run-time values, so this is compiled once.
#include "encoding.hpp"
#include "functions.hpp"
#include "work.hpp"

constexpr int kMaxRank = 8;

// Axis 0 is the fastest.
struct Walk {
  Index dims[kMaxRank];
  Index size;
  int rank;
};

struct Operand {
  void* data;  // Null for a scalar, or a port that is not used.
  Index scalar;
  Index strides[kMaxRank];
  Encoding encoding;  // For floats and booleans.
  int integer_bytes;  // 0 for those.
  int is_signed;

  __device__ float real(Index offset) const {
    const bool is_whole = !data || integer_bytes;
    return is_whole ? static_cast<float>(integer(offset)) : decoded(data, encoding, offset);
  }

  __device__ Index integer(Index offset) const {
    if (!data) return scalar;
    if (integer_bytes == 8) return static_cast<const Index*>(data)[offset];
    if (integer_bytes == 4) return extended<int, unsigned>(offset);
    if (integer_bytes == 2) return extended<short, unsigned short>(offset);
    return extended<signed char, unsigned char>(offset);
  }

  template <typename Signed, typename Unsigned>
  __device__ Index extended(Index offset) const {
    const Unsigned bits = static_cast<const Unsigned*>(data)[offset];
    return is_signed ? Index{static_cast<Signed>(bits)} : Index{bits};
  }

  // An integer gets it truncated. Any result is right for one that does not fit.
  __device__ void set(Index offset, float value) const {
    if (!integer_bytes) return encode(data, encoding, offset, value);
    set(offset, fabsf(value) < 0x1p63f ? static_cast<Index>(value) : Index{0});
  }

  __device__ void set(Index offset, Index value) const {
    if (integer_bytes == 0) encode(data, encoding, offset, static_cast<float>(value));
    if (integer_bytes == 1) static_cast<unsigned char*>(data)[offset] = value;
    if (integer_bytes == 2) static_cast<unsigned short*>(data)[offset] = value;
    if (integer_bytes == 4) static_cast<unsigned*>(data)[offset] = value;
    if (integer_bytes == 8) static_cast<Index*>(data)[offset] = value;
  }
};

struct Offsets {
  Index a, b, c, out;
};

__device__ __forceinline__ Offsets offsets_of(Index item, const Walk& walk, const Operand& a,
                                              const Operand& b, const Operand& c,
                                              const Operand& out) {
  Offsets at = {0, 0, 0, 0};
#pragma unroll
  for (int axis = 0; axis < kMaxRank; ++axis) {
    if (axis == walk.rank) break;
    const Index rest = axis + 1 == walk.rank ? 0 : item / walk.dims[axis];
    const Index place = item - rest * walk.dims[axis];
    at.a += place * a.strides[axis];
    at.b += place * b.strides[axis];
    at.c += place * c.strides[axis];
    at.out += place * out.strides[axis];
    item = rest;
  }
  return at;
}

extern "C" __global__ void pointwise_floats(Function f, Walk walk, Operand a, Operand b, Operand c,
                                            Operand out) {
  for (Index item = first_item(); item < walk.size; item += item_step()) {
    const Offsets at = offsets_of(item, walk, a, b, c, out);
    out.set(at.out, of_floats(f, a.real(at.a), b.real(at.b), c.real(at.c)));
  }
}

// For gen_index, a's strides step along the counted axis alone.
extern "C" __global__ void pointwise_integers(Function f, Walk walk, Operand a, Operand b,
                                              Operand c, Operand out) {
  for (Index item = first_item(); item < walk.size; item += item_step()) {
    const Offsets at = offsets_of(item, walk, a, b, c, out);
    const Index first = f.mode == kGenIndex ? at.a : a.integer(at.a);
    out.set(at.out, of_any_numbers(f.mode, first, b.integer(at.b), c.integer(at.c)));
  }
}
