// Dequantizing: a thread for each element.
#include "encoding.hpp"
#include "stretched.hpp"

struct Source {
  Stretched places;
  Encoding encoding;
};

extern "C" __global__ void dequantize(Source x_is, const void* x, Source scale_is,
                                      const void* scale, int is_negative, Matrix y, Index count) {
  for (Index item = first_item(); item < count; item += item_step()) {
    const float value = decoded(x, x_is.encoding, x_is.places.offset(item));
    const float factor = decoded(scale, scale_is.encoding, scale_is.places.offset(item));
    y.set(0, item, value * (is_negative ? exp2f(-factor) : factor));
  }
}
