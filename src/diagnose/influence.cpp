#include "diagnose/influence.h"

#include <algorithm>
#include <cmath>

#include "linear/design_pass.h"
#include "linear/kernels.h"

namespace thetahat {

void influence(const Residuals& residuals, Measure measure, double* out) {
  const double variance = residuals.sigma * residuals.sigma;
  const double cook_scale = variance * residuals.rank;
  const double df = residuals.df;
  const bool is_shift = measure == Measure::kShift || measure == Measure::kScaledShift;
  for (Index i = 0; i < residuals.rows; ++i) {
    const double room = 1 - residuals.leverages[i];
    if (room < kMinRoom) {
      out[i] = is_shift ? 0 : kNaN;
      continue;
    }
    const double weight = residuals.weights != nullptr ? residuals.weights[i] : 1;
    const double value = residuals.values[i];
    if (measure == Measure::kCook) {
      out[i] = weight * value * value * residuals.leverages[i] / (room * room * cook_scale);
      continue;
    }
    const double square = weight * value * value / (room * variance);
    // The variance of the other rows, over that of all.
    const auto left = [&] {
      if (std::isinf(df)) return 1.0;
      return df > 1 ? std::max(0.0, df - square) / (df - 1) : kNaN;
    };
    switch (measure) {
      case Measure::kStandardized:
        out[i] = std::copysign(std::sqrt(square), value);
        break;
      case Measure::kStudentized:
        out[i] = std::copysign(std::sqrt(square / left()), value);
        break;
      case Measure::kShift:
        out[i] = weight * value / room;
        break;
      default:
        out[i] = weight * value / (room * std::sqrt(variance * left()));
        break;
    }
  }
}

void linear_measures(const LinearProblem& problem, const RowView& rows,
                     const LinearEstimates& estimates, const Residuals& residuals,
                     const std::vector<MeasureOutput>& outputs, ThreadPool& thread_pool) {
  const LinearKernels& kernels = linear_kernels();
  for_each_block(*problem.design, rows, thread_pool, [&](const DesignBlock& block, Index from) {
    const RowView own = rows.slice(from, kBlockRows);
    double fitted[kBlockRows];
    double values[kBlockRows];
    double leverages[kBlockRows];
    double buffer[kBlockRows];
    multiply(block, estimates.coefficients.data(), fitted);
    kernels.subtract(problem.response.read(own, buffer), estimates.response_shift, block.rows,
                     values);
    const double* offset = nullptr;
    if (problem.offset != nullptr) {
      offset = NumericColumn{problem.offset}.read(own, buffer);
      kernels.difference(values, offset, block.rows, values);
    }
    kernels.difference(values, fitted, block.rows, values);
    kernels.subtract(fitted, -estimates.response_shift, block.rows, fitted);
    for (int i = 0; offset != nullptr && i < block.rows; ++i) fitted[i] += offset[i];
    const double* weights = nullptr;
    if (estimates.inverse.size() == 0) {
      std::fill_n(leverages, block.rows, 0.0);
    } else {
      quadratic_forms(block, estimates.inverse, leverages);
    }
    if (problem.weights != nullptr) {
      weights = NumericColumn{problem.weights}.read(own, buffer);
      kernels.product(leverages, weights, block.rows, leverages);
    }
    for (const auto& [measure, out] : outputs) {
      if (measure == Measure::kFitted || measure == Measure::kResidual) {
        std::copy_n(measure == Measure::kFitted ? fitted : values, block.rows, out + from);
      } else if (measure == Measure::kLeverage) {
        std::transform(leverages, leverages + block.rows, out + from, round_leverage);
      } else {
        influence(
            {block.rows, values, weights, leverages, residuals.sigma, residuals.df, residuals.rank},
            measure, out + from);
      }
    }
  });
}

}  // namespace thetahat
