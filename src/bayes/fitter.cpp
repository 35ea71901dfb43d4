#include "bayes/fitter.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/dense.h"
#include "bayes/closed_form.h"
#include "bayes/starts.h"

namespace thetahat {
namespace {

// Wide enough that rounded corners give a curvature like that of the posterior as a whole.
constexpr double kFirstRounding = 0.3;
constexpr double kLastRounding = 1e-10;

constexpr double kMaxQuadratureError = 1e-3;

// Keep the first two in step with R/check-posterior.R.
constexpr double kMaxRhat = 1.01;
constexpr int kMinEffectiveSize = 400;
constexpr double kMaxRecoverableRhat = 1.2;
constexpr double kMaxSteps = 5e5;
constexpr int kMaxThinning = 16;

// With sufficient statistics a gradient costs as much as a dense metric does.
constexpr int kMaxDenseWithSums = 1000;

// Beyond this the joint mode is sought only if it is asked for.
constexpr int kMaxModeParameters = 500;

double column_quantile(const Matrix& draws, Index j, double probability) {
  Vector values(draws.column(j), draws.column(j) + draws.rows());
  return sample_quantile(values, probability);
}

bool is_whole_line(const Range& range) {
  return std::isinf(range.lower) && std::isinf(range.upper);
}

// Where the parameters act linearly, ridges are straight. Elsewhere, as in a * exp(k * year), it
// may be the logarithm that straightens them.
bool has_straight_ridges(const BayesPlan& plan) {
  return (plan.form.concave || plan.form.conjugacy == Conjugacy::kNormal) &&
         plan.model.dimension <= kMaxDenseParameters;
}

class Fitter {
 public:
  Fitter(BayesTarget& target, std::uint64_t seed)
      : target_(target), plan_(target.plan()), request_(plan_.request), seed_(seed) {}

  BayesFit fit() {
    out_.method = request_.method;
    for (int j = 0; j < count_of(request_.ranges); ++j) {
      if (request_.ranges[j].is_point()) continue;
      if (!(target_.ranges()[j].lower < target_.ranges()[j].upper)) out_.culprits.push_back(size());
      out_.free.push_back(j);
    }
    const bool has_sums = target_.sums() != nullptr;
    if (!out_.culprits.empty() || (has_sums && !std::isfinite(target_.sums()->rest))) return out_;
    if (out_.method == BayesMethod::kExact) {
      solve_exactly(target_, out_);
    } else if (target_.is_costly()) {
      posterior_ = target_.posterior();
      tops_ = {request_.hint};
      out_.plateaus.assign(size(), -kInfinity);  // The sample had a mode, so there is none.
      out_.status = BayesStatus::kFitted;
      find_mode();
    } else if (explore(has_sums && plan_.levels.empty() ? kMaxDenseWithSums
                                                        : kMaxDenseParameters)) {
      out_.status = BayesStatus::kFitted;
      if (out_.method == BayesMethod::kQuadrature) integrate();
      if (out_.method == BayesMethod::kNuts) sample();
      if (out_.status == BayesStatus::kFitted) find_mode();
    }
    return std::move(out_);
  }

 private:
  int size() const { return count_of(out_.free); }

  Vector free_part(const Vector& theta) const {
    Vector part;
    for (const int j : out_.free) part.push_back(theta[j]);
    return part;
  }

  bool explore(int max_dense) {
    posterior_ = target_.posterior();
    return explore_from(posterior_starts(target_, *posterior_), max_dense);
  }

  bool explore_from(const std::vector<Vector>& starts, int max_dense) {
    tops_.clear();
    out_.shares.clear();
    const bool rounds = plan_.has_corners() && plan_.levels.empty();
    const std::unique_ptr<Posterior> smooth = rounds ? target_.posterior(kFirstRounding) : nullptr;
    // In blocks, only the pilot chains of a hierarchical model would use a dense metric.
    const bool needs_dense =
        out_.method == BayesMethod::kMap && (plan_.levels.empty() || !target_.get_layout());
    peaks_ =
        (rounds ? smooth : posterior_)->explore(starts, needs_dense ? size() : max_dense, seed_);
    if (peaks_.empty()) return false;

    out_.peaks.reset(size(), count_of(peaks_));
    for (int k = 0; k < count_of(peaks_); ++k) {
      tops_.push_back(posterior_->parameters(peaks_[k].metric.centre.data()));
      const Vector top = free_part(tops_.back());
      std::copy(top.begin(), top.end(), out_.peaks.column(k));
      out_.shares.push_back(std::exp(peaks_[k].log_mass - peaks_[0].log_mass));
    }
    // The Jacobian can carry a local optimisation far from the mode on the parameters' own scale.
    const auto lower = [&](const Vector& a, const Vector& b) {
      return posterior_->value(a) < posterior_->value(b);
    };
    if (starts.size() > 1 && plan_.levels.empty())
      tops_.push_back(*std::max_element(starts.begin(), starts.end(), lower));
    const double total = std::accumulate(out_.shares.begin(), out_.shares.end(), 0.0);
    for (double& share : out_.shares) share /= total;

    std::vector<int> suspects;
    for (int i = 0; i < size(); ++i) {
      if (request_.improper[out_.free[i]]) suspects.push_back(i);
    }
    out_.plateaus = posterior_->plateaus(peaks_[0].metric, suspects);
    for (double& height : out_.plateaus) height -= peaks_[0].log_density;
    return true;
  }

