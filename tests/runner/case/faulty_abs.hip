// `abs` over rows of a matrix, with the fault that FAULT names.
#include <hip/hip_runtime.h>

enum Fault {
  none,
  last_row_unwritten,
  scaled,
  accumulates,
  reads_workspace,
  uses_workspace,
  writes_past_end,
  adds_past_end,
  writes_before_start,
  overruns_workspace,
  writes_holes,
  overwrites_input,
  reads_past_end,
  narrow_offset,
  wrong_for_large_values,
};

extern "C" __global__ void faulty_abs(float* x, float* y, float* workspace, long long rows,
                                      long long columns, long long pitch) {
  const long long index = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= rows * columns) return;
  const long long row = index / columns, column = index % columns;
  const long long at = FAULT == narrow_offset ? int(row * pitch + column) : row * pitch + column;
  const bool is_last = index == rows * columns - 1;

  float value = fabsf(x[at]);
  if (FAULT == last_row_unwritten && row == rows - 1) return;
  if (FAULT == scaled) value *= 1.03f;
  if (FAULT == accumulates) value += y[at];
  if (FAULT == reads_workspace) value = fmaxf(value, workspace[0]);
  if (FAULT == wrong_for_large_values) value = sqrtf(value * value) > 1e30f ? 0 : value;
  y[at] = value;

  if (FAULT == uses_workspace && index == 0) workspace[0] = value;
  if (FAULT == writes_past_end && is_last) y[at + 1] = value;
  if (FAULT == adds_past_end && is_last) y[at + 1] += value;
  if (FAULT == writes_before_start && index == 0) y[-1] = value;
  if (FAULT == overruns_workspace && index == 0) workspace[5] = value;
  if (FAULT == writes_holes && index == columns - 1) y[at + 1] = 0;
  if (FAULT == overwrites_input && is_last) x[at] = 7;
  if (FAULT == reads_past_end && is_last) workspace[0] = x[at + 1];
}
