// The table of distributions, and draws from them. See R/model-distribution.R.
#include <string>
#include <vector>

#include "dist/distribution.h"

#include "convert.h"

using namespace thetahat;

// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_distributions() {
  constexpr const char* kDomains[] = {"real", "positive", "unit", "count"};
  constexpr const char* kValues[] = {"closed", "open", "whole"};
  Rcpp::List table;
  for (const Distribution* distribution : distributions()) {
    const Signature& signature = distribution->signature();
    std::vector<std::string> names;
    std::vector<std::string> domains;
    Vector defaults;
    for (const Argument& argument : signature.arguments) {
      names.emplace_back(argument.name);
      domains.emplace_back(kDomains[static_cast<int>(argument.domain)]);
      defaults.push_back(argument.preset);
    }
    table[signature.key] = Rcpp::List::create(
        Rcpp::Named("key") = signature.key, Rcpp::Named("name") = signature.name,
        Rcpp::Named("title") = signature.title, Rcpp::Named("names") = names,
        Rcpp::Named("domains") = domains, Rcpp::Named("defaults") = defaults,
        Rcpp::Named("centre") = signature.centre + 1,
        Rcpp::Named("values") = kValues[static_cast<int>(signature.values)],
        Rcpp::Named("support") = Vector{signature.lower.value, signature.upper.value});
  }
  return table;
}

// A draw for each row of the matrix `arguments`.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector cpp_draw(const std::string& key, SEXP arguments, SEXP seed) {
  const Distribution* distribution = find_distribution(key);
  const Matrix values = matrix_from_r(arguments);
  if (distribution == nullptr || values.columns() != distribution->arity()) {
    Rcpp::stop("The arguments match no distribution.");
  }
  RandomStream stream(seed_from_r(seed), 0);
  Vector draws(values.rows());
  Vector row(values.columns());
  for (Index i = 0; i < values.rows(); ++i) {
    for (Index k = 0; k < values.columns(); ++k) row[k] = values(i, k);
    draws[i] = distribution->draw(stream, row.data());
  }
  return to_r(draws);
}
