#include "likelihood/search.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace thetahat {
namespace {

constexpr int kCandidates = 120;
constexpr int kStartCount = 12;
constexpr int kMixtureStartCount = 24;
constexpr int kEnoughAgreeing = 5;
constexpr int kRefined = 3;

// Maxima whose log likelihoods are this near are taken as one.
constexpr double kSameHeight = 1e-5;

// A top that was reached beats a local optimisation that was not finished, unless that had already
// passed it.
bool is_better(const LocalOptimum& a, const LocalOptimum& b) {
  const bool a_exists = a.status < LikelihoodStatus::kUnbounded;
  const bool b_exists = b.status < LikelihoodStatus::kUnbounded;
  if (!a_exists || !b_exists) return a.status < b.status;
  if (a.is_allowed != b.is_allowed) return a.is_allowed;
  if (std::abs(a.value - b.value) > kSameHeight + 1e-12 * std::abs(b.value))
    return a.value > b.value;
  return a.is_regular() ? !b.is_regular() : a.converged() && !b.converged();
}

}  // namespace

bool insert_optimum(LocalOptimum found, std::vector<LocalOptimum>& optima) {
  auto place = optima.begin();
  for (; place != optima.end() && !is_better(found, *place); ++place) {
    if (place->status == found.status && std::abs(place->value - found.value) <= kSameHeight)
      return true;
  }
  if (place != optima.end() && found.converged() &&
      std::abs(place->value - found.value) <= kSameHeight) {
    *place = std::move(found);
    return true;
  }
  optima.insert(place, std::move(found));
  return false;
}

std::vector<LocalOptimum> Search::run(const Vector& start, bool thorough) {
  const AscentOptions& options = plan_.request.options;
  regressions_ = starts_.regressions(start);
  const bool is_regressed = !regressions_.empty();
  const Vector first = starts_.candidate(0, is_regressed ? regressions_[0] : start);
  const auto optimize_first = [&] {
    return full_.optimize_from(first, options, is_regressed ? plan_.starts->regressed : Flags());
  };
  std::vector<LocalOptimum> found = {is_sampled() ? optimize_on_subsample(first, is_regressed)
                                                  : optimize_first()};
  // If a curve passes through the data, a worse one that does not is no answer.
  const bool is_exact = is_regressed && found[0].status == LikelihoodStatus::kUnbounded;
  const bool is_cut_short =
      !is_sampled() && options.iterations > 0 && found[0].status == LikelihoodStatus::kIterations;
  if (thorough && !is_exact && !is_cut_short) search_subsample(start, found);

  std::vector<LocalOptimum> optima;
  if (is_sampled()) {
    for (int k = 0; k < std::min(kRefined, count_of(found)); ++k) {
      if (found[k].is_regular() && found[k].value > found[0].value - 20)
        insert_optimum(full_.optimize_from(found[k].theta, options), optima);
    }
    if (optima.empty() || !optima[0].converged() || !found[0].is_regular())
      insert_optimum(optimize_first(), optima);
  } else {
    optima = std::move(found);
  }
  if (thorough && !is_cut_short) slide_rough(optima);
  return optima;
}

LocalOptimum Search::optimize_on_subsample(const Vector& theta, bool is_regressed) {
  const AscentOptions& asked = plan_.request.options;
  const AscentOptions options = {AscentMethod::kNewton, asked.tolerance, 0, asked.trace};
  return subsample_search_.optimize_from(theta, options,
                                         is_regressed ? plan_.starts->regressed : Flags());
}

