#include "sample/exact.h"

#include <algorithm>
#include <boost/math/special_functions/gamma.hpp>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/boost_policy.h"
#include "base/dense.h"
#include "base/special.h"
#include "dist/inverse.h"

namespace thetahat {
namespace {

// The mean of sqrt(df / chi-square).
double noise_mean(double df) {
  if (df <= 1) return kInfinity;
  return std::sqrt(df / 2) * boost::math::tgamma_delta_ratio((df - 1) / 2, 0.5, QuietPolicy());
}

// The variance of sqrt(df / chi-square). Its two terms cancel when df is large.
double noise_variance(double df) {
  if (df <= 2) return kInfinity;
  if (df > 1e5) return (0.5 + 15 / (8 * df)) / df;
  return df / (df - 2) - std::pow(noise_mean(df), 2);
}

double log_normaliser(const ClosedFormMarginal& closed_form) {
  if (closed_form.kind == ClosedFormMarginal::Kind::kGamma)
    return special::log_gamma(closed_form.a) - closed_form.a * std::log(closed_form.b);
  return special::log_gamma(closed_form.a) + special::log_gamma(closed_form.b) -
         special::log_gamma(closed_form.a + closed_form.b);
}

// NaN where the density is flat, or unbounded at both ends.
double count_mode(const ClosedFormMarginal& closed_form) {
  if (closed_form.kind == ClosedFormMarginal::Kind::kGamma)
    return std::max(0.0, closed_form.a - 1) / closed_form.b;
  if (closed_form.a > 1 && closed_form.b > 1)
    return (closed_form.a - 1) / (closed_form.a + closed_form.b - 2);
  if (closed_form.a == closed_form.b || (closed_form.a < 1 && closed_form.b < 1)) return kNaN;
  return closed_form.a < closed_form.b ? 0 : 1;
}

// The sum of squares that rounding the response would leave of an exact fit.
double rounding_squares(const NormalSums& sums) {
  Vector fitted(sums.centre.size());
  if (!fitted.empty()) product(sums.factor, sums.centre.data(), fitted.data());
  return kEpsilon * kEpsilon *
         std::inner_product(fitted.begin(), fitted.end(), fitted.begin(), 0.0);
}

// The triangular factor of [X y], for the free coefficients' steps from the centre, with a row
// added for each normal prior.
Matrix stack_priors(const NormalSums& sums, const NormalPriors& priors,
                    const std::vector<int>& free, double sigma) {
  const int size = count_of(sums.centre);
  const int last = count_of(free);
  Matrix stacked(size + last + 1, last + 1);
  for (int j = 0; j < size; ++j) {
    stacked(j, last) += sums.projection[j] / sigma;
    if (priors.sd[j] > 0) continue;
    const double step = (priors.mean[j] - sums.centre[j]) / sigma;
    for (int i = 0; i <= j; ++i) stacked(i, last) -= sums.factor(i, j) * step;
  }
  for (int k = 0; k < last; ++k) {
    const int j = free[k];
    for (int i = 0; i <= j; ++i) stacked(i, k) = sums.factor(i, j) / sigma;
    stacked(size + k, k) = 1 / priors.sd[j];
    stacked(size + k, last) = (priors.mean[j] - sums.centre[j]) / priors.sd[j];
  }
  return triangular_factor(std::move(stacked));
}

}  // namespace

double ClosedFormMarginal::mean() const {
  if (kind == Kind::kStudent) return df > 1 ? a : kNaN;
  if (kind == Kind::kNoise) return b * noise_mean(df);
  return kind == Kind::kBeta ? a / (a + b) : a / b;
}

double ClosedFormMarginal::sd() const {
  if (kind == Kind::kStudent) return df > 2 ? b / std::sqrt(1 - 2 / df) : kInfinity;
  if (kind == Kind::kNoise) return b * std::sqrt(noise_variance(df));
  return kind == Kind::kBeta ? std::sqrt(a * b / (a + b + 1)) / (a + b) : std::sqrt(a) / b;
}

double ClosedFormMarginal::quantile(double probability) const {
  const double above = 1 - probability;
  if (kind == Kind::kBeta)
    return 1 / (1 + std::exp(-logit_beta_quantile(probability, above, a, b)));
  if (kind == Kind::kGamma) return gamma_quantile(probability, above, a) / b;
  if (kind == Kind::kNoise)
    return b * std::sqrt(df / 2 / gamma_quantile(above, probability, df / 2));
  if (std::isinf(df)) return a + b * special::normal_quantile(probability);
  const double outside = 2 * std::min(probability, above);
  const double logit = logit_beta_quantile(outside, 1 - outside, df / 2, 0.5);
  return a + b * std::copysign(std::sqrt(df) * std::exp(-logit / 2), probability - 0.5);
}

Exact exact_normal(const NormalSums& sums, const NormalPriors& priors) {
  std::vector<int> free;
  for (int j = 0; j < count_of(priors.sd); ++j) {
    if (priors.sd[j] > 0) free.push_back(j);
  }
  const int size = count_of(free);
  const bool known = !std::isnan(priors.sigma);
  const double sigma = known ? priors.sigma : 1;
  const Matrix whole = stack_priors(sums, priors, free, sigma);
  const double squares = sums.rest / sigma / sigma + whole(size, size) * whole(size, size);
  const double df = known ? kInfinity : sums.observations - size + priors.power - 1;

  Exact out;
  Matrix upper(size, size);
  for (int k = 0; k < size; ++k) {
    std::copy_n(whole.column(k), k + 1, upper.column(k));
    if (!sums.full_rank && is_dependent(upper, k)) out.improper.push_back(k);
  }
  if (!known && !(df > 0 && squares > rounding_squares(sums))) out.improper.push_back(size);
  if (!out.improper.empty()) return out;

  const double scale = known ? 1 : std::sqrt(squares / df);
  Vector step(whole.column(size), whole.column(size) + size);
  solve_upper(upper, step.data());
  Matrix& root = out.root.global;
  root.reset(size, size);
  for (int k = 0; k < size; ++k) {
    root(k, k) = scale;
    solve_upper(upper, root.column(k));
  }
  out.log_evidence =
      0.5 * (sums.log_weights - squares) - sums.observations * std::log(sigma * std::sqrt(2 * kPi));
  for (int k = 0; k < size; ++k) {
    double spread = 0;
    for (int j = k; j < size; ++j) spread = std::hypot(spread, root(k, j));
    out.mode.push_back(sums.centre[free[k]] + step[k]);
    out.closed_forms.push_back({ClosedFormMarginal::Kind::kStudent, out.mode.back(), spread, df});
    out.prior_weight.push_back(std::pow(spread / priors.sd[free[k]], 2));
    out.log_evidence -= std::log(priors.sd[free[k]] * std::abs(upper(k, k)));
  }
  if (!known) {
    out.closed_forms.push_back({ClosedFormMarginal::Kind::kNoise, 0, scale, df});
    out.mode.push_back(std::sqrt(squares / (sums.observations + priors.power)));
    out.prior_weight.push_back(0);
  }
  return out;
}

Exact exact_counts(Density& likelihood, const std::vector<ClosedFormMarginal>& priors) {
  // The slope is s / x - f or s / x - f / (1 - x). Powers of two scale it exactly.
  constexpr double kTiny = 0x1p-300;
  const int size = count_of(priors);
  const bool beta = priors.at(0).kind == ClosedFormMarginal::Kind::kBeta;
  Vector near_zero(size);
  Vector far(size);
  Exact out;
  const bool possible =
      std::isfinite(likelihood.gradient(Vector(size, kTiny).data(), near_zero.data())) &&
      std::isfinite(likelihood.gradient(Vector(size, beta ? 0.5 : 1 / kTiny).data(), far.data()));
  if (!possible) return out;

  Vector middle;
  out.log_evidence = 0;
  for (int j = 0; j < size; ++j) {
    const double s = std::max(0.0, near_zero[j] * kTiny);
    const double f = std::max(0.0, beta ? s - far[j] / 2 : s * kTiny - far[j]);
    const ClosedFormMarginal& prior = priors[j];
    const ClosedFormMarginal& closed_form =
        out.closed_forms.emplace_back(ClosedFormMarginal{prior.kind, prior.a + s, prior.b + f});
    if (!(closed_form.a > 0 && closed_form.b > 0)) out.improper.push_back(j);
    out.mode.push_back(count_mode(closed_form));
    out.prior_weight.push_back(beta ? (prior.a + prior.b) / (closed_form.a + closed_form.b)
                                    : prior.b / closed_form.b);
    const double x = middle.emplace_back(closed_form.mean());
    out.log_evidence += log_normaliser(closed_form) - log_normaliser(prior) - s * std::log(x) -
                        f * (beta ? std::log1p(-x) : -x);
  }
  out.log_evidence += likelihood.value(middle.data());
  return out;
}

}  // namespace thetahat
