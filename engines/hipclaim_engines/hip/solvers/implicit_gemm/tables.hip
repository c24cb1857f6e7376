// What comes before and after the product.
#include "spaces.hpp"
#include "work.hpp"

struct Space {
  unsigned size[3];
  Step step[3];

  __device__ __forceinline__ Step at(unsigned number, Step sum) const {
#pragma unroll
    for (int digit = 2; digit >= 0; --digit) {
      const unsigned count = number % size[digit];
      number /= size[digit];
      sum.plain += count * step[digit].plain;
      sum.gathered += count * step[digit].gathered;
      sum.result += count * step[digit].result;
      sum.down += count * step[digit].down;
      sum.across += count * step[digit].across;
    }
    return sum;
  }
};

// Terms that only fill the last tile get a place that is safe to read, and are not used.
extern "C" __global__ void tabulate(Product p, Place* tables, Space rows, Space columns,
                                    Space terms, Step origin) {
  const Index count = Index(p.rows) + p.columns + p.term_tiles() * kTileTerms;
  for (Index item = first_item(); item < count; item += item_step()) {
    const Index column = item - p.rows, term = column - p.columns;
    if (column < 0) {
      const Step row = rows.at(item, {});
      tables[item] = {row.plain, row.result, 0, 0};
    } else if (term < 0) {
      const Step at = columns.at(column, origin);
      tables[item] = {at.gathered, at.result, at.down, at.across};
    } else {
      const Step at = terms.at(term < p.terms ? term : 0, {origin.plain, 0, 0, 0, 0});
      tables[item] = {at.plain, at.gathered, at.down, at.across};
    }
  }
}

// Of the element whose split sums are at this offset.
__device__ __forceinline__ unsigned result_offset(const Product& p, Place* tables, int element) {
  const int group = element / (p.rows * p.columns), within = element % (p.rows * p.columns);
  const int row = p.result_along_rows ? within % p.rows : within / p.columns;
  const int column = p.result_along_rows ? within / p.rows : within % p.columns;
  return group * p.group.result + tables[row].second + p.column_table(tables)[column].second;
}

extern "C" __global__ void clear_result(Product p, Place* tables, float* result) {
  const int elements = p.groups * p.rows * p.columns;
  for (Index element = first_item(); element < elements; element += item_step()) {
    result[result_offset(p, tables, element)] = 0;
  }
}

extern "C" __global__ void add_splits(Product p, Place* tables, void* result) {
  const int elements = p.groups * p.rows * p.columns;
  for (Index element = first_item(); element < elements; element += item_step()) {
    const float* parts = p.split_sums(tables) + element;
    float sum = 0;
#pragma unroll 8
    for (int split = 0; split < p.splits; ++split) sum += parts[Index(split) * elements];
    store(result, p.result_type, result_offset(p, tables, element), sum);
  }
}
