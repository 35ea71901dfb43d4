#include "expr/functions.h"

#include <cmath>

#include "base/special.h"
#include "base/vector_math.h"

namespace thetahat {
namespace {

constexpr double kLogRootTwoPi = 0.918938533204672741780329736405617640;
constexpr int kLargestExpandedPower = 16;

template <VectorMath::Function VectorMath::*kFunction>
void run_vector(const Operand* arguments, double* out, int count) {
  (vector_math().*kFunction)(arguments[0].values, out, count);
}

template <double (*kFunction)(double)>
void run_scalar(const Operand* arguments, double* out, int count) {
  for (int i = 0; i < count; ++i) out[i] = kFunction(arguments[0].values[i]);
}

// The standard functions are overloaded, and their addresses may not be taken.
double plain_tan(double x) { return std::tan(x); }
double plain_asin(double x) { return std::asin(x); }
double plain_acos(double x) { return std::acos(x); }
double plain_atan(double x) { return std::atan(x); }
double plain_sinh(double x) { return std::sinh(x); }
double plain_cosh(double x) { return std::cosh(x); }
double plain_asinh(double x) { return std::asinh(x); }
double plain_acosh(double x) { return std::acosh(x); }
double plain_atanh(double x) { return std::atanh(x); }

void run_atan2(const Operand* arguments, double* out, int count) {
  for (int i = 0; i < count; ++i) out[i] = std::atan2(arguments[0][i], arguments[1][i]);
}

void run_tanh(const Operand* arguments, double* out, int count) {
  const double* x = arguments[0].values;
  for (int i = 0; i < count; ++i) out[i] = -2 * std::abs(x[i]);
  vector_math().expm1(out, out, count);
  for (int i = 0; i < count; ++i) out[i] = std::copysign(out[i] / (out[i] + 2), x[i]);
}

void run_polygamma(const Operand* arguments, double* out, int count) {
  const auto order = static_cast<int>(arguments[1][0]);
  for (int i = 0; i < count; ++i) out[i] = special::polygamma(order, arguments[0][i]);
}

// exp(exponent * log(base)), which is good to about |exponent * log(base)| ulps. The logarithm is
// an argument so that it is computed once a fit when the base is data.
void run_pow(const Operand* arguments, double* out, int count) {
  const Operand base = arguments[0];
  const Operand exponent = arguments[1];
  const Operand log_base = arguments[2];
  if (base.mask == 0 && exponent.mask == 0) {
    out[0] = std::pow(base[0], exponent[0]);
    return;
  }
  kMultiply.evaluate(arguments + 1, out, count);
  vector_math().exp(out, out, count);
  for (int i = 0; i < count; ++i) {
    if (std::isnan(out[i]) && !(std::isfinite(log_base[i]) && std::isnan(exponent[i]))) {
      out[i] = std::pow(base[i], exponent[i]);
    }
  }
}

void run_log_sum_exp(const Operand* arguments, double* out, int count) {
  const Operand a = arguments[0];
  const Operand b = arguments[1];
  // Equal arguments may both be infinite.
  for (int i = 0; i < count; ++i) out[i] = a[i] == b[i] ? 0 : -std::abs(a[i] - b[i]);
  vector_math().log1pexp(out, out, count);
  for (int i = 0; i < count; ++i) out[i] += a[i] > b[i] ? a[i] : b[i];
}

Expr apply(const Operation& operation, Expr a) { return a.graph->apply(operation, {a}); }

Expr log_normal_density(Expr x) { return -0.5 * square(x) - kLogRootTwoPi; }

Expr exp_partial(Expr self, int) { return self; }
Expr log_partial(Expr self, int) { return 1 / self.argument(0); }
Expr log1p_partial(Expr self, int) { return 1 / (1 + self.argument(0)); }
Expr expm1_partial(Expr self, int) { return exp(self.argument(0)); }
Expr sin_partial(Expr self, int) { return cos(self.argument(0)); }
Expr cos_partial(Expr self, int) { return times(-1, sin(self.argument(0))); }
Expr tan_partial(Expr self, int) { return 1 + square(self); }
Expr atan_partial(Expr self, int) { return 1 / (1 + square(self.argument(0))); }
Expr sinh_partial(Expr self, int) { return apply(kCosh, self.argument(0)); }
Expr cosh_partial(Expr self, int) { return apply(kSinh, self.argument(0)); }
Expr asinh_partial(Expr self, int) { return 1 / sqrt(square(self.argument(0)) + 1); }
Expr log1pexp_partial(Expr self, int) { return logistic(self.argument(0)); }
Expr gamma_partial(Expr self, int) { return times(self, polygamma(0, self.argument(0))); }
Expr log_gamma_partial(Expr self, int) { return polygamma(0, self.argument(0)); }
Expr normal_cdf_partial(Expr self, int) { return exp(log_normal_density(self.argument(0))); }
Expr normal_quantile_partial(Expr self, int) { return exp(-log_normal_density(self)); }

Expr atanh_partial(Expr self, int) {
  const Expr x = self.argument(0);
  return 1 / ((1 - x) * (1 + x));
}

Expr asin_partial(Expr self, int k) { return sqrt(atanh_partial(self, k)); }
Expr acos_partial(Expr self, int k) { return times(-1, asin_partial(self, k)); }
Expr acosh_partial(Expr self, int k) { return sqrt(-atanh_partial(self, k)); }

Expr atan2_partial(Expr self, int k) {
  const Expr y = self.argument(0);
  const Expr x = self.argument(1);
  return (k == 0 ? x : -y) / (square(x) + square(y));
}

// p (1 - p) would lose the upper tail.
Expr logistic_partial(Expr self, int) { return times(self, logistic(-self.argument(0))); }

Expr tanh_partial(Expr self, int k) {
  return times(4, logistic_partial(logistic(2 * self.argument(0)), k));
}

Expr log_sum_exp_partial(Expr self, int k) { return exp(self.argument(k) - self); }

Expr log_normal_cdf_partial(Expr self, int) {
  return exp(log_normal_density(self.argument(0)) - self);
}

Expr polygamma_partial(Expr self, int) {
  return polygamma(static_cast<int>(self.argument(1).node().constant) + 1, self.argument(0));
}

Expr pow_partial(Expr self, int k) {
  const Expr base = self.argument(0);
  const Expr exponent = self.argument(1);
  if (k == 2) return self.graph->constant(0);
  if (k == 1) return times(self, self.argument(2));
  // Only a fitted exponent can be trusted not to be exactly 1 or 2 where the base is 0.
  if (!exponent.node().uses_parameters || !self.node().varies_by_row) {
    return times(exponent, pow(base, exponent - 1));
  }
  return times(exponent, times(self, 1 / base));
}

Expr whole_power(Expr base, int power) {
  if (power == 0) return base.graph->constant(1);
  if (power == 1) return base;
  const Expr even = square(whole_power(base, power / 2));
  return power % 2 == 0 ? even : even * base;
}

}  // namespace

const Operation kExp = {"exp", 1, run_vector<&VectorMath::exp>, exp_partial, 1.2};
const Operation kLog = {"log", 1, run_vector<&VectorMath::log>, log_partial, 1.5};
const Operation kLog1p = {"log1p", 1, run_vector<&VectorMath::log1p>, log1p_partial, 2};
const Operation kExpm1 = {"expm1", 1, run_vector<&VectorMath::expm1>, expm1_partial, 2};
const Operation kPow = {"^", 3, run_pow, pow_partial, 2};
const Operation kSin = {"sin", 1, run_vector<&VectorMath::sin>, sin_partial, 2};
const Operation kCos = {"cos", 1, run_vector<&VectorMath::cos>, cos_partial, 2};
const Operation kTan = {"tan", 1, run_scalar<plain_tan>, tan_partial, 20};
const Operation kAsin = {"asin", 1, run_scalar<plain_asin>, asin_partial, 15};
const Operation kAcos = {"acos", 1, run_scalar<plain_acos>, acos_partial, 15};
const Operation kAtan = {"atan", 1, run_scalar<plain_atan>, atan_partial, 10};
const Operation kAtan2 = {"atan2", 2, run_atan2, atan2_partial, 25};
const Operation kSinh = {"sinh", 1, run_scalar<plain_sinh>, sinh_partial, 15};
const Operation kCosh = {"cosh", 1, run_scalar<plain_cosh>, cosh_partial, 10};
const Operation kTanh = {"tanh", 1, run_tanh, tanh_partial, 4};
const Operation kAsinh = {"asinh", 1, run_scalar<plain_asinh>, asinh_partial, 15};
const Operation kAcosh = {"acosh", 1, run_scalar<plain_acosh>, acosh_partial, 15};
const Operation kAtanh = {"atanh", 1, run_scalar<plain_atanh>, atanh_partial, 15};
const Operation kLogistic = {"logistic", 1, run_vector<&VectorMath::logistic>, logistic_partial, 2};
const Operation kLog1pExp = {"log1pexp", 1, run_vector<&VectorMath::log1pexp>, log1pexp_partial, 3};
const Operation kLogSumExp = {"logsumexp", 2, run_log_sum_exp, log_sum_exp_partial, 5};
const Operation kGamma = {"gamma", 1, run_scalar<special::gamma>, gamma_partial, 50};
const Operation kLogGamma = {"lgamma", 1, run_scalar<special::log_gamma>, log_gamma_partial, 30};
const Operation kPolygamma = {"psigamma", 2, run_polygamma, polygamma_partial, 30};
const Operation kNormalCdf = {"pnorm", 1, run_scalar<special::normal_cdf>, normal_cdf_partial, 20};
const Operation kLogNormalCdf = {"log_pnorm", 1, run_scalar<special::log_normal_cdf>,
                                 log_normal_cdf_partial, 30};
const Operation kNormalQuantile = {"qnorm", 1, run_scalar<special::normal_quantile>,
                                   normal_quantile_partial, 20};

Expr exp(Expr a) { return apply(kExp, a); }
Expr log(Expr a) { return a.is(kExp) ? a.argument(0) : apply(kLog, a); }
Expr log1p(Expr a) { return a.is(kExp) ? log1pexp(a.argument(0)) : apply(kLog1p, a); }
Expr expm1(Expr a) { return apply(kExpm1, a); }
Expr sin(Expr a) { return apply(kSin, a); }
Expr cos(Expr a) { return apply(kCos, a); }
Expr atan(Expr a) { return apply(kAtan, a); }
Expr xlogy(Term x, Expr y) { return times(x, log(y)); }
Expr logistic(Expr a) { return apply(kLogistic, a); }
Expr log1pexp(Expr a) { return apply(kLog1pExp, a); }
Expr log_sum_exp(Expr a, Expr b) { return a.graph->apply(kLogSumExp, {a, b}); }
Expr log_gamma(Expr a) { return apply(kLogGamma, a); }
Expr normal_cdf(Expr a) { return apply(kNormalCdf, a); }
Expr log_normal_cdf(Expr a) { return apply(kLogNormalCdf, a); }
Expr normal_quantile(Expr p) { return apply(kNormalQuantile, p); }

Expr polygamma(int order, Expr a) {
  return a.graph->apply(kPolygamma, {a, a.graph->constant(order)});
}

Expr pow(Term base, Term exponent) {
  Graph* graph = base.expr.graph != nullptr ? base.expr.graph : exponent.expr.graph;
  const Expr x = base.in(graph);
  const Expr y = exponent.in(graph);
  if (y.node().kind == NodeKind::kConstant) {
    const double power = y.node().constant;
    const double size = std::abs(power);
    if (size <= kLargestExpandedPower && 2 * size == std::floor(2 * size)) {
      const Expr whole = whole_power(x, static_cast<int>(size));
      const Expr positive = size == std::floor(size) ? whole : whole * sqrt(x);
      return power < 0 ? 1 / positive : positive;
    }
  }
  return graph->apply(kPow, {x, y, log(x)});
}

}  // namespace thetahat
