#include "likelihood/fitter.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "likelihood/aliasing.h"
#include "likelihood/search.h"

namespace thetahat {
namespace {

// Large data are first fitted on a sample, from whose top a few passes over all rows suffice.
constexpr Index kMinSample = 2000;
constexpr Index kSampleShare = 64;
constexpr Index kRowsPerParameter = 100;

bool is_whole(const Vector& theta) {
  return std::none_of(theta.begin(), theta.end(), [](double x) { return std::isnan(x); });
}

// The last parameter that lies outside its bounds, or -1.
int last_outside(const Ranges& bounds, const Vector& values) {
  int j = count_of(bounds) - 1;
  while (j >= 0 && !(values[j] < bounds[j].lower || values[j] > bounds[j].upper)) --j;
  return j;
}

// An aliased parameter is held at 0 while centred, but the user's must be 0 to be left out.
void zero_aliased(const Aliasing& aliasing, LikelihoodFit& fit) {
  if (!aliasing.nulls.empty()) fit.root.make_dense();
  for (auto entry = aliasing.nulls.rbegin(); entry != aliasing.nulls.rend(); ++entry) {
    const auto shift = [&null = entry->second](double* point, double amount) {
      for (int i = 0; i < count_of(null); ++i) point[i] -= amount * null[i];
    };
    const int j = entry->first;
    shift(fit.values.data(), fit.theta[j]);
    shift(fit.theta.data(), fit.theta[j]);
    for (Matrix* directions : {&fit.root.global, &fit.null_space}) {
      for (Index k = 0; k < directions->columns(); ++k)
        shift(directions->column(k), (*directions)(j, k));
    }
    for (std::vector<AscentPoint>* points : {&fit.alternative_optima, &fit.trace}) {
      for (AscentPoint& point : *points) shift(point.theta.data(), point.theta[j]);
    }
  }
}

}  // namespace

// Bounds that centring has made linear inequalities are met by an active set: a parameter that
// breaks one is held on it, and is let go again if the others have since made that needless.
LikelihoodFit LikelihoodFitter::fit(const std::vector<Rows>& rows, const Vector& start,
                                    Searching searching) {
  const Ranges& bounds = plan_.linear_inequalities;
  if (bounds.empty()) return fit_tied(rows, start, searching);
  Vector held(plan_.dimension, kNaN);
  for (int j = 0; j < plan_.dimension; ++j) {
    if (bounds[j].is_point() && !plan_.request.bounds[j].is_point()) held[j] = bounds[j].lower;
  }
  LikelihoodFit result = fit_holding(held, rows, start, searching);
  std::vector<int> active;
  for (int j = last_outside(bounds, result.values); j >= 0;
       j = last_outside(bounds, result.values)) {
    held[j] = bounds[j].clamp(result.values[j]);
    active.push_back(j);
    result = fit_holding(held, rows, start, searching);
  }
  for (int k = 0; k + 1 < count_of(active); ++k) {
    Vector fewer = held;
    fewer[active[k]] = kNaN;
    LikelihoodFit other = fit_holding(fewer, rows, start, searching);
    if (!other.converged() || last_outside(bounds, other.values) >= 0) continue;
    held = std::move(fewer);
    result = std::move(other);
  }
  return result;
}

// With the user's parameters at `held`, where that is not NaN.
LikelihoodFit LikelihoodFitter::fit_holding(const Vector& held, const std::vector<Rows>& rows,
                                            Vector start, Searching searching) {
  ties_ = plan_.centring.ties(held, plan_.request.bounds);
  for (int j = 0; j < plan_.dimension; ++j) {
    if (plan_.linear_inequalities[j].is_point()) start[j] = plan_.linear_inequalities[j].lower;
  }
  LikelihoodFit fit = fit_tied(rows, start, searching);
  for (int j = 0; j < plan_.dimension; ++j) {
    if (std::isnan(held[j])) continue;
    const bool is_fixed = plan_.linear_inequalities[j].is_point();
    fit.values[j] = fit.theta[j] = held[j];
    fit.states[j] = is_fixed ? EstimateState::kFixed : EstimateState::kOnBound;
    if (is_fixed) --fit.rank;
    for (Index k = 0; k < fit.root.global.columns(); ++k) fit.root.global(j, k) = 0;
    for (AscentPoint& alternative : fit.alternative_optima) alternative.theta[j] = held[j];
  }
  const auto is_outside = [this](const AscentPoint& alternative) {
    return last_outside(plan_.linear_inequalities, alternative.theta) >= 0;
  };
  fit.alternative_optima.erase(
      std::remove_if(fit.alternative_optima.begin(), fit.alternative_optima.end(), is_outside),
      fit.alternative_optima.end());
  return fit;
}

LikelihoodFit LikelihoodFitter::fit_tied(const std::vector<Rows>& rows, const Vector& start,
                                         Searching searching) {
  prepare(rows);
  LikelihoodFit fit = find_optimum(start, searching);
  zero_aliased(aliasing_, fit);
  return fit;
}

LikelihoodFit LikelihoodFitter::find_optimum(const Vector& start, Searching searching) {
  const StartPlan& how = *plan_.starts;
  const AscentOptions& options = plan_.request.options;
  const Vector given = inner_start(start);
  const bool is_given = is_whole(given);
  // A limit that the user set on the work is not to be got round by starting elsewhere.
  const auto is_final = [&](const LocalOptimum& optimum) {
    return (optimum.is_regular() && optimum.is_allowed) ||
           (optimum.status == LikelihoodStatus::kIterations && options.iterations > 0);
  };
  LikelihoodFit result;
  std::vector<LocalOptimum> optima;
  if (is_given) {
    optima.push_back(full_.optimize_from(given, options));
    static_cast<Estimates&>(result) = finish(optima[0]);
    result.is_allowed = optima[0].is_allowed;
    // A mixture's start chooses among its maxima, the highest of which may be spurious.
    const bool is_sound =
        is_final(optima[0]) && (result.null_space.columns() == 0 || !result.converged());
    // Where it costs little, any other start is checked too: it may lie far out under separation.
    const bool has_alternative_optima =
        (how.may_be_multimodal || !is_sampled_) && !how.is_mixture && result.converged();
    if (searching == Searching::kNever ||
        (searching == Searching::kIfNeeded && is_sound && !has_alternative_optima))
      return result;
    result.start_collapsed = result.status == LikelihoodStatus::kUnbounded;
  }

  Search search(plan_, starts_, full_, is_sampled_ ? &sample_ : nullptr);
  const bool is_thorough = how.may_be_multimodal && searching != Searching::kNever;
  const Vector blank = inner_start(Vector(plan_.dimension, kNaN));
  for (LocalOptimum& found : search.run(is_given ? blank : given, is_thorough)) {
    // A local optimisation that starts far out on a level stretch cannot see that it is one.
    if (is_given && !is_thorough && found.converged() && !found.is_regular() &&
        found.value > optima[0].value - 1e-9) {
      optima.clear();
    }
    insert_optimum(std::move(found), optima);
  }
  const bool has_failed =
      optima.empty() || !optima[0].is_allowed || (!optima[0].converged() && !is_final(optima[0]));
  if (has_failed && !is_thorough &&
      (optima.empty() || optima[0].status != LikelihoodStatus::kUnbounded)) {
    for (LocalOptimum& found : search.run(blank, true)) insert_optimum(std::move(found), optima);
  }
  const Estimates own = result;
  static_cast<Estimates&>(result) = finish(optima[0]);
  result.is_allowed = optima[0].is_allowed;
  result.left_start =
      is_given &&
      (result.objective > own.objective + 1e-3 || own.status >= LikelihoodStatus::kUnbounded) &&
      result.status < LikelihoodStatus::kUnbounded;
  for (int k = 1; k < count_of(optima); ++k) {
    if (!optima[k].is_regular() || !optima[k].is_allowed) continue;
    optima[k].theta.resize(plan_.dimension);
    result.alternative_optima.push_back({plan_.centring.to_user(optima[k].theta), optima[k].value});
  }
  return result;
}

void LikelihoodFitter::prepare(const std::vector<Rows>& rows) {
  rows_ = rows;
  sample_rows_.clear();
  sample_index_.resize(rows.size());
  is_sampled_ = distant_ != nullptr;
  const AscentOptions& options = plan_.request.options;
  const bool may_sample = !plan_.calls_host && options.method == AscentMethod::kNewton &&
                          !options.trace && plan_.barriers.empty();
  // A search for other optima makes many local optimisations, so it gains from a sample sooner.
  const Index min_gain = plan_.starts->may_be_multimodal && !plan_.starts->is_mixture ? 2 : 5;
  for (int part = 0; part < count_of(rows_); ++part) {
    Rows& own = rows_[part];
    own.slots.resize(plan_.model.slots.size());
    plan_.centring.adopt(own);
    const Index size =
        std::max({kMinSample, own.view.size / kSampleShare, kRowsPerParameter * plan_.dimension});
    const bool is_large = may_sample && own.view.size > min_gain * size;
    sample_rows_.push_back(is_large ? sample_rows(own, size, sample_index_[part]) : own);
    is_sampled_ |= is_large;
  }
  // What a sample can estimate, so can all the rows.
  aliasing_ = find_aliased(plan_, sample_rows_, ties_, thread_pool_);
  const Flags& aliased = aliasing_.flags;
  if (is_sampled_ && std::find(aliased.begin(), aliased.end(), true) != aliased.end()) {
    Aliasing in_all = distant_ != nullptr ? find_aliased(plan_, distant_->grams(), ties_)
                                          : find_aliased(plan_, rows_, ties_, thread_pool_);
    is_sampled_ = in_all.flags == aliased;
    aliasing_ = std::move(in_all);
  }

  SupportConstraints::Found edges = plan_.edges.find(rows_, thread_pool_);
  const auto& bounded = plan_.edges.bounded();
  if (distant_ != nullptr && std::find(bounded.begin(), bounded.end(), true) != bounded.end()) {
    edges.bounds = distant_->edges();
  }
  bounds_ = plan_.request.bounds;
  Ranges ranges = bounds_;
  for (int j = 0; j < plan_.dimension; ++j) {
    if (bounds_[j].is_point()) continue;
    // A level without rows needs only a value that is valid.
    const double idle = plan_.domains[j].lower == 0 ? 0.5 : 0;
    bounds_[j] = aliased[j] ? Range{idle, idle} : bounds_[j].within(edges.bounds[j]);
    ranges[j] = bounds_[j].within(plan_.domains[j]);
  }
  full_.prepare(rows_, bounds_, aliased, ties_);
  if (is_sampled_) sample_.prepare(sample_rows_, bounds_, aliased, ties_);
  starts_.prepare(is_sampled_ ? sample_rows_ : rows_, ranges, edges.spreads);
}

Vector LikelihoodFitter::inner_start(const Vector& start) const {
  Vector user = start;
  for (int j = 0; j < plan_.dimension; ++j) {
    const Range& domain = plan_.domains[j];
    if (!(user[j] > domain.lower && user[j] < domain.upper) || bounds_[j].clamp(user[j]) != user[j])
      user[j] = kNaN;
    if (bounds_[j].is_point()) user[j] = bounds_[j].lower;
  }
  Vector theta = plan_.centring.to_inner(user);
  theta.resize(plan_.model.dimension);
  for (int j = 0; j < count_of(theta); ++j) {
    if (bounds_[j].is_point()) theta[j] = bounds_[j].lower;
  }
  return theta;
}

// A local optimisation may have stalled where an argument leaves its domain on one row, as a
// probability under a log link does at 1. If so, a barrier finds the maximum along that edge.
Estimates LikelihoodFitter::finish(const LocalOptimum& optimum) {
  const bool is_stuck =
      optimum.status == LikelihoodStatus::kStalled ||
      (optimum.status == LikelihoodStatus::kIterations && plan_.request.options.iterations == 0);
  if (is_stuck && plan_.guarded && distant_ == nullptr) {
    const LikelihoodPlan& guarded = *plan_.guarded;
    std::vector<Rows> rows = rows_;
    for (Rows& own : rows) own.slots.resize(guarded.model.slots.size());
    Ranges bounds = bounds_;
    bounds.resize(guarded.model.dimension, {1, 1});
    Flags aliased(bounds.size());
    for (int j = 0; j < plan_.dimension; ++j)
      aliased[j] = optimum.states[j] == EstimateState::kAliased;
    LocalOptimizer optimizer(guarded, thread_pool_);
    optimizer.prepare(rows, bounds, aliased, ties_);
    // The barrier must start well inside, so go part of the way back to where the search began.
    Vector theta = starts_.candidate(0, inner_start(Vector(plan_.dimension, kNaN)));
    for (int j = 0; j < plan_.dimension; ++j) theta[j] = 0.1 * theta[j] + 0.9 * optimum.theta[j];
    if (!std::isfinite(full_.value(theta.data()))) theta = optimum.theta;
    theta.resize(bounds.size(), 1);
    const LocalOptimum along = optimizer.optimize_from(theta, {});
    if (along.converged() && along.value > optimum.value - 1e-6)
      return estimates_at(guarded, optimizer, along);
  }
  return estimates_at(plan_, full_, optimum);
}

}  // namespace thetahat
