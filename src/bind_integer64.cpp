// Columns of class integer64. bit64 keeps each integer in the bits of a double, with the least
// integer for NA.
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "convert.h"

using namespace thetahat;

namespace {

constexpr std::int64_t kMissingInteger64 = INT64_MIN;

std::int64_t read_integer64(double bits) {
  std::int64_t value = 0;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

}  // namespace

// The nearest doubles.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector cpp_integer64_values(const Rcpp::NumericVector& column) {
  Rcpp::NumericVector values(Rcpp::no_init(column.size()));
  std::transform(column.begin(), column.end(), values.begin(), [](double bits) {
    const std::int64_t value = read_integer64(bits);
    return value == kMissingInteger64 ? NA_REAL : static_cast<double>(value);
  });
  return values;
}

// A factor with a level for each distinct integer, in increasing order and with all its digits.
// [[Rcpp::export(rng = false)]]
Rcpp::IntegerVector cpp_integer64_factor(const Rcpp::NumericVector& column) {
  std::vector<std::int64_t> distinct(column.size());
  std::transform(column.begin(), column.end(), distinct.begin(), read_integer64);
  distinct.erase(std::remove(distinct.begin(), distinct.end(), kMissingInteger64), distinct.end());
  std::sort(distinct.begin(), distinct.end());
  distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
  Rcpp::IntegerVector codes(Rcpp::no_init(column.size()));
  std::transform(column.begin(), column.end(), codes.begin(), [&](double bits) {
    const std::int64_t value = read_integer64(bits);
    const auto found = std::lower_bound(distinct.begin(), distinct.end(), value);
    return value == kMissingInteger64 ? NA_INTEGER : static_cast<int>(found - distinct.begin()) + 1;
  });
  Rcpp::CharacterVector levels(distinct.size());
  for (int k = 0; k < count_of(distinct); ++k) levels[k] = std::to_string(distinct[k]);
  codes.attr("levels") = levels;
  codes.attr("class") = "factor";
  return codes;
}
