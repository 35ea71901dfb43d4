// The part of LevenbergMarquardt that solves for the linear parameters at each trial point.
#include <algorithm>
#include <cmath>

#include "optimize/levenberg_marquardt.h"

namespace thetahat {

double LevenbergMarquardt::project(LeastSquares& objective, const ParameterSpace& space,
                                   Vector& theta) {
  begin(objective, space, {});
  if (linear_.empty()) return objective.sum_of_squares(theta.data());
  zero_linear(theta);
  if (!objective.linearize(theta.data(), trial_.local)) return kInfinity;
  const double sum = solve_linear(trial_.local, theta);
  return std::isnan(sum) ? kInfinity : sum;
}

void LevenbergMarquardt::zero_linear(Vector& theta) const {
  for (const int j : linear_) theta[j] = std::clamp(0.0, space_->lower[j], space_->upper[j]);
}

// Linearises at the point, first solving for the linear parameters unless that would gain only a
// `negligible` amount or would still not reach `to_beat`.
bool LevenbergMarquardt::evaluate(Point& point, double to_beat, double negligible) {
  const auto linearize = [&] {
    return objective_->linearize(point.theta.data(), point.local) &&
           std::isfinite(point.local.sum_of_squares);
  };
  const bool finite = linearize();
  if (linear_.empty()) return finite;
  if (!finite || point.local.sum_of_squares > 1e4 * response_ * response_) {
    // A correction to wild values would be lost in cancellation.
    zero_linear(point.theta);
    if (!linearize()) return false;
  }
  solved_ = point.theta;
  const double sum = solve_linear(point.local, solved_);
  const double present = point.local.sum_of_squares;
  if (!(sum < to_beat)) return true;
  if (present < to_beat && present - sum <= std::max(negligible, 1e-3 * sum)) return true;
  point.theta.swap(solved_);
  return linearize();
}

// Linear least squares within bounds, by active sets (Stark and Parker 1995).
double LevenbergMarquardt::solve_linear(const Linearization& local, Vector& theta) {
  residuals_ = local.projection;
  columns_.clear();
  for (const int j : linear_) {
    if (theta[j] > space_->lower[j] && theta[j] < space_->upper[j]) columns_.push_back(j);
  }
  const auto wall = [&](int j, double direction) {
    return direction < 0 ? space_->lower[j] : space_->upper[j];
  };

  for (int round = 0; round < std::min(3 * count_of(linear_) + 1, 40); ++round) {
    other_.compute(local, residuals_, columns_, options_.rank_tolerance);
    other_.solve(linear_step_);
    double fraction = 1;
    int blocked = -1;
    for (int k = 0; k < other_.rank(); ++k) {
      const int j = other_.kept[k];
      const double room = std::abs((wall(j, linear_step_[k]) - theta[j]) / linear_step_[k]);
      if (room < fraction) {
        fraction = room;
        blocked = k;
      }
    }
    for (int k = 0; k < other_.rank(); ++k) {
      const int j = other_.kept[k];
      const double move = fraction * linear_step_[k];
      theta[j] = k == blocked ? wall(j, linear_step_[k])
                              : std::clamp(theta[j] + move, space_->lower[j], space_->upper[j]);
      const Linearization::Column column = local.column(j);
      add_multiple(column.values, -move, column.count, residuals_.data() + column.first);
    }
    if (blocked >= 0) {
      columns_.erase(std::find(columns_.begin(), columns_.end(), other_.kept[blocked]));
      continue;
    }

    const std::size_t before = columns_.size();
    for (const int j : linear_) {
      if (theta[j] > space_->lower[j] && theta[j] < space_->upper[j]) continue;
      const double slope = downhill_slope(local, residuals_, j);
      if (slope != 0 && theta[j] != wall(j, slope) &&
          std::find(columns_.begin(), columns_.end(), j) == columns_.end()) {
        columns_.push_back(j);
      }
    }
    if (columns_.size() == before) break;
  }
  return local.rest + squared_norm(residuals_);
}

}  // namespace thetahat
