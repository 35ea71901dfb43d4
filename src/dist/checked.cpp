#include "dist/checked.h"

#include <cmath>

namespace thetahat {
namespace {

void run_supported(const Operand* x, double* out, int count) {
  for (int i = 0; i < count; ++i) {
    out[i] = x[1][i] >= 0 ? x[0][i] : x[1][i] < 0 ? -kInfinity : kNaN;
  }
}

void run_within(const Operand* x, double* out, int count) {
  for (int i = 0; i < count; ++i)
    out[i] = x[0][i] >= x[1][0] && x[0][i] <= x[2][0] ? x[0][i] : kNaN;
}

Expr supported_partial(Expr self, int k) {
  return k == 0 ? less_equal(0, self.argument(1)) : self.graph->constant(0);
}

Expr within_partial(Expr self, int k) { return self.graph->constant(k == 0 ? 1 : 0); }

// The inverse of a link needs no test, and stays visible to dist/logs.h.
bool is_probability(Expr a) {
  if (a.is(kLogistic) || a.is(kNormalCdf)) return true;
  if (!a.is(kNegate) || !a.argument(0).is(kExpm1)) return false;
  const Expr power = a.argument(0).argument(0);
  return power.is(kNegate) && power.argument(0).is(kExp);
}

Expr in_domain(Expr a, Domain domain) {
  if (domain == Domain::kReal || is_probability(a)) return a;
  if (domain == Domain::kUnit) return within(a, 0, 1);
  return a.is(kExp) ? a : within(a, 0, kInfinity);
}

}  // namespace

const Operation kSupported = {"supported", 2, run_supported, supported_partial, 0.7};
const Operation kWithin = {"within", 3, run_within, within_partial, 0.7};

Expr within(Expr a, double lower, double upper) {
  return a.graph->apply(kWithin, {a, a.graph->constant(lower), a.graph->constant(upper)});
}

double Distribution::draw(RandomStream& stream, const double* a) const {
  for (int k = 0; k < arity(); ++k) {
    const Domain domain = signature_.arguments[k].domain;
    const bool valid = domain == Domain::kReal    ? std::isfinite(a[k])
                       : domain == Domain::kUnit  ? a[k] >= 0 && a[k] <= 1
                       : domain == Domain::kCount ? a[k] >= 0 && a[k] < 0x1p53
                                                  : a[k] >= 0;
    if (!valid) return kNaN;
  }
  return draw_valid(stream, a);
}

Checked::Checked(const Distribution& distribution, const Expr* arguments)
    : distribution_(distribution) {
  for (const Argument& argument : distribution.signature().arguments) {
    arguments_.push_back(in_domain(*arguments++, argument.domain));
  }
}

Expr Checked::end(const SupportEnd& end) const {
  return end.argument >= 0 ? arguments_[end.argument] : arguments_[0].graph->constant(end.value);
}

Expr Checked::supported(Expr value, Expr y, bool test_data) const {
  const auto test = [&](Expr slack) {
    if (test_data || slack.node().uses_parameters) {
      value = y.graph->apply(kSupported, {value, slack});
    }
  };
  if (test_data && distribution_.signature().values == Values::kWhole) {
    value = select(equal(y, floor(y)), value, -kInfinity);
  }
  if (!lower().is(-kInfinity)) test(y - lower());
  if (!upper().is(kInfinity)) test(upper() - y);
  return value;
}

Expr Checked::log_density(Expr y) const {
  return supported(distribution_.log_density(y, arguments_.data()), y, true);
}

Expr Checked::log_density_of_valid(Expr y) const {
  return supported(distribution_.log_density(y, arguments_.data()), y, false);
}

Expr Checked::log_tail(Expr y, bool upper_tail) const {
  const bool whole = distribution_.signature().values == Values::kWhole;
  const Expr at = whole ? floor(y) : y;
  const Expr inside = upper_tail ? distribution_.log_survival(at, arguments_.data())
                                 : distribution_.log_cdf(at, arguments_.data());
  const Expr before = whole ? less(at, lower()) : less_equal(at, lower());
  return select(before, upper_tail ? 0 : -kInfinity,
                select(less(at, upper()), inside, upper_tail ? -kInfinity : 0));
}

Expr Checked::log_cdf(Expr y) const { return log_tail(y, false); }
Expr Checked::log_survival(Expr y) const { return log_tail(y, true); }

Expr Checked::quantile(Tails p) const {
  const Expr inside =
      distribution_.quantile({within(p.below, 0, 1), within(p.above, 0, 1)}, arguments_.data());
  return select(equal(p.below, 0), lower(), select(equal(p.above, 0), upper(), inside));
}

}  // namespace thetahat
