// One pass of a reduction: each row of `in` is folded into `parts` values, a thread for each.
#include "matrix.hpp"

// What the first pass does to each term, how every pass combines two, and what the last does to
// each result.
enum Prepare : int { kAsItIs, kMagnitude, kSquare, kOneIfZero };
enum Combine : int { kAdd, kMultiply, kLeast, kGreatest };
enum Finish : int { kKeep, kDivide, kRoot };

struct Pass {
  Index rows, columns, parts;
  Prepare prepare;
  Combine combine;
  Finish finish;
  float terms;
};

// Each `Value` is float, or Index for integers and booleans.
template <typename Value>
__device__ __forceinline__ Value prepared(Prepare how, Value term) {
  if (how == kMagnitude) return term <= 0 ? 0 - term : term;
  if (how == kSquare) return term * term;
  return how == kOneIfZero && term == 0 ? 1 : term;
}

// A NaN always wins.
template <typename Value>
__device__ __forceinline__ Value combined(Combine how, Value a, Value b) {
  if (how == kAdd) return a + b;
  if (how == kMultiply) return a * b;
  return a != a || (how == kLeast ? a < b : a > b) ? a : b;
}

__device__ __forceinline__ void read(const Matrix& in, Index offset, float& term) {
  term = load(in.data, in.type, offset);
}

__device__ __forceinline__ void read(const Matrix& in, Index offset, Index& term) {
  term = in.type == kInt64   ? static_cast<const Index*>(in.data)[offset]
         : in.type == kInt32 ? static_cast<const int*>(in.data)[offset]
                             : static_cast<const signed char*>(in.data)[offset];
}

__device__ inline void write(const Matrix& out, Index row, Index part, Pass pass, float result) {
  if (pass.finish == kDivide) result /= pass.terms;
  out.set(row, part, pass.finish == kRoot ? sqrtf(result) : result);
}

__device__ inline void write(const Matrix& out, Index row, Index part, Pass pass, Index result) {
  if (out.type == kInt32 || out.type == kInt64) return out.set_index(row, part, result);
  write(out, row, part, pass, static_cast<float>(result));
}

template <typename Value>
__device__ inline void fold_in(const Matrix& in, const Matrix& out, Pass pass) {
  // Neighbouring threads read neighbouring elements.
  const bool along_rows = in.columns.stride[0] < in.rows.stride[0];
  for (Index item = first_item(); item < pass.rows * pass.parts; item += item_step()) {
    const Index row = along_rows ? item / pass.parts : item % pass.rows;
    const Index part = along_rows ? item % pass.parts : item / pass.rows;
    const Index start = in.rows.offset(row);
    Value result = 0, term;
    for (Index column = part; column < pass.columns; column += pass.parts) {
      read(in, start + in.columns.offset(column), term);
      term = prepared(pass.prepare, term);
      result = column == part ? term : combined(pass.combine, result, term);
    }
    write(out, row, part, pass, result);
  }
}

extern "C" __global__ void fold(Matrix in, Matrix out, Pass pass) { fold_in<float>(in, out, pass); }

extern "C" __global__ void fold_integers(Matrix in, Matrix out, Pass pass) {
  fold_in<Index>(in, out, pass);
}
