#include <map>
#include <string>

#include "base/special.h"
#include "base/vector_math.h"
#include "convert.h"

// One of the core's mathematical functions by name, for the tests.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector cpp_math(const std::string& name, SEXP x, int order = 0) {
  namespace special = thetahat::special;
  const thetahat::VectorMath& math = thetahat::vector_math();
  const std::map<std::string, thetahat::VectorMath::Function> kernels = {
      {"exp", math.exp},           {"log", math.log},          {"log1p", math.log1p},
      {"expm1", math.expm1},       {"sin", math.sin},          {"cos", math.cos},
      {"logistic", math.logistic}, {"log1pexp", math.log1pexp}};
  const std::map<std::string, double (*)(double)> scalars = {
      {"gamma", special::gamma},
      {"log_gamma", special::log_gamma},
      {"normal_cdf", special::normal_cdf},
      {"log_normal_cdf", special::log_normal_cdf},
      {"normal_quantile", special::normal_quantile}};
  thetahat::Vector values = thetahat::vector_from_r(x);
  if (kernels.count(name) > 0) {
    kernels.at(name)(values.data(), values.data(), thetahat::count_of(values));
  } else if (name == "polygamma") {
    for (double& value : values) value = special::polygamma(order, value);
  } else {
    for (double& value : values) value = scalars.at(name)(value);
  }
  return thetahat::to_r(values);
}
