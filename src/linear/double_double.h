// Double-double arithmetic: a number is the unevaluated sum of two doubles, and has about 32 digits
// (Dekker 1971; Hida, Li and Bailey 2001).
#ifndef THETAHAT_LINEAR_DOUBLE_DOUBLE_H_
#define THETAHAT_LINEAR_DOUBLE_DOUBLE_H_

#include <cmath>

#include "base/types.h"

namespace thetahat {

struct DoubleDouble {
  double high = 0;
  double low = 0;
};

inline DoubleDouble exact_sum(double a, double b) {
  const double sum = a + b;
  const double part = sum - a;
  return {sum, (a - (sum - part)) + (b - part)};
}

inline DoubleDouble operator-(DoubleDouble a) { return {-a.high, -a.low}; }

// The error is relative to the operands, not to their sum, which suffices for sums of products.
inline DoubleDouble operator+(DoubleDouble a, DoubleDouble b) {
  const DoubleDouble sum = exact_sum(a.high, b.high);
  return exact_sum(sum.high, sum.low + (a.low + b.low));
}

inline DoubleDouble operator-(DoubleDouble a, DoubleDouble b) { return a + -b; }

inline DoubleDouble operator*(DoubleDouble a, DoubleDouble b) {
  const double product = a.high * b.high;
  return exact_sum(product, std::fma(a.high, b.high, -product) + (a.high * b.low + a.low * b.high));
}

inline DoubleDouble operator/(DoubleDouble a, DoubleDouble b) {
  const double first = a.high / b.high;
  return exact_sum(first, (a - b * DoubleDouble{first}).high / b.high);
}

inline DoubleDouble square_root(DoubleDouble a) {
  const DoubleDouble first{std::sqrt(a.high)};
  return exact_sum(first.high, (a - first * first).high / (2 * first.high));
}

// Arrays of such numbers keep their two halves apart, for the vector kernels.
struct DoubleDoubleInput {
  const double* high;
  const double* low;

  DoubleDouble operator[](Index i) const { return {high[i], low[i]}; }
  DoubleDoubleInput operator+(Index i) const { return {high + i, low + i}; }
};

struct DoubleDoubleOutput {
  double* high;
  double* low;

  operator DoubleDoubleInput() const { return {high, low}; }
  DoubleDouble operator[](Index i) const { return {high[i], low[i]}; }
  void set(Index i, DoubleDouble value) const {
    high[i] = value.high;
    low[i] = value.low;
  }
};

struct DoubleDoubleMatrix {
  Matrix high;
  Matrix low;

  DoubleDoubleMatrix() = default;
  DoubleDoubleMatrix(Index rows, Index columns) : high(rows, columns), low(rows, columns) {}

  DoubleDouble operator()(Index i, Index j) const { return {high(i, j), low(i, j)}; }
  DoubleDoubleInput column(Index j) const { return {high.column(j), low.column(j)}; }
  DoubleDoubleOutput column(Index j) { return {high.column(j), low.column(j)}; }
  void set(Index i, Index j, DoubleDouble value) { column(j).set(i, value); }
  void add(Index i, Index j, DoubleDouble value) { set(i, j, (*this)(i, j) + value); }
};

// Each touches exactly `count` values of an array. An output may be the same array as an input.
struct DoubleDoubleKernels {
  DoubleDouble (*dot)(DoubleDoubleInput x, DoubleDoubleInput z, int count);
  void (*product)(DoubleDoubleInput x, DoubleDoubleInput z, int count, DoubleDoubleOutput out);

  // out = x - shift
  void (*subtract)(DoubleDoubleInput x, double shift, int count, DoubleDoubleOutput out);

  // out += factor * x
  void (*add_multiple)(DoubleDoubleInput x, DoubleDouble factor, int count, DoubleDoubleOutput out);
};

const DoubleDoubleKernels& precise_kernels();

}  // namespace thetahat

#endif  // THETAHAT_LINEAR_DOUBLE_DOUBLE_H_
