#include "likelihood/local_optimizer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "likelihood/firth.h"
#include "objective/row_values.h"
#include "objective/transformed.h"

namespace thetahat {
namespace {

void set_rows(std::optional<RowSum>& sum, const RowFunctions& functions,
              const std::vector<Rows>& rows, const LikelihoodPlan& plan, ThreadPool& thread_pool) {
  if (sum) {
    for (int part = 0; part < count_of(rows); ++part) sum->pass().set_rows(part, rows[part]);
    return;
  }
  std::vector<RowTerm> terms;
  terms.reserve(rows.size());
  for (int part = 0; part < count_of(rows); ++part) terms.push_back({functions[part], rows[part]});
  sum.emplace(terms, plan.model.dimension, thread_pool, plan.layout);
}

LikelihoodStatus status_of(AscentStop stop) {
  switch (stop) {
    case AscentStop::kConverged:
      return LikelihoodStatus::kConverged;
    case AscentStop::kIterations:
      return LikelihoodStatus::kIterations;
    case AscentStop::kStalled:
      return LikelihoodStatus::kStalled;
    default:
      return LikelihoodStatus::kNotFinite;
  }
}

}  // namespace

void LocalOptimizer::prepare(const std::vector<Rows>& rows, const Ranges& bounds,
                             const Flags& aliased, const LinearEqualityConstraints& ties) {
  rows_ = rows;
  bounds_ = bounds;
  aliased_ = aliased;
  set_rows(sum_, plan_.objective, rows, plan_, thread_pool_);
  if (plan_.is_smoothed()) set_rows(exact_, plan_.exact, rows, plan_, thread_pool_);
  if (plan_.information) {
    penalized_ = std::make_unique<FirthPenalized>(
        sum_->clone(), RowTerm{plan_.information, rows[0]}, aliased, thread_pool_);
  }
  ties_ = ties;
  for (const LinearEqualityConstraints::Tie& tie : ties.all()) bounds_[tie.pivot] = {0, 0};
  tied_.reset();
  if (!ties.all().empty()) tied_ = ties_.imposed_on(objective());
}

double LocalOptimizer::value(const double* theta) {
  return plan_.is_smoothed() ? ties_.imposed_on(*exact_)->value(theta) : objective().value(theta);
}

bool LocalOptimizer::is_noise(const Vector& theta) {
  const double here = value(theta.data());
  for (const double share : {7 * kEpsilon, -19 * kEpsilon, 1000 * kEpsilon}) {
    Vector near = theta;
    for (int j = 0; j < plan_.dimension; ++j)
      near[j] = bounds_[j].clamp(near[j] * (1 + share * (1 + j % 3)));
    const double change = std::abs(value(near.data()) - here);
    if (change < kInfinity && change > 0.01 + 1e-8 * std::abs(here)) return true;
  }
  return false;
}

LocalOptimum LocalOptimizer::optimize_from(const Vector& start, const AscentOptions& options,
                                           const Flags& later) {
  LocalOptimum optimum;
  optimum.theta = start;
  optimum.states.assign(start.size(), EstimateState::kEstimated);
  Ranges maps = plan_.domains;
  for (int j = 0; j < count_of(maps); ++j) {
    if (bounds_[j].lower > bounds_[j].upper) return optimum;
    if (!bounds_[j].is_point()) continue;
    maps[j] = bounds_[j];
    optimum.states[j] = aliased_[j] ? EstimateState::kAliased : EstimateState::kFixed;
  }
  for (const LinearEqualityConstraints::Tie& tie : ties_.all())
    optimum.states[tie.pivot] = EstimateState::kEstimated;
  for (const int j : plan_.jumping) {
    maps[j] = {start[j], start[j]};
    optimum.states[j] = EstimateState::kAtJump;
  }
  if (!later.empty() && !plan_.is_smoothed()) {
    Ranges first = maps;
    for (int j = 0; j < count_of(first); ++j) {
      if (later[j]) first[j] = {start[j], start[j]};
    }
    // Stopping a little short keeps a spread from settling on zero before the centre has moved.
    optimum.theta = ascend(start, first, {AscentMethod::kNewton, 0.5, 50}).theta;
  }

  SubproblemResult subproblem = ascend_and_record(optimum.theta, maps, options, optimum);
  if (optimum.status == LikelihoodStatus::kNotFinite || is_unbounded(subproblem, start, optimum))
    return optimum;
  if (optimum.status == LikelihoodStatus::kStalled &&
      plan_.request.rough.size() > plan_.jumping.size()) {
    subproblem = follow_kinks(std::move(subproblem), maps, optimum);
  }
  // The checks read the path of Newton's method.
  const AscentOptions newton = {AscentMethod::kNewton, options.tolerance, 0, options.trace};
  if (options.method != AscentMethod::kNewton && optimum.converged()) {
    LocalOptimum unrecorded = optimum;
    subproblem = ascend_and_record(subproblem.theta, maps, newton, unrecorded);
  }
  const bool is_cut_short =
      optimum.status == LikelihoodStatus::kIterations && options.iterations > 0;
  if (!is_cut_short && !plan_.is_smoothed()) {
    if (!penalized_) find_recession(subproblem, optimum);  // Firth's penalty keeps the top finite.
    if (hold_limits(subproblem, start, maps, optimum)) {
      subproblem = ascend_and_record(subproblem.theta, maps, newton, optimum);
    }
  }
  describe(std::move(subproblem), optimum);
  optimum.is_allowed = allows(optimum.theta);
  return optimum;
}

bool LocalOptimizer::allows(Vector theta) const {
  if (!plan_.violations) return true;
  RowTerm term = *plan_.violations;
  term.rows.view = rows_[0].view;
  theta.resize(plan_.dimension);
  return RowSum({term}, plan_.dimension, thread_pool_)
             .value(plan_.centring.to_user(theta).data()) == 0;
}

LocalOptimizer::SubproblemResult LocalOptimizer::ascend_and_record(const Vector& theta,
                                                                   const Ranges& maps,
                                                                   const AscentOptions& options,
                                                                   LocalOptimum& optimum) {
  SubproblemResult subproblem =
      plan_.is_smoothed() ? ascend_softened(theta, maps, options) : ascend(theta, maps, options);
  optimum.status = status_of(subproblem.ascent.stop);
  optimum.iterations += subproblem.ascent.iterations;
  optimum.theta = subproblem.theta;
  optimum.value = subproblem.ascent.value;
  if (!options.trace) return subproblem;
  const Transformed coordinates(objective(), subproblem.maps);
  for (const AscentPoint& point : subproblem.ascent.trace) {
    optimum.trace.push_back({coordinates.parameters(point.theta.data()), point.value});
    ties_.complete(optimum.trace.back().theta);
  }
  return subproblem;
}

LocalOptimizer::SubproblemResult LocalOptimizer::ascend(const Vector& theta, const Ranges& maps,
                                                        AscentOptions options) {
  Transformed density(objective(), maps);
  SubproblemResult subproblem = {{}, theta, maps, density.free()};
  Ranges limits;
  for (const int j : subproblem.free) {
    limits.push_back(
        {to_coordinate(maps[j], bounds_[j].lower), to_coordinate(maps[j], bounds_[j].upper)});
  }
  options.trace |= options.method == AscentMethod::kNewton;
  subproblem.ascent =
      maximize(density, density.coordinates(theta.data()), limits, options, thread_pool_);
  subproblem.theta = density.parameters(subproblem.ascent.theta.data());
  for (int i = 0; i < count_of(subproblem.free); ++i) {
    const int j = subproblem.free[i];
    if (subproblem.ascent.theta[i] == limits[i].lower) subproblem.theta[j] = bounds_[j].lower;
    if (subproblem.ascent.theta[i] == limits[i].upper) subproblem.theta[j] = bounds_[j].upper;
  }
  ties_.complete(subproblem.theta);
  return subproblem;
}

// A break point stalls a local optimisation when it lands on a row. The others are then free to
// move along that ridge, and its top is a maximum if the break point still gains nothing.
LocalOptimizer::SubproblemResult LocalOptimizer::follow_kinks(SubproblemResult subproblem,
                                                              const Ranges& maps,
                                                              LocalOptimum& optimum) {
  const AscentOptions options = {AscentMethod::kNewton, plan_.request.options.tolerance};
  for (int round = 0; round < 20 && optimum.status == LikelihoodStatus::kStalled; ++round) {
    Ranges ridge = maps;
    for (const int j : plan_.request.rough) ridge[j] = {subproblem.theta[j], subproblem.theta[j]};
    const SubproblemResult along = ascend(subproblem.theta, ridge, options);
    if (along.ascent.stop != AscentStop::kConverged) break;
    subproblem = ascend_and_record(along.theta, maps, options, optimum);
    if (subproblem.ascent.value < along.ascent.value + 1e-8)
      optimum.status = LikelihoodStatus::kConverged;
  }
  return subproblem;
}

// Follows the maximum of the smooth stand-in as that hardens (Fiacco and McCormick 1968).
LocalOptimizer::SubproblemResult LocalOptimizer::ascend_softened(Vector theta, Ranges maps,
                                                                 const AscentOptions& options) {
  constexpr double kHardest = 1e-11;
  constexpr double kHardEnough = 1e-7;  // Beyond this, rounding error may end the path.
  const auto mean_size = [&](const LikelihoodPlan::Kink& kink) {
    const Rows& rows = rows_[kink.part];
    const double total =
        RowSum({{kink.size, rows}}, count_of(theta), thread_pool_).value(theta.data());
    return std::max(total / static_cast<double>(rows.view.size), 1e-150);
  };
  ties_.complete(theta);
  SubproblemResult best = {{}, theta, maps, {}};
  std::vector<AscentPoint> trace;
  int iterations = 0;
  for (double smoothing_parameter = 0.1; smoothing_parameter > 0.5 * kHardest;
       smoothing_parameter *= 0.1) {
    maps[plan_.smoothing_parameter] = {smoothing_parameter, smoothing_parameter};
    for (const LikelihoodPlan::Kink& kink : plan_.kinks) {
      const double width = smoothing_parameter * mean_size(kink);
      maps[kink.width] = {width, width};
    }
    SubproblemResult subproblem =
        ascend(theta, maps, {AscentMethod::kNewton, 1e-3, options.iterations});
    const bool failed = subproblem.ascent.stop != AscentStop::kConverged;
    if (failed && smoothing_parameter < 0.5 * kHardEnough) break;
    iterations += subproblem.ascent.iterations;
    best = std::move(subproblem);
    theta = best.theta;
    best.ascent.hessian.scale(smoothing_parameter);
    if (best.ascent.stop == AscentStop::kBadStart) break;
    best.ascent.value = exact_->value(theta.data());
    trace.push_back({best.ascent.theta, best.ascent.value});
    if (best.ascent.stop == AscentStop::kIterations || (failed && smoothing_parameter > 1e-3))
      break;
  }
  best.ascent.iterations = iterations;
  best.ascent.trace = std::move(trace);
  return best;
}

void LocalOptimizer::describe(SubproblemResult subproblem, LocalOptimum& optimum) {
  optimum.theta = subproblem.theta;
  optimum.free = subproblem.free;
  if (penalized_) {
    Transformed plain(ties_.imposed_on(*sum_), subproblem.maps);
    plain.hessian(subproblem.ascent.theta.data(), subproblem.ascent.gradient.data(),
                  subproblem.ascent.hessian);
  }
  optimum.information = std::move(subproblem.ascent.hessian);
  optimum.information.scale(-1);
  for (int i = 0; i < count_of(subproblem.free); ++i) {
    const int j = subproblem.free[i];
    optimum.slopes.push_back(from_coordinate(subproblem.maps[j], subproblem.ascent.theta[i]).slope);
    const Range& own = plan_.request.bounds[j];
    const double value = subproblem.theta[j];
    if (value == own.lower || value == own.upper) {
      optimum.states[j] = EstimateState::kOnBound;
    } else if (value == bounds_[j].lower || value == bounds_[j].upper) {
      optimum.states[j] = EstimateState::kAtEdge;
    }
  }
  if (!plan_.is_smoothed() || !binds(subproblem)) return;
  for (const int j : subproblem.free) {
    if (plan_.barred[j] && optimum.states[j] == EstimateState::kEstimated)
      optimum.states[j] = EstimateState::kAtEdge;
  }
}

// Whether some row lies on an edge that is no bound.
bool LocalOptimizer::binds(const SubproblemResult& subproblem) {
  for (const LikelihoodPlan::Barrier& barrier : plan_.barriers) {
    Vector slacks(rows_[barrier.part].view.size);
    evaluate_rows({barrier.slack, rows_[barrier.part]}, subproblem.theta.data(), {slacks.data()},
                  thread_pool_);
    const auto [least, greatest] = std::minmax_element(slacks.begin(), slacks.end());
    if (!slacks.empty() && *least < 1e-7 * *greatest) return true;
  }
  return false;
}

}  // namespace thetahat
