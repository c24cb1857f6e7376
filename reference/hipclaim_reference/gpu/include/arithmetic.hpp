// Arithmetic that carries a bound on a correct kernel's error: the twin of arithmetic.py.
#pragma once

#include "result.hpp"

constexpr double kFlushes = 16;

struct Precision {
  double operation;
  double function;
  double function_floor;
  double tiny;
};

// No error stays none, even beside an infinity.
__device__ inline double error_times(double error, double size) {
  return error == 0 ? 0 : error * fabs(size);
}

// Unlike fmax, keeps a NaN.
__device__ inline double larger(double a, double b) { return is_nan(a) || a > b ? a : b; }

struct Number {
  double value;
  double error;
  const Precision* precision;

  __device__ Number(const Precision& of, Estimate known)
      : value(known.value), error(known.error), precision(&of) {
    if (!is_finite(error)) error = settled(known).error;
  }
  __device__ Number(const Precision& of, double exact) : value(exact), error(0), precision(&of) {}

  __device__ operator Estimate() const { return {value, error}; }
  __device__ Number widened(double more) const { return {*precision, {value, error + more}}; }
  __device__ Number operator-() const { return {*precision, {-value, error}}; }

  __device__ Number operator+(Number other) const {
    return rounded(value + other.value, error + other.error);
  }

  __device__ Number operator-(Number other) const { return *this + -other; }

  __device__ Number operator*(Number other) const {
    const double carried = error_times(error, fabs(other.value) + other.error);
    const Number product = rounded(value * other.value, carried + error_times(other.error, value));
    if (is_finite(product.value)) return product;
    const bool in_doubt =
        (is_infinite() && other.may_be_zero()) || (other.is_infinite() && may_be_zero());
    return {*precision, undefined_if(in_doubt, product)};
  }

  __device__ Number operator/(Number other) const {
    const double quotient = value / other.value;
    const double nearest_zero = larger(fabs(other.value) - other.error, 0);
    const double spread = error + error_times(other.error, quotient);
    return function_result(quotient, error_times(spread, 1 / nearest_zero))
        .unless_strayed(is_finite(value) && is_finite(other.value));
  }

  __device__ Number sqrt() const {
    return monotonic([](double x) { return ::sqrt(x); }, larger(value - error, 0));
  }

  __device__ Number rsqrt() const {
    return monotonic([](double x) { return 1 / ::sqrt(x); }, larger(value - error, 0));
  }

  __device__ Number log() const {
    return monotonic([](double x) { return ::log(x); }, larger(value - error, 0))
        .widened(precision->function_floor);
  }

  __device__ Number exp() const {
    const Number scaled = rounded(value, error);
    return scaled.monotonic([](double x) { return ::exp(x); }, scaled.value - scaled.error);
  }

  // A library function's result, given how far its argument's error can move it.
  __device__ Number function_result(double exact, double carried) const {
    return result(exact, carried, precision->function);
  }

 private:
  template <typename Function>
  __device__ Number monotonic(Function function, double lowest) const {
    const double exact = function(value);
    if (error == 0) return function_result(exact, 0);
    const double down = fabs(function(lowest) - exact), up = fabs(function(value + error) - exact);
    return function_result(exact, larger(down, up)).unless_strayed(is_finite(value));
  }

  __device__ bool is_infinite() const { return fabs(value) == infinity(); }
  __device__ bool may_be_zero() const {
    return error > kFlushes * precision->tiny && fabs(value) <= error;
  }

  __device__ Number unless_strayed(bool had_finite_operands) const {
    if (is_finite(value)) return *this;
    return {*precision, undefined_if(had_finite_operands && error > 0, *this)};
  }

  __device__ Number rounded(double exact, double carried) const {
    return result(exact, carried, precision->operation);
  }

  __device__ Number result(double exact, double carried, double relative) const {
    if (!is_finite(exact)) return {*precision, {exact, carried <= precision->tiny ? 0.0 : 1.0}};
    return {*precision, {exact, carried + relative * (fabs(exact) + carried) + precision->tiny}};
  }
};