void Search::search_subsample(const Vector& start, std::vector<LocalOptimum>& found) {
  int agreeing = 1;
  const auto add = [&](LocalOptimum optimum) {
    const bool exists = optimum.status < LikelihoodStatus::kUnbounded;
    if (exists && !optimum.is_regular() && subsample_search_.is_noise(optimum.theta)) return;
    const bool is_top =
        optimum.is_regular() && std::abs(optimum.value - found[0].value) <= kSameHeight;
    if (insert_optimum(std::move(optimum), found) && is_top) {
      ++agreeing;
    } else if (exists) {
      agreeing =
          -kStartCount;  // There are several maxima, or hard local optimisations: try every start.
    }
  };
  for (int k = 1; k < count_of(regressions_); ++k)
    add(optimize_on_subsample(starts_.candidate(0, regressions_[k]), true));
  for (const Vector& theta : promising_candidates(start)) {
    if (agreeing >= kEnoughAgreeing && found[0].is_allowed && !plan_.starts->is_mixture &&
        !plan_.starts->annotated_expressions.empty())
      break;
    add(optimize_on_subsample(theta, false));
  }
  // A mixture whose components either collapse or vanish has no proper maximum.
  const auto collapses = [](const LocalOptimum& optimum) {
    return optimum.status == LikelihoodStatus::kUnbounded;
  };
  const auto is_regular = [](const LocalOptimum& optimum) { return optimum.is_regular(); };
  const auto collapsed = std::find_if(found.begin(), found.end(), collapses);
  if (plan_.starts->is_mixture && collapsed != found.end() &&
      std::none_of(found.begin(), collapsed, is_regular)) {
    found.erase(found.begin(), collapsed);
  }
}

// The next two plain candidates, and then those of the rest with the highest likelihood.
std::vector<Vector> Search::promising_candidates(const Vector& start) {
  const StartPlan& how = *plan_.starts;
  const int requested = how.is_mixture ? kMixtureStartCount : kStartCount;
  const int count = how.annotated_expressions.empty() || how.is_mixture ? requested : kCandidates;
  std::vector<std::pair<double, Vector>> scored;
  for (int number = 1; number <= count; ++number) {
    subsample_search_.thread_pool().check();
    const bool builds_on_regression = !regressions_.empty() && number % 2 == 1;
    Vector theta = starts_.candidate(number, builds_on_regression ? regressions_[0] : start);
    const auto is_same = [&](const auto& other) { return other.second == theta; };
    if (std::any_of(scored.begin(), scored.end(), is_same)) continue;
    const double value = subsample_search_.value(theta.data());
    if (std::isfinite(value)) scored.emplace_back(number < 3 ? kInfinity : value, std::move(theta));
  }
  std::stable_sort(scored.begin(), scored.end(),
                   [](const auto& a, const auto& b) { return a.first > b.first; });
  std::vector<Vector> chosen;
  for (auto& [value, theta] : scored) {
    if (count_of(chosen) < requested && !subsample_search_.is_noise(theta))
      chosen.push_back(std::move(theta));
  }
  return chosen;
}

// No slope leads a break point past the rows, so each is tried everywhere, in turn, until none
// moves.
void Search::slide_rough(std::vector<LocalOptimum>& optima) {
  const AscentOptions options = {AscentMethod::kNewton, plan_.request.options.tolerance};
  for (int round = 0; round < 20 && optima[0].status < LikelihoodStatus::kUnbounded; ++round) {
    Vector theta = optima[0].theta;
    for (const int j : plan_.request.rough) {
      if (!full_.bound(j).is_point()) theta[j] = best_place(j, theta);
    }
    if (theta == optima[0].theta) return;
    const double before = optima[0].value;
    insert_optimum(full_.optimize_from(theta, options), optima);
    if (!(optima[0].value > before + kSameHeight)) return;
  }
}

// On a grid over the places that candidates suggest, and then on finer ones around the best.
double Search::best_place(int j, Vector theta) {
  double best = theta[j];
  double height = full_.value(theta.data()) + kSameHeight;
  Range span = {best, best};
  const auto try_at = [&](double place) {
    theta[j] = full_.bound(j).clamp(place);
    const double value = full_.value(theta.data());
    if (value > height && value < kInfinity) {
      best = theta[j];
      height = value + 1e-9;
    }
  };
  for (int number = 3; number < 60; ++number) {
    theta[j] = kNaN;
    const double place = starts_.candidate(number, theta)[j];
    span = {std::min(span.lower, place), std::max(span.upper, place)};
    try_at(place);
  }
  for (int level = 0, points = is_sampled() ? 100 : 1000; level < 7; ++level, points = 60) {
    const double step = (span.upper - span.lower) / points;
    for (int k = 0; k < points; ++k) try_at(span.lower + (k + 0.5) * step);
    span = {best - 4 * step, best + 4 * step};
  }
  return best;
}

}  // namespace thetahat
