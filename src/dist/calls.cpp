#include "dist/calls.h"

#include "dist/checked.h"
#include "dist/logs.h"

namespace thetahat {

Expr call_distribution(std::string_view name, const std::vector<Expr>& arguments) {
  const std::vector<Expr>& x = arguments;
  if (name == ".stable_log" && x.size() == 1) return stable_log(x[0]);
  if (name == ".log_between" && x.size() == 4) return log_between(x[0], x[1], x[2], x[3]);
  const std::size_t dot = name.rfind('.');
  const Distribution* distribution = find_distribution(name.substr(dot + 1));
  if (distribution == nullptr || count_of(x) < distribution->arity()) return {};
  const int leading = count_of(x) - distribution->arity();
  const Checked checked(*distribution, x.data() + leading);
  const auto is = [&](std::string_view what, int count) {
    return leading == count && name.substr(0, dot) == what;
  };
  if (is(".density", 1)) return exp(x[0].graph->apply(kLogDensity, {checked.log_density(x[0])}));
  if (is(".log_density", 1)) return checked.log_density(x[0]);
  if (is(".log_density_of_valid", 1)) return checked.log_density_of_valid(x[0]);
  if (is(".log_cdf", 1)) return checked.log_cdf(x[0]);
  if (is(".log_survival", 1)) return checked.log_survival(x[0]);
  if (is(".quantile", 2)) return checked.quantile({x[0], x[1]});
  if (is(".mean", 0)) return checked.mean();
  if (is(".variance", 0)) return checked.variance();
  if (is(".lower", 0)) return checked.lower();
  if (is(".upper", 0)) return checked.upper();
  return {};
}

}  // namespace thetahat
