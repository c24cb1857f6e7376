// The norms. x is a matrix with a statistic for each row; statistics and parameters are flat lists.
#include "block.hpp"
#include "matrix.hpp"

constexpr float kDefaultEpsilon = 1e-5f;

struct Shape {
  Index rows, columns;
  bool is_centred, has_row_parameters, has_given_statistics, has_short_rows;
};

// The statistics are inputs if they are given, and otherwise outputs.
struct Source {
  Matrix x, mean, variance, inverse, epsilon;
};

struct Running {
  Matrix momentum, previous_mean, previous_variance, next_mean, next_variance;
};

struct Statistics {
  float mean, inverse;
};

struct Gradients {
  float scale, bias;
};

// The threads that share a row: a block, or one alone.
struct Team {
  bool is_alone;

  __device__ Index first_row() const { return is_alone ? first_item() : blockIdx.x; }
  __device__ Index row_step() const { return is_alone ? item_step() : gridDim.x; }
  __device__ Index member() const { return is_alone ? 0 : threadIdx.x; }
  __device__ Index size() const { return is_alone ? 1 : blockDim.x; }
  __device__ float sum(float own) const { return is_alone ? own : block_sum(own); }
};

__device__ inline float entry(const Matrix& list, Index index, float unused = 0) {
  return list.data ? list.get(0, index) : unused;
}

__device__ inline void set_entry(const Matrix& list, Index index, float value) {
  if (list.data) list.set(0, index, value);
}

// Two passes, since E[x^2] - mean^2 cancels where the mean is far from zero.
__device__ inline Statistics statistics_of(const Shape& shape, const Source& source, Index row,
                                           float& variance) {
  const Team team{shape.has_short_rows};
  float mean = 0;
  if (shape.has_given_statistics) {
    mean = entry(source.mean, row);
    if (source.inverse.data) return {mean, entry(source.inverse, row)};
    variance = entry(source.variance, row);
  } else {
    if (shape.is_centred) {
      for (Index column = team.member(); column < shape.columns; column += team.size()) {
        mean += source.x.get(row, column);
      }
      mean = team.sum(mean) / shape.columns;
    }
    float squares = 0;
    for (Index column = team.member(); column < shape.columns; column += team.size()) {
      const float deviation = source.x.get(row, column) - mean;
      squares += deviation * deviation;
    }
    variance = team.sum(squares) / shape.columns;
  }
  return {mean, rsqrtf(variance + entry(source.epsilon, 0, kDefaultEpsilon))};
}

extern "C" __global__ void norm_forward(Shape shape, Source source, Matrix scale, Matrix bias,
                                        Matrix y, Running running) {
  const Team team{shape.has_short_rows};
  for (Index row = team.first_row(); row < shape.rows; row += team.row_step()) {
    float variance = 0;
    const Statistics of_row = statistics_of(shape, source, row, variance);
    for (Index column = team.member(); column < shape.columns; column += team.size()) {
      const Index parameter = shape.has_row_parameters ? row : column;
      const float normal = (source.x.get(row, column) - of_row.mean) * of_row.inverse;
      y.set(row, column, normal * entry(scale, parameter) + entry(bias, parameter));
    }
    if (shape.has_given_statistics || team.member() != 0) continue;
    set_entry(source.mean, row, of_row.mean);
    set_entry(source.inverse, row, of_row.inverse);
    if (!running.next_mean.data) continue;
    const float momentum = entry(running.momentum, 0), kept = 1 - momentum;
    if (shape.columns > 1) variance *= static_cast<float>(shape.columns) / (shape.columns - 1);
    set_entry(running.next_mean, row,
              kept * entry(running.previous_mean, row) + momentum * of_row.mean);
    set_entry(running.next_variance, row,
              kept * entry(running.previous_variance, row) + momentum * variance);
  }
}

// Writes the gradients of a row's own parameters; or else `kept`, for the sums over columns.
extern "C" __global__ void norm_backward(Shape shape, Source source, Matrix dy, Matrix scale,
                                         Matrix dx, Matrix dscale, Matrix dbias, Statistics* kept) {
  const Team team{shape.has_short_rows};
  for (Index row = team.first_row(); row < shape.rows; row += team.row_step()) {
    float variance = 0;
    const Statistics of_row = statistics_of(shape, source, row, variance);
    const auto normal = [&](Index column) {
      return (source.x.get(row, column) - of_row.mean) * of_row.inverse;
    };
    const auto gradient = [&](Index column) {
      return dy.get(row, column) * (shape.has_row_parameters ? 1 : entry(scale, column));
    };
    float total = 0, moment = 0;
    for (Index column = team.member(); column < shape.columns; column += team.size()) {
      const float g = gradient(column);
      total += g;
      moment += g * normal(column);
    }
    total = shape.is_centred ? team.sum(total) : 0;
    moment = team.sum(moment);
    const float level = total / shape.columns, slope = moment / shape.columns;
    const float factor = of_row.inverse * (shape.has_row_parameters ? entry(scale, row) : 1);
    for (Index column = team.member(); column < shape.columns; column += team.size()) {
      dx.set(row, column, factor * (gradient(column) - level - normal(column) * slope));
    }
    if (team.member() != 0) continue;
    if (shape.has_row_parameters) {
      set_entry(dscale, row, moment);
      set_entry(dbias, row, total);
    } else {
      kept[row] = of_row;
    }
  }
}

extern "C" __global__ void sum_column_parts(Shape shape, Matrix x, Matrix dy,
                                            const Statistics* kept, Index parts, Gradients* sums) {
  for (Index item = first_item(); item < shape.columns * parts; item += item_step()) {
    const Index column = item % shape.columns;
    Gradients sum{0, 0};
    for (Index row = item / shape.columns; row < shape.rows; row += parts) {
      const float gradient = dy.get(row, column);
      sum.scale += gradient * ((x.get(row, column) - kept[row].mean) * kept[row].inverse);
      sum.bias += gradient;
    }
    sums[item] = sum;
  }
}

extern "C" __global__ void join_column_parts(Shape shape, Index parts, const Gradients* sums,
                                             Matrix dscale, Matrix dbias) {
  for (Index column = first_item(); column < shape.columns; column += item_step()) {
    Gradients sum{0, 0};
    for (Index part = 0; part < parts; ++part) {
      sum.scale += sums[part * shape.columns + column].scale;
      sum.bias += sums[part * shape.columns + column].bias;
    }
    set_entry(dscale, column, sum.scale);
    set_entry(dbias, column, sum.bias);
  }
}
