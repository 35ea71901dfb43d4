// The smaller tail comes from a series or a continued fraction (DLMF 8.7.1, 8.9.2 and 8.17.22), run
// on jets where a derivative in a shape is requested.
#include "dist/incomplete.h"

#include <algorithm>
#include <cmath>

#include "base/special.h"
#include "dist/jet.h"
#include "dist/stirling.h"

namespace thetahat {
namespace {

// The terms needed grow as the square root of the shape, so this serves shapes up to about 1e10.
constexpr int kMaxTerms = 1000000;

double value_of(double x) { return x; }
double value_of(const Jet& x) { return x[Jet::kValue]; }

double size_of(double x) { return std::abs(x); }
double size_of(const Jet& x) {
  double size = 0;
  for (const double part : x.parts) size = std::max(size, std::abs(part));
  return size;
}

double log_of(double x) { return std::log(x); }
Jet log_of(const Jet& x) {
  const double inverse = 1 / value_of(x);
  return x.through(std::log(value_of(x)), inverse, -inverse * inverse);
}

double log_gamma_of(double x) { return special::log_gamma(x); }
Jet log_gamma_of(const Jet& x) {
  const double at = value_of(x);
  return x.through(special::log_gamma(at), special::polygamma(0, at), special::polygamma(1, at));
}

double log_beta_of(double a, double b) { return log_beta(a, b); }
Jet log_beta_of(const Jet& a, const Jet& b) {
  Jet result = log_gamma_of(a) + log_gamma_of(b) - log_gamma_of(a + b);
  result.parts[Jet::kValue] = log_beta(value_of(a), value_of(b));
  return result;
}

double other_tail(double x) {
  return x > -0.7 ? std::log(-std::expm1(x)) : std::log1p(-std::exp(x));
}
Jet other_tail(const Jet& x) {
  const double odds = 1 / std::expm1(-value_of(x));
  return x.through(other_tail(value_of(x)), -odds, -odds * (1 + odds));
}

// The log of first + n_1 / (d_1 + n_2 / (d_2 + ...)), by Lentz's method. terms(k) gives n_k and
// d_k.
template <typename Number, typename Terms>
Number log_continued_fraction(Number first, Terms terms) {
  Number value = first;
  Number forward = first;
  Number backward = 0;
  for (int k = 1, quiet = 0; k < kMaxTerms; ++k) {
    const auto [numerator, denominator] = terms(k);
    backward = 1.0 / (denominator + numerator * backward);
    forward = denominator + numerator / forward;
    const Number change = forward * backward;
    value = value * change;
    quiet = size_of(change - 1.0) > 2 * kEpsilon ? 0 : quiet + 1;
    if (quiet == 2) return log_of(value);
  }
  return kNaN;
}

template <typename Number>
Number gamma_tail(Tail tail, double x, Number a) {
  const double shape = value_of(a);
  if (!(x >= 0 && shape > 0 && shape < kInfinity)) return kNaN;
  if (x == 0 || x == kInfinity) return (x == 0) == (tail == Tail::kLower) ? -kInfinity : 0;
  const Number front = std::log(x) * a - x - log_gamma_of(a);
  if (x > shape + 1) {
    const Number upper = front - log_continued_fraction(x + 1 - a, [&](double k) {
                           return std::pair<Number, Number>(k * (a - k), x + (2 * k + 1) - a);
                         });
    return tail == Tail::kUpper ? upper : other_tail(upper);
  }
  Number term = 1;
  Number sum = 1;
  for (int k = 1; size_of(term) > 0.1 * kEpsilon * value_of(sum); ++k) {
    if (k == kMaxTerms) return kNaN;
    term = term * (x / (a + k));
    sum = sum + term;
  }
  const Number lower = front + log_of(sum) - log_of(a);
  return tail == Tail::kLower ? lower : other_tail(lower);
}

double log_logistic(double u) { return std::min(u, 0.0) - std::log1p(std::exp(-std::abs(u))); }

template <typename Number>
Number small_beta_tail(double logit, Number a, Number b) {
  const double log_x = log_logistic(logit);
  const double x = std::exp(log_x);
  const Number fraction = log_continued_fraction(Number(1), [&](int k) {
    const int half = k / 2;
    const double m = half;
    const Number top = k % 2 == 0 ? (m * x) * (b - m) : -x * ((a + m) * (a + b + m));
    return std::pair<Number, Number>(top / ((a + (k - 1)) * (a + k)), 1);
  });
  return log_x * a + log_logistic(-logit) * b - log_beta_of(a, b) - log_of(a) - fraction;
}

template <typename Number>
Number lower_beta_tail(double logit, Number a, Number b) {
  const double first = value_of(a);
  const double second = value_of(b);
  if (std::isnan(logit) || !(first > 0 && second > 0 && first + second < kInfinity)) return kNaN;
  if (std::isinf(logit)) return logit < 0 ? -kInfinity : 0;
  if (logit < std::log((first + 1) / (second + 1))) return small_beta_tail(logit, a, b);
  return other_tail(small_beta_tail(-logit, b, a));
}

// The operations' last argument is the part of the jet.
int part_of(Expr self) { return static_cast<int>(self.argument(3).node().constant); }

// (x, a, tail, part)
void run_gamma_tail(const Operand* x, double* out, int count) {
  const Tail tail = x[2][0] == 0 ? Tail::kLower : Tail::kUpper;
  const auto part = static_cast<int>(x[3][0]);
  for (int i = 0; i < count; ++i) {
    out[i] = part == Jet::kValue ? gamma_tail(tail, x[0][i], x[1][i])
                                 : gamma_tail(tail, x[0][i], Jet(x[1][i], 1))[part];
  }
}

// (logit, a, b, part)
void run_beta_tail(const Operand* x, double* out, int count) {
  const auto part = static_cast<int>(x[3][0]);
  for (int i = 0; i < count; ++i) {
    out[i] = part == Jet::kValue
                 ? lower_beta_tail(x[0][i], x[1][i], x[2][i])
                 : lower_beta_tail(x[0][i], Jet(x[1][i], 1, 0), Jet(x[2][i], 0, 1))[part];
  }
}

Expr with_part(Expr self, int part) {
  return self.graph->apply(*self.node().operation, {self.argument(0), self.argument(1),
                                                    self.argument(2), self.graph->constant(part)});
}

// In the first argument, the derivative of a log tail T is h = +-exp(log f - T), and that of its
// derivative T' in a shape is h ((log f)' - T').
Expr tail_partial(Expr self, int k, Expr log_density, double direction, Expr density_slope) {
  const int part = part_of(self);
  if (part > Jet::kB) return self.graph->constant(kNaN);
  if (k > 0) return with_part(self, part == Jet::kValue ? k : part + k + 1);
  const Expr hazard = times(direction, exp(log_density - with_part(self, Jet::kValue)));
  return part == Jet::kValue ? hazard : times(hazard, density_slope - self);
}

Expr gamma_tail_partial(Expr self, int k) {
  const Expr x = self.argument(0);
  const Expr a = self.argument(1);
  return tail_partial(self, k, log_gamma_density(x, a), self.argument(2).is(0) ? 1 : -1,
                      log(x) - polygamma(0, a));
}

Expr beta_tail_partial(Expr self, int k) {
  const Expr logit = self.argument(0);
  const Expr a = self.argument(1);
  const Expr b = self.argument(2);
  const bool in_a = part_of(self) == Jet::kA;
  return tail_partial(
      self, k, log_logit_beta_density(logit, a, b), 1,
      polygamma(0, a + b) - polygamma(0, in_a ? a : b) - log1pexp(in_a ? -logit : logit));
}

const Operation kGammaTail = {"gamma_tail", 4, run_gamma_tail, gamma_tail_partial, 200};
const Operation kBetaTail = {"beta_tail", 4, run_beta_tail, beta_tail_partial, 400};

}  // namespace

Expr log_gamma_tail(Tail tail, Expr x, Expr a) {
  Graph& graph = *x.graph;
  return graph.apply(kGammaTail,
                     {x, a, graph.constant(tail == Tail::kLower ? 0 : 1), graph.constant(0)});
}

Expr log_beta_tail(Tail tail, Expr logit, Expr a, Expr b) {
  if (tail == Tail::kUpper) return log_beta_tail(Tail::kLower, -logit, b, a);
  return a.graph->apply(kBetaTail, {logit, a, b, a.graph->constant(0)});
}

double log_gamma_tail(Tail tail, double x, double a) { return gamma_tail(tail, x, a); }

double log_beta_tail(Tail tail, double logit, double a, double b) {
  return tail == Tail::kLower ? lower_beta_tail(logit, a, b) : lower_beta_tail(-logit, b, a);
}

Expr log_gamma_density(Expr x, Expr a) { return xlogy(a - 1, x) - x - log_gamma(a); }

Expr log_logit_beta_density(Expr logit, Expr a, Expr b) {
  return -(a * log1pexp(-logit) + b * log1pexp(logit) + log_beta(a, b));
}

Expr log_gamma_tail_slope(Tail tail, Expr x, Expr a) {
  Graph& graph = *x.graph;
  return graph.apply(kGammaTail,
                     {x, a, graph.constant(tail == Tail::kLower ? 0 : 1), graph.constant(Jet::kA)});
}

Expr log_beta_tail_slope(int shape, Expr logit, Expr a, Expr b) {
  return a.graph->apply(kBetaTail, {logit, a, b, a.graph->constant(Jet::kA + shape)});
}

}  // namespace thetahat
