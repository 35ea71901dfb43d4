// Questions about a posterior that need no model.
#include <algorithm>
#include <boost/random/sobol.hpp>
#include <cmath>
#include <string>

#include "base/random.h"

#include "convert_posterior.h"

using namespace thetahat;

namespace {

// Boost's primitive polynomials, with pseudo-random odd initial numbers in place of its large table
// of them. Any odd numbers give a Sobol sequence.
struct SobolTable : boost::random::default_sobol_table {
  static value_type minit(std::size_t dimension, std::size_t k) {
    RandomStream stream(dimension, k);
    return static_cast<value_type>(stream.uniform() * (2 << k)) | 1U;
  }
};

}  // namespace

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_summarise_draws(SEXP draws, int chains, int threads) {
  ThreadPool thread_pool(threads, poll_r());
  return to_r(summarise_draws(draws_from_r(draws, chains), chains, thread_pool));
}

// `what` is "density", "cdf" or "quantile".
// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector cpp_curve(SEXP curve, const std::string& what, SEXP at) {
  const Curve own = curve_from_r(curve);
  const Vector values = vector_from_r(at);
  if (what == "quantile") return to_r(own.quantile(values));
  return to_r(what == "cdf" ? own.cdf(values) : own.density(values));
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_quadrature_points(SEXP quadrature, SEXP uniform) {
  const Quadrature own = quadrature_from_r(quadrature);
  const Matrix points = matrix_from_r(uniform);
  check_consistent(points.columns() == count_of(own.marginals), "The posterior");
  return to_r(own.from_uniform(points));
}

// Points in the unit cube: random ones from `seed`, or without it Sobol's. Then `count` should be a
// power of two, and each of the first thousand columns holds the midpoints of equal cells.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix cpp_uniform_points(int count, int dimension, SEXP seed) {
  check_consistent(count >= 0 && dimension >= 0, "The number of draws");
  Rcpp::NumericMatrix out(count, dimension);
  const int even = Rf_isNull(seed) ? std::min(dimension, 1000) : 0;
  if (even > 0) {
    boost::random::sobol_engine<std::uint64_t, 64, SobolTable> sobol(even);
    for (int i = 0; i < count; ++i) {
      for (int j = 0; j < even; ++j) {
        out(i, j) = (i == 0 ? 0 : static_cast<double>(sobol() >> 11) * 0x1p-53) + 0.5 / count;
      }
    }
  }
  RandomStream random(Rf_isNull(seed) ? 0 : seed_from_r(seed), 0);
  for (int i = 0; i < count; ++i) {
    for (int j = even; j < dimension; ++j) out(i, j) = random.uniform();
  }
  return out;
}

// The values of the given ranks, which count from 1 and may fall between two. All NA if any is.
// [[Rcpp::export(rng = false)]]
SEXP cpp_order_statistics(SEXP values, SEXP ranks) {
  Vector x = vector_from_r(values);
  Vector result = vector_from_r(ranks);
  const auto is_nan = [](double value) { return std::isnan(value); };
  const bool known = !x.empty() && std::none_of(x.begin(), x.end(), is_nan);
  const bool sorted = known && result.size() > 8;
  if (sorted) std::sort(x.begin(), x.end());
  for (double& rank : result) {
    if (!known || is_nan(rank)) {
      rank = NA_REAL;
      continue;
    }
    const double place = std::clamp(rank, 1.0, static_cast<double>(x.size())) - 1;
    const double share = place - std::floor(place);
    const auto below = x.begin() + static_cast<Index>(place);
    if (!sorted) std::nth_element(x.begin(), below, x.end());
    const double above =
        share == 0 ? *below : (sorted ? below[1] : *std::min_element(below + 1, x.end()));
    rank = above == *below ? above : (1 - share) * *below + share * above;
  }
  return to_r(result);
}