  void integrate() {
    Quadrature& result = out_.quadrature;
    result = integrate_posterior(posterior_->density(), posterior_->free_ranges(), peaks_,
                                 target_.thread_pool());
    for (int j = 0; j < count_of(result.marginals); ++j) {
      if (!result.marginals[j].proper && request_.improper[out_.free[j]])
        out_.culprits.push_back(j);
    }
    if (!out_.culprits.empty() || !(result.error < kMaxQuadratureError)) {
      if (request_.may_sample) {
        out_.method = BayesMethod::kNuts;
      } else {
        out_.status =
            out_.culprits.empty() ? BayesStatus::kRoughQuadrature : BayesStatus::kImproper;
      }
      return;
    }
    out_.covariance.reset(size(), size());
    for (int j = 0; j < size(); ++j) {
      const Marginal& marginal = result.marginals[j];
      out_.mean.push_back(marginal.mean);
      out_.median.push_back(marginal.quantile({0.5})[0]);
      out_.covariance(j, j) = marginal.sd * marginal.sd;
      if (size() == 2) out_.covariance(j, 1 - j) = result.covariance;
    }
  }

  void run_chains(const ChainOptions& options) {
    out_.chains =
        sample_chains(posterior_->density(), peaks_[0].metric, options, target_.thread_pool());
    Matrix& draws = out_.chains.draws;
    Vector u(size());
    for (Index i = 0; i < draws.rows(); ++i) {
      for (int j = 0; j < size(); ++j) u[j] = draws(i, j);
      const Vector theta = posterior_->parameters(u.data());
      for (int j = 0; j < size(); ++j) draws(i, j) = theta[out_.free[j]];
    }
    out_.summaries = summarise_draws(draws, options.chains, target_.thread_pool());
  }

  // Whether the chains fall short, but by no more than running for longer should mend.
  bool is_worth_more_work() const {
    bool falls_short = false;
    for (const DrawSummary& summary : out_.summaries) {
      if (!(summary.rhat < kMaxRecoverableRhat)) return false;
      const double worth = std::min(summary.ess_bulk, summary.ess_tail);
      falls_short = falls_short || summary.rhat > kMaxRhat || worth < kMinEffectiveSize;
    }
    double steps = 0;
    for (const Transition& transition : out_.chains.transitions) {
      if (transition.divergent) return false;
      steps += transition.steps;
    }
    return falls_short && out_.chains.draws.rows() >= 5 * kMinEffectiveSize && steps < kMaxSteps;
  }

  void sample() {
    const bool may_shear = has_straight_ridges(plan_) && !plan_.has_corners();
    if (may_shear && posterior_->straighten(tops_[0])) {
      out_.culprits.clear();
      if (!explore_from(std::vector<Vector>(tops_), kMaxDenseParameters)) {
        out_.status = BayesStatus::kNoSupport;
        return;
      }
    }
    ChainOptions options = request_.chains;
    options.seed = seed_;
    run_chains(options);
    while (options.thinning < kMaxThinning && is_worth_more_work()) {
      options.thinning *= 4;
      target_.thread_pool().advance(-out_.chains.draws.rows());
      run_chains(options);
    }
    const Matrix& draws = out_.chains.draws;
    Matrix centred = draws;
    for (int j = 0; j < size(); ++j) {
      out_.mean.push_back(out_.summaries[j].mean);
      out_.median.push_back(out_.summaries[j].median);
      for (Index i = 0; i < draws.rows(); ++i) {
        centred(i, j) = (draws(i, j) - out_.mean[j]) / std::sqrt(draws.rows() - 1.0);
      }
    }
    out_.covariance = product(transposed(centred), centred);
  }

  // The curvature is that of the widest rounding.
  Mode mode_at_corners(AscentOptions options) {
    options.tolerance = std::max(options.tolerance, 1e-6);
    Mode mode = target_.posterior(kFirstRounding)->mode(tops_, options);
    mode.log_evidence = kNaN;
    for (double width = kFirstRounding / 5; width > kLastRounding && !mode.theta.empty();
         width /= 5) {
      Vector nearer = target_.posterior(width)->mode({mode.theta}, options, 1 / width).theta;
      if (nearer.empty() && width < 1e-5) break;
      mode.theta = std::move(nearer);
    }
    return mode;
  }

