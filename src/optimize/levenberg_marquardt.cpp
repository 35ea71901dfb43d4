#include "optimize/levenberg_marquardt.h"

#include <algorithm>
#include <cmath>

namespace thetahat {

Descent LevenbergMarquardt::minimize(LeastSquares& objective, const ParameterSpace& space,
                                     const DescentOptions& options, Vector& theta) {
  begin(objective, space, options);
  for (int j = 0; j < space.size(); ++j) {
    theta[j] = std::clamp(theta[j], space.lower[j], space.upper[j]);
  }
  here_.theta = theta;
  if (!evaluate(here_, kInfinity, 0)) return {};
  scales_.assign(space.size(), 0.0);
  radius_ = options.first_radius * std::sqrt(here_.local.sum_of_squares);
  stretch_ = 1;

  double forced_gap = 0;
  for (int iteration = 0;; ++iteration) {
    thread_pool_->check();
    measure();
    const double sum = here_.local.sum_of_squares;
    if (options.path != nullptr) options.path->emplace_back(here_.theta).push_back(sum);
    const bool exact = std::sqrt(sum) <= 16 * rounding_;
    const auto done = exact ? DescentStatus::kExact : DescentStatus::kConverged;
    const double floor = exact ? rounding_ : std::min(rounding_, 1e-2 * sigma_);
    if (iteration == 0) forced_gap = options.forcing_term * std::min(gap_, sigma_);
    if (gap_ <= std::max({options.tolerance * sigma_, floor, forced_gap})) {
      return finish(done, iteration, theta);
    }
    const bool is_dominated = iteration > 12 && sum - 20 * gap_ * gap_ > options.alternative;
    if (iteration >= options.iterations || is_dominated) {
      return finish(DescentStatus::kIterations, iteration, theta);
    }

    // Near the minimum the fall in the sum of squares is lost in rounding, but the step is not.
    const bool measurable = gap_ * gap_ > 16 * rounding_ * std::sqrt(sum);
    if (!measurable && take_polishing_step()) continue;
    const bool close = gap_ <= std::max(options.noisy_tolerance * sigma_, 16 * floor);
    if ((measurable || !close) && take_trusted_step()) continue;
    if (close) return finish(done, iteration, theta);
    if (slide_along_kink()) continue;
    const bool balanced = gap_ <= 10 * options.noisy_tolerance * sigma_;
    return finish(balanced ? DescentStatus::kKink : DescentStatus::kStalled, iteration, theta);
  }
}

void LevenbergMarquardt::begin(LeastSquares& objective, const ParameterSpace& space,
                               const DescentOptions& options) {
  objective_ = &objective;
  space_ = &space;
  options_ = options;
  response_ = std::sqrt(objective.response_sum_of_squares());
  linear_.clear();
  for (int j = 0; j < space.size(); ++j) {
    if (space.linear[j] != 0 && !space.is_fixed(j)) linear_.push_back(j);
  }
  order_ = linear_;
  for (int j = 0; j < space.size(); ++j) {
    if (space.linear[j] == 0 && !space.is_fixed(j)) order_.push_back(j);
  }
}

// Leaves out the parameters that the slope presses against a bound.
void LevenbergMarquardt::factor_free(const Point& point, ColumnFactor& out) {
  columns_.clear();
  for (const int j : order_) {
    const bool low = point.theta[j] <= space_->lower[j];
    if (low || point.theta[j] >= space_->upper[j]) {
      const double slope = downhill_slope(point.local, point.local.projection, j);
      if (low ? slope <= 0 : slope >= 0) continue;
    }
    columns_.push_back(j);
  }
  out.compute(point.local, point.local.projection, columns_, options_.rank_tolerance);
}

void LevenbergMarquardt::measure() {
  factor_free(here_, free_);
  dependent_ = count_of(free_.dropped);
  gap_ = std::sqrt(squared_norm(free_.projection));
  const Index degrees = std::max<Index>(1, objective_->observations() - free_.rank());
  sigma_ = std::sqrt((here_.local.rest + free_.rest) / static_cast<double>(degrees));

  // A parameter's scale is the greatest length that its column has had, beyond what the linear
  // parameters can absorb.
  double size = response_;
  for (int k = 0; k < free_.rank(); ++k) {
    const int j = free_.kept[k];
    const double* column = free_.upper.column(k);
    size += std::abs(here_.theta[j]) * std::sqrt(free_.upper.times(k, column));
    if (space_->linear[j] != 0) continue;
    double beyond = 0;
    for (int i = free_.upper.firsts[k]; i <= k; ++i) {
      if (space_->linear[free_.kept[i]] == 0) beyond += column[i] * column[i];
    }
    scales_[j] = std::max(scales_[j], std::sqrt(beyond));
  }
  rounding_ = kEpsilon * (response_ > 0 ? std::min(size, 1e9 * response_) : size);
}

// Drops the parameters that the step would push through the bound on which they lie.
bool LevenbergMarquardt::hold_blocked() {
  columns_.clear();
  for (int k = 0; k < free_.rank(); ++k) {
    const int j = free_.kept[k];
    const double wall = step_[k] < 0 ? space_->lower[j] : space_->upper[j];
    if (here_.theta[j] != wall) columns_.push_back(j);
  }
  if (count_of(columns_) == free_.rank()) return false;
  free_.compute(here_.local, here_.local.projection, columns_, options_.rank_tolerance);
  return true;
}

// Puts the trial point a fraction of the step away, cut to the bounds. Returns the fall in the sum
// of squares that the linearisation promises there.
double LevenbergMarquardt::place_trial(double fraction) {
  trial_.theta = here_.theta;
  residuals_.assign(free_.rank(), 0.0);
  for (int k = 0; k < free_.rank(); ++k) {
    const int j = free_.kept[k];
    trial_.theta[j] =
        std::clamp(here_.theta[j] + fraction * step_[k], space_->lower[j], space_->upper[j]);
    free_.upper.add_column(k, trial_.theta[j] - here_.theta[j], residuals_.data());
  }
  return 2 * dot(residuals_.data(), free_.projection.data(), free_.rank()) -
         squared_norm(residuals_);
}

bool LevenbergMarquardt::take_trusted_step() {
  const double sum = here_.local.sum_of_squares;
  const double least = rounding_ * std::sqrt(sum / static_cast<double>(objective_->observations()));
  for (int attempt = 0; attempt < 60; ++attempt) {
    thread_pool_->check();
    double length = 0;
    do {
      free_scales_.clear();
      for (const int j : free_.kept) free_scales_.push_back(scales_[j]);
      length = damped_.compute(free_, free_scales_, radius_, step_);
    } while (hold_blocked());

    double promised = place_trial(1);
    if (!(promised > 0)) {
      // Cutting the step to the bounds spoilt it, so stop at the first bound instead.
      double fraction = 1;
      for (int k = 0; k < free_.rank(); ++k) {
        const int j = free_.kept[k];
        const double wall = step_[k] < 0 ? space_->lower[j] : space_->upper[j];
        fraction = std::min(fraction, std::abs((wall - here_.theta[j]) / step_[k]));
      }
      promised = place_trial(fraction * (1 + 4 * kEpsilon));
    }
    if (!(promised > least)) {
      // A small region is no proof that a longer step would fail.
      if (attempt > 0 || length < 0.9 * radius_) return false;
      radius_ = 1e3 * std::max(radius_, gap_);
      continue;
    }

    const double needed = sum - 1e-4 * promised;
    const bool better =
        evaluate(trial_, needed, 0.1 * promised) && trial_.local.sum_of_squares < needed;
    const double ratio = better ? (sum - trial_.local.sum_of_squares) / promised : 0;
    if (ratio < 0.25) {
      radius_ = (better ? 0.5 : 0.25) * std::min(radius_, length);
    } else if (ratio > 0.75) {
      radius_ = std::max(radius_, 3 * length);
    }
    if (better) {
      std::swap(here_, trial_);
      return true;
    }
    if (length == 0) return false;
  }
  return false;
}

// A Gauss-Newton step, judged by whether the next one is shorter. Large residuals make these steps
// too long or too short by a steady factor, which the slopes at the two ends reveal.
bool LevenbergMarquardt::take_polishing_step() {
  const double sum = here_.local.sum_of_squares;
  free_.solve(step_);
  for (int attempt = 0; attempt < 3; ++attempt) {
    place_trial(stretch_);
    if (!objective_->linearize(trial_.theta.data(), trial_.local)) return false;
    double slope = 0;
    for (int k = 0; k < free_.rank(); ++k) {
      slope += step_[k] * downhill_slope(trial_.local, trial_.local.projection, free_.kept[k]);
    }
    const double taken = 1 - slope / (gap_ * gap_);
    stretch_ = taken > 0 ? std::clamp(stretch_ / taken, 0.02, 10.0) : 1;
    factor_free(trial_, other_);
    if (squared_norm(other_.projection) < 0.98 * gap_ * gap_ &&
        trial_.local.sum_of_squares <= sum + 16 * rounding_ * (std::sqrt(sum) + rounding_)) {
      std::swap(here_, trial_);
      return true;
    }
    if (attempt == 1) stretch_ *= 0.5;
  }
  return false;
}

Descent LevenbergMarquardt::finish(DescentStatus status, int iterations, Vector& theta) const {
  theta = here_.theta;
  const double distance = status == DescentStatus::kExact || gap_ == 0 ? 0 : gap_ / sigma_;
  return {status, iterations, here_.local.sum_of_squares, distance, dependent_};
}

}  // namespace thetahat
