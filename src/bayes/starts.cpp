#include "bayes/starts.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "likelihood/fitter.h"

namespace thetahat {
namespace {

// With more rows than this, a search of the prior is dear and its other modes rarely matter.
constexpr Index kManyRows = 50000;

class StartFinder {
 public:
  StartFinder(BayesTarget& target, Posterior& posterior)
      : target_(target),
        posterior_(posterior),
        plan_(target.plan()),
        ranges_(target.ranges()),
        size_(count_of(ranges_)) {}

  std::vector<Vector> find() {
    Index rows = 0;
    for (const Rows& part : target_.rows()) rows += part.view.size;
    const bool is_large = rows > kManyRows && target_.sums() == nullptr;
    if (!plan_.request.hint.empty()) starts_.push_back(completed(plan_.request.hint));
    if (const NormalSums* sums = target_.sums()) {
      starts_.push_back(completed(from_sums(*sums)));
    } else if (plan_.search) {
      search_likelihood(is_large ? 1 : 4);
    } else {
      starts_.push_back(completed(plan_.request.start));
    }
    const bool is_simple = plan_.form.concave && plan_.plain_priors;
    if (!is_simple || !std::isfinite(posterior_.value(starts_.back()))) {
      search_prior(is_large                     ? 16
                   : plan_.search || size_ <= 2 ? 256
                                                : 32,
                   is_large || (!plan_.search && size_ > 2) ? 2 : 8);
    }
    return starts_;
  }

 private:
  // NaN where the prior is not a constant one, or puts almost nothing in the range.
  double draw_prior(int j) {
    const ConstantPrior& prior = plan_.request.constant_priors[j];
    const Range& range = ranges_[j];
    if (prior.distribution == nullptr) {
      const bool is_uniform = std::isfinite(range.upper - range.lower);
      return is_uniform ? range.lower + (range.upper - range.lower) * random_.uniform() : kNaN;
    }
    for (int attempt = 0; attempt < 50; ++attempt) {
      const double value = prior.distribution->draw(random_, prior.arguments.data());
      if (value > range.lower && value < range.upper) return value;
    }
    return kNaN;
  }

  // Fills the gaps with rough prior medians, or else with the middle of the range.
  Vector completed(Vector theta) {
    for (int j = 0; j < size_; ++j) {
      if (std::isfinite(theta[j])) continue;
      Vector draws;
      for (int i = 0; i < 9 && !(plan_.form.concave && plan_.plain_priors); ++i) {
        if (const double value = draw_prior(j); !std::isnan(value)) draws.push_back(value);
      }
      std::sort(draws.begin(), draws.end());
      theta[j] = draws.empty() ? from_coordinate(ranges_[j], 0).value : draws[draws.size() / 2];
    }
    return theta;
  }

  Vector from_sums(const NormalSums& sums) const {
    const NormalLayout& layout = plan_.form.layout;
    Vector theta = plan_.request.start;
    for (int k = 0; k < count_of(sums.centre); ++k) theta[layout.coefficients[k]] = sums.centre[k];
    const double squares = std::inner_product(sums.projection.begin(), sums.projection.end(),
                                              sums.projection.begin(), sums.rest);
    if (layout.sigma >= 0 && sums.observations > count_of(sums.centre) && squares > 0) {
      theta[layout.sigma] = std::sqrt(squares / sums.observations);
    }
    return theta;
  }

  // A point of the likelihood's search, which says nothing of the parameters of priors.
  Vector from_search(Vector theta) {
    theta.resize(size_, kNaN);
    for (int j = 0; j < size_; ++j) {
      if (plan_.request.search.bounds[j].is_point()) theta[j] = plan_.request.start[j];
    }
    return completed(std::move(theta));
  }

