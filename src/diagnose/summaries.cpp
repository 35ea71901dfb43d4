#include "diagnose/summaries.h"

#include <algorithm>
#include <cmath>

namespace thetahat {
namespace {

double weight_of(const double* weights, Index row) { return weights != nullptr ? weights[row] : 1; }

int cell_of(double value, const CellAxis& axis) {
  const double share = (value - axis.lower) / (axis.upper - axis.lower);
  if (!(share >= 0 && share <= 1)) return -1;
  return std::min(static_cast<int>(share * axis.cells), axis.cells - 1);
}

}  // namespace

std::array<double, 4> moments(const double* values, const double* weights, Index rows) {
  double total = 0;
  double sum = 0;
  for (Index i = 0; i < rows; ++i) {
    total += weight_of(weights, i);
    sum += weight_of(weights, i) * values[i];
  }
  const double mean = sum / total;
  double second = 0;
  double third = 0;
  double fourth = 0;
  for (Index i = 0; i < rows; ++i) {
    const double deviation = values[i] - mean;
    const double square = weight_of(weights, i) * deviation * deviation;
    second += square;
    third += square * deviation;
    fourth += square * deviation * deviation;
  }
  const double variance = second / total;
  const double sd = std::sqrt(variance);
  return {mean, sd, third / (second * sd), fourth / (second * variance) - 3};
}

Matrix group_moments(const double* values, const double* weights, const int* codes, Index rows,
                     int groups) {
  Matrix result(groups, 3);
  for (Index i = 0; i < rows; ++i) {
    if (!std::isfinite(values[i]) || codes[i] < 1 || codes[i] > groups) continue;
    const int group = codes[i] - 1;
    const double weight = weight_of(weights, i);
    const double step = values[i] - result(group, 1);
    result(group, 0) += weight;
    result(group, 1) += step * (weight / result(group, 0));
    result(group, 2) += weight * step * (values[i] - result(group, 1));
  }
  return result;
}

void find_cells(const double* x, const double* y, Index rows, const CellAxis& across,
                const CellAxis& up, int* out) {
  for (Index i = 0; i < rows; ++i) {
    const int column = cell_of(x[i], across);
    const int row = cell_of(y[i], up);
    out[i] = column < 0 || row < 0 ? 0 : 1 + column + across.cells * row;
  }
}

}  // namespace thetahat
