// Filling, inspecting and comparing tensors where they are, so that only a finding comes back.
#include "finding.hpp"
#include "result.hpp"

// The twin of the one in inputs.py.
struct Generator {
  Bits key;
  double start;
  double width;
  const double* table;  // If not null, the values in logical order, cycled.
  Index table_size;
  unsigned kept_below;
  unsigned nan_below;
  bool whole;
  bool random_sign;
  bool by_offset;
};

__device__ inline Bits mixed(Bits bits) {
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ull;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EBull;
  return bits ^ bits >> 31;
}

__device__ inline Bits hashed(Index index, Bits key) {
  return mixed(Bits(index) * 0x9E3779B97F4A7C15ull + key);
}

__device__ inline double draw(const Generator& generator, Index index, Index offset) {
  if (generator.by_offset) index = offset;
  if (generator.table) return generator.table[take(index, generator.table_size)];
  const Bits bits = hashed(index, generator.key);
  if (unsigned(bits >> 16 & 0xFFFF) < generator.nan_below) return not_a_number();
  if (unsigned(bits & 0xFFFF) >= generator.kept_below) return 0;
  double value =
      generator.start + double(unsigned(bits >> 40)) * (1.0 / (1 << 24)) * generator.width;
  if (generator.whole) value = floor(value);
  return generator.random_sign && (bits >> 32 & 1) ? -value : value;
}

extern "C" __global__ void fill(View tensor, Generator generator) {
  FOR_EACH_ITEM(index, tensor.size) {
    const Index offset = tensor.offset(index);
    const Bits bits = encode(tensor.format, draw(generator, index, offset));
    write_bits(tensor.data, tensor.format, offset, bits);
  }
}

extern "C" __global__ void find_changed(View tensor, Generator generator, Finding* finding) {
  Tally changed;
  FOR_EACH_ITEM(index, tensor.size) {
    const Index offset = tensor.offset(index);
    const Bits filled = encode(tensor.format, draw(generator, index, offset));
    if (read_bits(tensor.data, tensor.format, offset) != filled) changed.add(index);
  }
  changed.report(finding);
}

// The elements at these logical indices; if there are none, `count` of them from `first` on.
extern "C" __global__ void gather(View tensor, const Index* indices, Index first, Index count,
                                  double* values) {
  FOR_EACH_ITEM(item, count) {
    values[item] = tensor.value(tensor.offset(indices ? indices[item] : first + item));
  }
}

// An error as a share of its bound. The twin of `shares_of_bound` in compare.py.
__device__ inline double share_of_bound(double got, Estimate wanted, const Format& format) {
  if (!is_finite(wanted.error) || got == wanted.value) return 0;
  if (is_nan(wanted.value)) return is_nan(got) ? 0 : infinity();
  if (is_nan(got) || !is_finite(wanted.value)) return infinity();
  if (format.precision && fabs(wanted.value) + wanted.error > format.largest) {
    got = clamped(got, format.lowest, format.largest);
    wanted.value = clamped(wanted.value, format.lowest, format.largest);
  }
  return got == wanted.value ? 0 : fabs(got - wanted.value) / wanted.error;
}

// With no `wanted.data`, gives the checksum alone.
extern "C" __global__ void compare(View output, View wanted, Finding* finding) {
  __shared__ Bits block_checksum;
  if (threadIdx.x == 0) block_checksum = 0;
  __syncthreads();

  Tally wrong;
  Bits checksum = 0;
  double worst_share = 0, largest_wanted = 0;
  bool any_judged = false, any_nonzero = false;
  FOR_EACH_ITEM(index, output.size) {
    const Bits bits = read_bits(output.data, output.format, output.offset(index));
    const double got = decode(output.format, bits);
    checksum += hashed(index, is_nan(got) ? ~0ull : bits);
    if (!wanted.data) continue;
    const Estimate want = {static_cast<const double*>(wanted.data)[index], wanted.error[index]};
    const double share = share_of_bound(got, want, output.format);
    if (!(share <= 1)) wrong.add(index);
    worst_share = fmax(worst_share, share);
    if (!is_finite(want.error)) continue;
    if (is_finite(want.value)) largest_wanted = fmax(largest_wanted, fabs(want.value));
    any_judged = true;
    any_nonzero |= !(fabs(want.value) <= want.error);
  }
  wrong.report(finding);
  raise_to(&finding->worst_share, float(worst_share));
  raise_to(&finding->largest_wanted, float(largest_wanted));
  if (any_judged && !finding->any_judged) finding->any_judged = 1;
  if (any_nonzero && !finding->any_nonzero) finding->any_nonzero = 1;

  atomicAdd(&block_checksum, checksum);
  __syncthreads();
  if (threadIdx.x == 0) atomicAdd(&finding->checksum, block_checksum);
}