  void find_mode() {
    const bool requested = out_.method == BayesMethod::kMap;
    out_.mode.assign(size(), kNaN);
    if (!requested && size() > kMaxModeParameters) return;
    AscentOptions options = request_.search.options;
    if (!requested) options.iterations = 200;
    Mode mode = plan_.has_corners() ? mode_at_corners(options) : posterior_->mode(tops_, options);

    // A plateau as high as the peak means that the local optimisation only gave up.
    for (int j = 0; j < size() && !mode.theta.empty(); ++j) {
      if (!(out_.plateaus[j] > -1e-3) || !is_whole_line(target_.ranges()[out_.free[j]])) continue;
      mode.theta.clear();
      if (requested) out_.culprits.push_back(j);
    }
    if (requested) out_.plateaus.clear();
    if (mode.theta.empty()) {
      if (requested) out_.status = BayesStatus::kNoMode;
      return;
    }
    out_.mode = free_part(mode.theta);
    if (!requested) return;
    const Metric metric{out_.mode, mode.root.global, mode.root.local};
    out_.exact.root = mode.root;
    out_.exact.log_evidence = mode.log_evidence;
    for (int j = 0; j < size(); ++j) {
      out_.exact.closed_forms.push_back(
          {ClosedFormMarginal::Kind::kStudent, out_.mode[j], metric.spread(j)});
    }
    out_.mean = out_.median = out_.mode;
    out_.covariance_root = std::move(mode.root);
    Vector factors(size(), 1.0);
    for (const int j : mode.on_bound) factors[j] = kNaN;
    out_.covariance_root.scale_rows(factors);
  }

  BayesTarget& target_;
  const BayesPlan& plan_;
  const BayesRequest& request_;
  std::uint64_t seed_;
  std::unique_ptr<Posterior> posterior_;
  std::vector<PosteriorMode> peaks_;
  std::vector<Vector> tops_;  // Where to look for the mode.
  BayesFit out_;
};

}  // namespace

double BayesFit::quantile(int j, double probability) const {
  if (method == BayesMethod::kQuadrature) return quadrature.marginals[j].quantile({probability})[0];
  if (method != BayesMethod::kNuts) return exact.closed_forms[j].quantile(probability);
  return column_quantile(chains.draws, j, probability);
}

BayesFit fit_posterior(BayesTarget& target, std::uint64_t seed) {
  return Fitter(target, seed).fit();
}

Evidence bridge_evidence(BayesTarget& target, const Matrix& draws, int chains, std::uint64_t seed) {
  const std::unique_ptr<Posterior> posterior = target.posterior();
  Vector theta(draws.columns());
  for (Index j = 0; j < draws.columns(); ++j) {
    theta[j] = column_quantile(draws, j, 0.5);
  }
  posterior->calibrate(theta);
  if (has_straight_ridges(target.plan())) posterior->straighten(theta);
  Matrix coordinates(draws.rows(), posterior->density().dimension());
  for (Index i = 0; i < draws.rows(); ++i) {
    for (Index j = 0; j < draws.columns(); ++j) theta[j] = draws(i, j);
    const Vector u = posterior->coordinates(theta);
    for (int j = 0; j < count_of(u); ++j) coordinates(i, j) = u[j];
  }
  return bridge_sample(posterior->density(), coordinates, chains, seed, target.thread_pool());
}

Vector profile_likelihood(BayesTarget& target, const Vector& start, int j, const Vector& values) {
  const bool alone = std::count_if(target.ranges().begin(), target.ranges().end(),
                                   [](const Range& range) { return !range.is_point(); }) == 1;
  const std::unique_ptr<Density> likelihood = target.likelihood(alone ? 0 : kFirstRounding);
  Ranges bounds = target.ranges();
  Vector out(values.size());
  // Outwards from the start, each ascent beginning where the one before ended.
  const int middle =
      static_cast<int>(std::lower_bound(values.begin(), values.end(), start[j]) - values.begin());
  for (const int direction : {-1, 1}) {
    Vector last;
    for (int k = middle + std::min(direction, 0); k >= 0 && k < count_of(values); k += direction) {
      bounds[j] = {values[k], values[k]};
      Transformed rest(*likelihood, bounds);
      Vector u = rest.coordinates(start.data());
      if (alone) {
        out[k] = rest.value(nullptr);
        continue;
      }
      if (!last.empty() && std::isfinite(rest.value(last.data()))) u = last;
      const SolverSummary ascent =
          maximize(rest, u, {}, {AscentMethod::kNewton, 1e-3, 30}, target.thread_pool());
      out[k] = ascent.value;
      last = ascent.stop == AscentStop::kConverged ? ascent.theta : Vector();
    }
  }
  return out;
}

}  // namespace thetahat
