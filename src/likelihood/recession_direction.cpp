// The checks of likelihood/local_optimizer.h for a local optimisation that was on its way to a
// limit or to infinity.
#include <algorithm>
#include <cmath>

#include "likelihood/local_optimizer.h"
#include "objective/transformed.h"

namespace thetahat {
namespace {

// Changes in a log likelihood below this are of no consequence.
constexpr double kNegligible = 1e-6;

bool is_mapped(const Range& map) { return map.lower > -kInfinity || map.upper < kInfinity; }

double allowance(double value) { return kNegligible + 1e-13 * std::abs(value); }

}  // namespace

// A spread that has shrunk by many powers of ten while the likelihood still cares is collapsing on
// some of the data, even if rounding error has stopped it. So is a density that is infinite at an
// edge.
bool LocalOptimizer::is_unbounded(const SubproblemResult& subproblem, const Vector& start,
                                  LocalOptimum& optimum) {
  const SolverSummary& ascent = subproblem.ascent;
  const double far = optimum.converged() ? 27 : 12;
  Vector recession_direction(start.size());
  bool found = false;
  for (int i = 0; i < count_of(subproblem.free); ++i) {
    const int j = subproblem.free[i];
    const double moved = ascent.theta[i] - to_coordinate(subproblem.maps[j], start[j]);
    const bool cares = std::abs(ascent.gradient[i]) + std::abs(ascent.hessian(i, i)) > 0.01;
    if (is_mapped(subproblem.maps[j]) && std::abs(moved) > far && cares)
      recession_direction[j] = moved;
    for (const double end : {bounds_[j].lower, bounds_[j].upper}) {
      if (j >= plan_.dimension || !plan_.edges.bounded()[j] || !std::isfinite(end)) continue;
      Vector theta = subproblem.theta;
      theta[j] = end;
      if (!optimum.converged() && value(theta.data()) == kInfinity)
        recession_direction[j] = end == bounds_[j].lower ? -1 : 1;
    }
    found |= recession_direction[j] != 0;
  }
  if (!found && !has_sharpened(subproblem, start)) return false;
  optimum.status = LikelihoodStatus::kUnbounded;
  optimum.recession_direction = recession_direction;
  return true;
}

// A spread with a submodel has no coordinate to watch. But as it collapses, the likelihood soars
// and some other parameter comes to be known to the last bit.
bool LocalOptimizer::has_sharpened(const SubproblemResult& subproblem, const Vector& start) {
  const SolverSummary& ascent = subproblem.ascent;
  bool is_pinned = false;
  for (int i = 0; i < count_of(subproblem.free); ++i) {
    const double curvature = std::abs(ascent.hessian(i, i));
    const double bit =
        is_mapped(subproblem.maps[subproblem.free[i]]) ? 0 : kEpsilon * ascent.theta[i];
    is_pinned |= curvature * bit * bit > 0.01 ||
                 (curvature > 1e200 && ascent.stop != AscentStop::kConverged);
  }
  return is_pinned && !plan_.is_smoothed() && ascent.value > value(start.data()) + 20;
}

// Near a top that lies at infinity, Newton's steps stay the same size while they gain ever less,
// whereas near any other they shrink. Their direction is then one along which the likelihood never
// falls.
void LocalOptimizer::find_recession(const SubproblemResult& subproblem, LocalOptimum& optimum) {
  constexpr int kMinCrawl = 4;
  const SolverSummary& ascent = subproblem.ascent;
  const auto is_level = [&](const AscentPoint& point) {
    return point.value > ascent.value - 10 * allowance(ascent.value);
  };
  const auto level = std::find_if(ascent.trace.begin(), ascent.trace.end(), is_level);
  const int size = count_of(subproblem.free);
  if (size == 0 || ascent.trace.empty()) return;
  Vector direction(size);
  for (int i = 0; i < size; ++i) {
    if (ascent.trace.end() - level > kMinCrawl) {
      // The first of these steps are the ones least touched by rounding error.
      direction[i] = level[kMinCrawl].theta[i] - level[1].theta[i];
    } else if (!is_mapped(subproblem.maps[subproblem.free[i]]) &&
               std::abs(ascent.hessian(i, i)) < 1e-12 * ascent.first_curvatures[i]) {
      // A tail may also be so thin that one step lands where it is level.
      direction[i] = ascent.theta[i] - ascent.trace.front().theta[i];
    }
  }
  Vector sizes(size);
  for (int i = 0; i < size; ++i)
    sizes[i] = std::abs(direction[i]) * std::sqrt(ascent.first_curvatures[i]);
  const double largest = *std::max_element(sizes.begin(), sizes.end());
  if (!(largest > 0.01)) return;
  Transformed density(objective(), subproblem.maps);
  Vector beyond = ascent.theta;
  Vector recession_direction(subproblem.theta.size());
  for (int i = 0; i < size; ++i) {
    beyond[i] += 10 * direction[i];
    if (sizes[i] >= 1e-4 * largest) recession_direction[subproblem.free[i]] = direction[i];
  }
  if (!(density.value(beyond.data()) > ascent.value - allowance(ascent.value))) return;
  optimum.status = LikelihoodStatus::kConverged;
  optimum.recession_direction = recession_direction;
}

// Holds the parameters that have come so near an end of their range that the likelihood no longer
// notices them, and returns whether there are any.
bool LocalOptimizer::hold_limits(const SubproblemResult& subproblem, const Vector& start,
                                 Ranges& maps, LocalOptimum& optimum) {
  const SolverSummary& ascent = subproblem.ascent;
  Transformed density(objective(), subproblem.maps);
  bool found = false;
  for (int i = 0; i < count_of(subproblem.free); ++i) {
    const int j = subproblem.free[i];
    if (!is_mapped(maps[j])) continue;
    const bool recedes =
        !optimum.recession_direction.empty() && optimum.recession_direction[j] != 0;
    const double moved = recedes ? optimum.recession_direction[j]
                                 : ascent.theta[i] - to_coordinate(maps[j], start[j]);
    if (!recedes) {
      if (std::abs(moved) < 3 ||
          std::abs(ascent.gradient[i]) + std::abs(ascent.hessian(i, i)) > 1e-4)
        continue;
      Vector beyond = ascent.theta;
      beyond[i] += std::copysign(10, moved);
      if (!(density.value(beyond.data()) > ascent.value - allowance(ascent.value))) continue;
    }
    const double end = moved < 0 ? maps[j].lower : maps[j].upper;
    if (bounds_[j].clamp(end) != end) continue;
    optimum.recession_direction.resize(start.size());
    optimum.recession_direction[j] = moved;
    optimum.states[j] = EstimateState::kAtLimit;
    maps[j] = {subproblem.theta[j], subproblem.theta[j]};
    found = true;
  }
  if (optimum.recession_direction.empty()) return false;
  // By these, a parameter that no longer matters in the limit is told from one that does.
  optimum.first_curvatures.resize(start.size());
  for (int i = 0; i < count_of(subproblem.free); ++i)
    optimum.first_curvatures[subproblem.free[i]] = ascent.first_curvatures[i];
  return found;
}

}  // namespace thetahat
