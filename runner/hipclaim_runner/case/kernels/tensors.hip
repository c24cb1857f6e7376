// Filling, inspecting and comparing tensors where they are, so that only a tally comes back.
// For any type and layout. See also large_tensors.hip.
#include "comparison.hpp"

extern "C" __global__ void fill(View tensor, Generator generator) {
  FOR_EACH_ITEM(index, tensor.size) {
    const Index offset = tensor.offset(index);
    const Bits bits = encode(tensor.format, draw(generator, index, offset));
    write_bits(tensor.data, tensor.format, offset, bits);
  }
}

extern "C" __global__ void find_changed(View tensor, Generator generator, Tally* tally) {
  ThreadTally changed;
  FOR_EACH_ITEM(index, tensor.size) {
    const Index offset = tensor.offset(index);
    const Bits filled = encode(tensor.format, draw(generator, index, offset));
    if (read_bits(tensor.data, tensor.format, offset) != filled) changed.add(index);
  }
  changed.report(tally);
}

// The elements at these logical indices; if there are none, `count` of them from `first` on.
extern "C" __global__ void gather(View tensor, const Index* indices, Index first, Index count,
                                  double* values) {
  FOR_EACH_ITEM(item, count) {
    values[item] = tensor.value(tensor.offset(indices ? indices[item] : first + item));
  }
}

// With no `wanted.data`, gives the checksum alone.
extern "C" __global__ void compare(View output, View wanted, Tally* tally) {
  Comparison comparison;
  FOR_EACH_ITEM(index, output.size) {
    const Bits bits = read_bits(output.data, output.format, output.offset(index));
    const double got = decode(output.format, bits);
    comparison.add_to_checksum(index, bits, got);
    if (!wanted.data) continue;
    const Estimate want = {static_cast<const double*>(wanted.data)[index], wanted.error[index]};
    comparison.judge(index, got, want, output.format);
  }
  comparison.report(tally);
}
