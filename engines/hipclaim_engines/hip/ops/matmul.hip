// Batched products of matrices: a thread for each part of each output's sum.
// Defines: SUM_TYPE.
#include "encoding.hpp"
#include "stretched.hpp"

#ifndef SUM_TYPE
#define SUM_TYPE float
#endif

using Sum = SUM_TYPE;

// Stretched over c, it gives each sum's first term. `step` leads to the next.
struct Factor {
  Stretched first;
  Index step;
  Encoding encoding;
};

struct Product {
  Factor a, b;
  Stretched c;
  Index outputs, terms, parts;
  Encoding c_encoding;
};

__device__ inline void put(void* c, const Encoding& encoding, Index offset, Sum sum) {
  if (encoding.exponent_bits) return encode(c, encoding, offset, sum);
  store(c, encoding.type, offset, sum);  // An int32 sum does not pass through a float.
}

// Several parts go to `partials`, for `add_parts`.
extern "C" __global__ void multiply(Product p, const void* a, const void* b, Sum* partials,
                                    void* c) {
  const Index share = (p.terms + p.parts - 1) / p.parts;
  for (Index item = first_item(); item < p.outputs * p.parts; item += item_step()) {
    const Index output = item % p.outputs, start = item / p.outputs * share;
    const Index in_a = p.a.first.offset(output), in_b = p.b.first.offset(output);
    Sum sum = 0;
    for (Index k = start, end = lesser(start + share, p.terms); k < end; ++k) {
      sum += static_cast<Sum>(decoded(a, p.a.encoding, in_a + k * p.a.step)) *
             static_cast<Sum>(decoded(b, p.b.encoding, in_b + k * p.b.step));
    }
    if (p.parts > 1) {
      partials[item] = sum;
    } else {
      put(c, p.c_encoding, p.c.offset(output), sum);
    }
  }
}

extern "C" __global__ void add_parts(Product p, const Sum* partials, void* c) {
  for (Index output = first_item(); output < p.outputs; output += item_step()) {
    Sum sum = 0;
    for (Index part = 0; part < p.parts; ++part) sum += partials[part * p.outputs + output];
    put(c, p.c_encoding, p.c.offset(output), sum);
  }
}
