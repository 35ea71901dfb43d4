#include "bayes/closed_form.h"

#include <algorithm>
#include <cmath>

namespace thetahat {
namespace {

// exact_normal() puts sigma last.
void place_noise(int sigma, BayesFit& out) {
  const auto found = std::find(out.free.begin(), out.free.end(), sigma);
  if (found == out.free.end()) return;
  const auto place = static_cast<int>(found - out.free.begin());
  Exact& exact = out.exact;
  for (int& j : exact.improper) j = j == count_of(out.free) - 1 ? place : j + (j >= place ? 1 : 0);
  if (exact.closed_forms.empty()) return;
  const auto move = [&](auto& items) {
    std::rotate(items.begin() + place, items.end() - 1, items.end());
  };
  move(exact.closed_forms);
  move(exact.mode);
  move(exact.prior_weight);
}

// Sets the mean, median and covariance from the closed forms.
void set_moments(BayesFit& out) {
  const std::vector<ClosedFormMarginal>& closed_forms = out.exact.closed_forms;
  const Matrix scale = out.exact.root.form_covariance();
  std::vector<int> linear;
  out.covariance.reset(count_of(out.free), count_of(out.free));
  for (int j = 0; j < count_of(out.free); ++j) {
    out.mean.push_back(closed_forms[j].mean());
    out.median.push_back(closed_forms[j].quantile(0.5));
    out.covariance(j, j) = std::pow(closed_forms[j].sd(), 2);
    if (closed_forms[j].kind == ClosedFormMarginal::Kind::kStudent) linear.push_back(j);
  }
  for (int b = 0; b < count_of(linear); ++b) {
    const double df = closed_forms[linear[b]].df;
    for (int a = 0; a < count_of(linear); ++a) {
      if (a != b) out.covariance(linear[a], linear[b]) = df > 2 ? scale(a, b) / (1 - 2 / df) : kNaN;
    }
  }
}

}  // namespace

void solve_exactly(BayesTarget& target, BayesFit& out) {
  Exact& exact = out.exact;
  if (const NormalSums* sums = target.sums()) {
    exact = exact_normal(*sums, target.plan().request.normal_priors);
    place_noise(target.plan().form.layout.sigma, out);
  } else {
    Ranges fixing = target.plan().request.ranges;
    for (const int j : out.free) fixing[j] = {};
    Transformed likelihood(target.likelihood(), fixing);
    exact = exact_counts(likelihood, target.plan().request.count_priors);
  }
  out.culprits = exact.improper;
  if (!exact.improper.empty()) out.status = BayesStatus::kImproper;
  if (!exact.improper.empty() || exact.closed_forms.empty()) return;
  out.status = BayesStatus::kFitted;
  out.mode = exact.mode;
  set_moments(out);
}

}  // namespace thetahat
