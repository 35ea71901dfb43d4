// Summaries of a column of residuals, for tests and pictures. Weights and counts may be null.
#ifndef THETAHAT_DIAGNOSE_SUMMARIES_H_
#define THETAHAT_DIAGNOSE_SUMMARIES_H_

#include <array>

#include "base/types.h"

namespace thetahat {

// The mean, standard deviation (over n), skewness and excess kurtosis.
std::array<double, 4> moments(const double* values, const double* weights, Index rows);

// For each of `groups` codes, from 1, a row: the total weight, the mean, and the sum of squares
// about it. Values that are not finite are left out.
Matrix group_moments(const double* values, const double* weights, const int* codes, Index rows,
                     int groups);

// Equal cells from `lower` to `upper`.
struct CellAxis {
  double lower;
  double upper;
  int cells;
};

// Each point's cell, from 1 with x varying fastest, or 0 if it lies outside the grid.
void find_cells(const double* x, const double* y, Index rows, const CellAxis& across,
                const CellAxis& up, int* out);

}  // namespace thetahat

#endif  // THETAHAT_DIAGNOSE_SUMMARIES_H_
