#include "dist/logs.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "dist/checked.h"
#include "expr/structure.h"

namespace thetahat {
namespace {

constexpr double kLogHalf = -0.693147180559945309417;

// The larger argument, or 0 if that is infinite. It cancels from the result, so it has no
// derivative.
void run_common_exponent(const Operand* x, double* out, int count) {
  for (int i = 0; i < count; ++i) {
    const double larger = x[0][i] > x[1][i] ? x[0][i] : x[1][i];
    out[i] = std::isfinite(larger) ? larger : 0;
  }
}

void run_copy(const Operand* x, double* out, int count) { std::copy_n(x[0].values, count, out); }

Expr copy_partial(Expr self, int) { return self.graph->constant(1); }

const Operation kCommonExponent = {"common_exponent", 2, run_common_exponent, nullptr, 1};

// factor * exp(exponent)
struct Scaled {
  Expr factor;
  Expr exponent;
  bool has_density = false;

  bool is_plain() const { return exponent.is(0); }
  Expr live_exponent() const { return select(equal(factor, 0), -kInfinity, exponent); }
  Expr over(Expr common) const { return times(factor, exp(exponent - common)); }
};

class Scaler {
 public:
  Scaled of(Expr a) {
    const auto found = known_.find(a.id);
    return found != known_.end() ? found->second : known_[a.id] = split(a);
  }

 private:
  Scaled split(Expr a) {
    const Expr one = a.graph->constant(1);
    const Scaled plain = {a, a.graph->constant(0)};
    if (a.is(kExp)) return {one, a.argument(0), a.argument(0).is(kLogDensity)};
    if (a.is(kLogistic) || a.is(kNormalCdf)) return {one, log_probability(a)};
    if (a.is(kPow)) {
      const Scaled base = of(a.argument(0));
      const Expr power = a.argument(1);
      if (base.is_plain()) return plain;
      return {base.factor.is(1) ? one : pow(base.factor, power), times(power, base.exponent),
              base.has_density};
    }
    const bool is_product = a.is(kMultiply) || a.is(kDivide);
    if (!is_product && !a.is(kAdd) && !a.is(kSubtract) && !a.is(kSelect)) return plain;
    const int first = a.is(kSelect) ? 1 : 0;
    const Scaled x = of(a.argument(first));
    const Scaled y = of(a.argument(first + 1));
    if (x.is_plain() && y.is_plain()) return plain;
    const bool has_density = x.has_density || y.has_density;
    if (a.is(kSelect)) {
      return {select(a.argument(0), x.factor, y.factor),
              select(a.argument(0), x.exponent, y.exponent), has_density};
    }
    if (a.is(kMultiply)) {
      return {weight(x, y) * weight(y, x), x.exponent + y.exponent, has_density};
    }
    if (a.is(kDivide)) return {x.factor / y.factor, x.exponent - y.exponent, has_density};
    if (a.is(kSubtract) && a.argument(0).is(1)) return complement(a.argument(1), plain);
    const Expr common = a.graph->apply(kCommonExponent, {x.live_exponent(), y.live_exponent()});
    const Expr sum = a.is(kAdd) ? x.over(common) + y.over(common) : x.over(common) - y.over(common);
    return {sum, common, has_density};
  }

  // The factor of `x`, tested if it is the weight of a density. In 1 - p, p is a probability.
  static Expr weight(const Scaled& x, const Scaled& other) {
    const Expr w = x.factor;
    if (!other.has_density || !x.is_plain() || !w.node().uses_parameters) return w;
    if (w.is(kSubtract) && w.argument(0).is(1)) return 1 - within(w.argument(1), 0, 1);
    return within(w, 0, kInfinity);
  }

  static Scaled complement(Expr p, const Scaled& plain) {
    if (p.is(kExp)) return {-expm1(p.argument(0)), plain.exponent};
    if (p.is(kLogistic) || p.is(kNormalCdf)) return {p.graph->constant(1), log_complement(p)};
    return plain;
  }

  std::map<int, Scaled> known_;
};

}  // namespace

const Operation kLogDensity = {"log_density", 1, run_copy, copy_partial, 0.15};

bool holds_density(Expr a) {
  const Flags needed = nodes_needed({a});
  for (int id = 0; id <= a.id; ++id) {
    if (needed[id] && a.graph->at(id).is(kLogDensity)) return true;
  }
  return false;
}

Expr log_probability(Expr p) {
  if (p.is(kLogistic)) return -log1pexp(-p.argument(0));
  if (p.is(kNormalCdf)) return log_normal_cdf(p.argument(0));
  return log(p);
}

Expr log_complement(Expr p) {
  if (p.is(kLogistic)) return -log1pexp(p.argument(0));
  if (p.is(kNormalCdf)) return log_normal_cdf(-p.argument(0));
  if (p.is(kNegate) && p.argument(0).is(kExpm1)) return p.argument(0).argument(0);
  return log1p(-p);
}

Expr log_below(Tails p) { return select(less(p.below, p.above), log(p.below), log1p(-p.above)); }
Expr log_above(Tails p) { return log_below({p.above, p.below}); }

// Maechler (2012), "Accurately computing log(1 - exp(-|a|))".
Expr log1mexp(Expr a) { return select(less(kLogHalf, a), log(-expm1(a)), log1p(-exp(a))); }

Expr log_extreme_cdf(Expr t) { return select(less(t, -20), t - 0.5 * exp(t), log1mexp(-exp(t))); }

Expr log_between(Expr log_cdf_a, Expr log_cdf_b, Expr log_survival_a, Expr log_survival_b) {
  const Expr low = less(log_cdf_a, kLogHalf);
  const Expr outer = select(low, log_cdf_b, log_survival_a);
  const Expr inner = select(low, log_cdf_a, log_survival_b);
  return select(equal(inner, -kInfinity), outer, outer + log1mexp(inner - outer));
}

Expr stable_log(Expr a) {
  const Scaled scaled = Scaler().of(a);
  return log(scaled.factor) + scaled.exponent;
}

}  // namespace thetahat