  void search_likelihood(int kept) {
    const LikelihoodPlan& search = *plan_.search;
    const bool is_plain = plan_.levels.empty() && size_ <= kMaxDenseParameters;
    std::vector<Rows> rows = target_.rows();
    Vector given = plan_.request.start;
    if (std::any_of(given.begin(), given.end(), [](double x) { return !std::isnan(x); })) {
      starts_.push_back(completed(given));
    }
    if (is_plain) {
      const LikelihoodFit fit = LikelihoodFitter(search, target_.thread_pool()).fit(rows, given);
      if (fit.status < LikelihoodStatus::kUnbounded) starts_.push_back(from_search(fit.theta));
      for (int k = 0; k < std::min(count_of(fit.alternative_optima), 8); ++k) {
        starts_.push_back(from_search(fit.alternative_optima[k].theta));
      }
    }

    // The maximum may lie at infinity, where only a prior can tell one start from another.
    Ranges ranges = search.request.bounds;
    for (int j = 0; j < size_; ++j) {
      if (ranges[j].is_point()) given[j] = ranges[j].lower;
      if (!ranges[j].is_point()) ranges[j] = ranges_[j];
    }
    for (Rows& part : rows) {
      part.slots.resize(search.model.slots.size());
      search.centring.adopt(part);
    }
    given = search.centring.to_inner(given);
    given.resize(search.model.dimension, 1);
    Starts guesses(search, target_.thread_pool());
    guesses.prepare(rows, ranges, target_.edge_spreads());
    if (!is_plain && size_ <= kMaxDenseParameters) {
      for (Vector& theta : guesses.regressions(given))
        add_guess(guesses.candidate(0, theta), starts_);
    }
    add_guess(guesses.candidate(0, given), starts_);
    std::vector<Vector> others;
    for (int number = 1; number <= 4 * kept; ++number)
      add_guess(guesses.candidate(number, given), others);
    keep_best(std::move(others), kept);
  }

  void add_guess(Vector inner, std::vector<Vector>& to) {
    inner.resize(size_);
    to.push_back(from_search(plan_.search->centring.to_user(inner)));
  }

  // Half of the draws change every parameter that has a prior to draw from, and the others change
  // some of those of the best start.
  void search_prior(int count, int kept) {
    const auto lower = [&](const Vector& a, const Vector& b) {
      return posterior_.value(a) < posterior_.value(b);
    };
    const Vector best = *std::max_element(starts_.begin(), starts_.end(), lower);
    for (const double share : {1.0, 0.5}) {
      std::vector<Vector> draws;
      for (int i = 0; i < (size_ == 1 ? count : count / 2); ++i) {
        Vector theta = best;
        for (int j = 0; j < size_; ++j) {
          const double value = random_.uniform() < share ? draw_prior(j) : kNaN;
          if (!std::isnan(value)) theta[j] = value;
        }
        if (theta != best) draws.push_back(std::move(theta));
      }
      if (size_ == 1) return keep_optima(std::move(draws), 4 * kept);
      keep_best(std::move(draws), kept / 2);
    }
  }

  // Along a line, the points that are higher than both their neighbours.
  void keep_optima(std::vector<Vector> points, int kept) {
    std::sort(points.begin(), points.end());
    Vector values = {-kInfinity};
    for (const Vector& theta : points) values.push_back(posterior_.value(theta));
    values.push_back(-kInfinity);
    std::vector<Vector> optima;
    for (int i = 0; i < count_of(points); ++i) {
      if (values[i + 1] > values[i] && values[i + 1] >= values[i + 2]) optima.push_back(points[i]);
    }
    keep_best(std::move(optima), kept);
  }

  void keep_best(std::vector<Vector> points, int kept) {
    std::vector<std::pair<double, Vector>> scored;
    for (Vector& theta : points) {
      const double value = posterior_.value(theta);
      if (std::isfinite(value)) scored.emplace_back(-value, std::move(theta));
      target_.thread_pool().check();
    }
    std::sort(scored.begin(), scored.end());
    scored.erase(std::unique(scored.begin(), scored.end()), scored.end());
    for (int k = 0; k < std::min(kept, count_of(scored)); ++k) starts_.push_back(scored[k].second);
  }

  BayesTarget& target_;
  Posterior& posterior_;
  const BayesPlan& plan_;
  const Ranges& ranges_;
  int size_;
  RandomStream random_{0, 0};
  std::vector<Vector> starts_;
};

}  // namespace

std::vector<Vector> posterior_starts(BayesTarget& target, Posterior& posterior) {
  return StartFinder(target, posterior).find();
}

}  // namespace thetahat
