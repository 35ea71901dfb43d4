#include "dist/stirling.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/special.h"

namespace thetahat {
namespace {

// The derivative of this order of log Gamma(x) - (x - 1/2) log x + x - log sqrt(2 pi).
double stirling_rest(int order, double x) {
  if (x >= 12) {
    // Abramowitz and Stegun 6.1.41, differentiated term by term.
    constexpr double kTerms[] = {1.0 / 12,   -1.0 / 360,      1.0 / 1260, -1.0 / 1680,
                                 1.0 / 1188, -691.0 / 360360, 1.0 / 156};
    const double inverse = 1 / x;
    double sum = 0;
    for (int k = 6; k >= 0; --k) {
      double term = kTerms[k];
      for (int j = 0; j < order; ++j) term *= -(2 * k + 1 + j);
      sum = sum * inverse * inverse + term;
    }
    for (int j = 0; j <= order; ++j) sum *= inverse;
    return sum;
  }
  if (order == 0)
    return special::log_gamma(x) - (x - 0.5) * std::log(x) + x - special::kLogRootTwoPi;
  if (order == 1) return special::polygamma(0, x) - std::log(x) + 0.5 / x;
  double power = 1 / x;  // The derivative of log x of order - 1.
  for (int j = 1; j < order - 1; ++j) power *= -j / x;
  return special::polygamma(order - 1, x) - power * (1 + 0.5 * (order - 1) / x);
}

// Counts repeat, so the few distinct values of size + count in a block are each computed once.
void run_stirling_rest(const Operand* x, double* out, int count) {
  constexpr int kRemembered = 16;
  std::array<double, kRemembered> arguments{};
  std::array<double, kRemembered> results{};
  arguments.fill(kNaN);
  const auto order = static_cast<int>(x[1][0]);
  for (int i = 0; i < count; ++i) {
    const double at = x[0][i];
    if (!(at >= 0 && at < kRemembered)) {
      out[i] = at > 0 ? stirling_rest(order, at) : kNaN;
      continue;
    }
    const auto place = static_cast<int>(at);
    if (arguments[place] != at) results[place] = stirling_rest(order, arguments[place] = at);
    out[i] = results[place];
  }
}

Expr stirling_rest_partial(Expr self, int);

const Operation kStirlingRest = {"stirling_rest", 2, run_stirling_rest, stirling_rest_partial, 10};

Expr stirling_rest(int order, Expr x) {
  return x.graph->apply(kStirlingRest, {x, x.graph->constant(order)});
}

Expr stirling_rest_partial(Expr self, int) {
  return stirling_rest(static_cast<int>(self.argument(1).node().constant) + 1, self.argument(0));
}

void run_log_factorial(const Operand* x, double* out, int count) {
  static const std::array<double, 256> table = [] {
    std::array<double, 256> values{};
    for (int n = 0; n < count_of(values); ++n) values[n] = special::log_gamma(n + 1);
    return values;
  }();
  for (int i = 0; i < count; ++i) {
    const double y = x[0][i];
    const int whole = y >= 0 && y < count_of(table) ? static_cast<int>(y) : 0;
    out[i] = y == whole ? table[whole] : special::log_gamma(y + 1);
  }
}

Expr log_factorial_partial(Expr self, int) { return polygamma(0, self.argument(0) + 1); }

const Operation kLogFactorial = {"lfactorial", 1, run_log_factorial, log_factorial_partial, 10};

}  // namespace

Expr log_rising_ratio(Expr s, Term y) {
  return (s + y - 0.5) * log1p(y / s) - y + (stirling_rest(0, s + y) - stirling_rest(0, s));
}

Expr log_beta(Expr a, Expr b) {
  const Expr small = minimum(a, b);
  const Expr large = select(less_equal(a, b), b, a);
  return log_gamma(small) - small * log(large) - log_rising_ratio(large, small);
}

double log_beta(double a, double b) {
  const double small = std::min(a, b);
  const double large = std::max(a, b);
  return special::log_gamma(small) - small * std::log(large) + small -
         (a + b - 0.5) * std::log1p(small / large) - stirling_rest(0, a + b) +
         stirling_rest(0, large);
}

Expr log_factorial(Expr y) { return y.graph->apply(kLogFactorial, {y}); }

}  // namespace thetahat
