#include "study/posterior.h"

#include <algorithm>
#include <cmath>

#include "base/random.h"
#include "bayes/fitter.h"

namespace thetahat {
namespace {

// Chains that disagree by more than this have not converged (Vehtari and others 2021 ask for 1.01
// of a single fit, which many sound replicates would miss by chance).
constexpr double kMaxReplicateRhat = 1.05;

class PosteriorEstimator : public Estimator {
 public:
  PosteriorEstimator(const BayesPlan& plan, const PosteriorSummary& requested,
                     ThreadPool& thread_pool)
      : plan_(plan), requested_(requested), thread_pool_(thread_pool), rows_(plan.rows()) {}

  void fit(const Sample& sample, Estimate& out) override {
    out.observations = point_at(sample, plan_.model, rows_);
    out.outcome = Outcome::kTooFewRows;
    if (out.observations == 0) return;
    BayesTarget target(plan_, rows_, thread_pool_);
    const BayesFit fit = fit_posterior(target, RandomStream(requested_.seed, sample.number)());
    const bool is_improper =
        fit.status == BayesStatus::kImproper || !fit.culprits.empty() ||
        std::any_of(fit.plateaus.begin(), fit.plateaus.end(),
                    [&](double height) { return height > requested_.plateau; });
    out.outcome = is_improper ? Outcome::kImproper : Outcome::kNotFinite;
    if (fit.status != BayesStatus::kFitted || is_improper) return;

    const int size = plan_.model.dimension;
    const bool needs_limits = !std::isnan(requested_.level);
    const Vector& centre = requested_.centre == Centre::kMean     ? fit.mean
                           : requested_.centre == Centre::kMedian ? fit.median
                                                                  : fit.mode;
    out.theta.clear();
    for (const Range& range : plan_.request.ranges) out.theta.push_back(range.lower);
    Vector mean = out.theta;
    out.covariance.reset(size, size);
    std::fill_n(out.covariance.data(), out.covariance.size(), kNaN);
    out.lower.assign(needs_limits ? size : 0, kNaN);
    out.upper = out.lower;
    out.rank = count_of(fit.free);
    for (int k = 0; k < out.rank; ++k) {
      const int j = fit.free[k];
      out.theta[j] = centre.empty() ? kNaN : centre[k];
      mean[j] = std::isfinite(fit.mean[k]) ? fit.mean[k] : fit.median[k];
      for (int i = 0; i < out.rank; ++i) {
        out.covariance(fit.free[i], j) = fit.method == BayesMethod::kMap
                                             ? fit.covariance_root.get_covariance(i, k)
                                             : fit.covariance(i, k);
      }
      if (!needs_limits) continue;
      out.lower[j] = fit.quantile(k, (1 - requested_.level) / 2);
      out.upper[j] = fit.quantile(k, (1 + requested_.level) / 2);
    }
    out.deviance = -2 * target.likelihood()->value(mean.data());
    const bool disagree =
        std::any_of(fit.summaries.begin(), fit.summaries.end(),
                    [](const DrawSummary& each) { return each.rhat > kMaxReplicateRhat; });
    out.outcome = disagree ? Outcome::kNotConverged : Outcome::kFitted;
  }

 private:
  const BayesPlan& plan_;
  PosteriorSummary requested_;
  ThreadPool& thread_pool_;
  std::vector<Rows> rows_;
};

}  // namespace

std::unique_ptr<Estimator> posterior_estimator(const BayesPlan& plan,
                                               const PosteriorSummary& requested,
                                               ThreadPool& thread_pool) {
  return std::make_unique<PosteriorEstimator>(plan, requested, thread_pool);
}

}  // namespace thetahat
