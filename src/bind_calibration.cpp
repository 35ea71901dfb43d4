// Inverse prediction. See R/infer-invert.R.
#include <vector>

#include "diagnose/calibration.h"

#include "convert.h"

using namespace thetahat;
using Rcpp::Named;

namespace {

template <typename Result, typename Item, typename Get>
Result each(const std::vector<Item>& items, Get get) {
  return Result(items.begin(), items.end(), get);
}

}  // namespace

// band(readings, x) gives the matrix that Band describes. grid() gives nodes `x`, of which those
// from `first` to `last` span the data or the user's range. `covered` is the span of the data, or
// NULL if the search must keep to the user's range.
// [[Rcpp::export(rng = false)]]
SEXP cpp_calibrate(SEXP readings, const Rcpp::Function& band, bool shared,
                   const Rcpp::Function& grid, SEXP covered) {
  const Vector y = vector_from_r(readings);
  const Vector ends = vector_from_r(covered);
  const bool open = ends.size() == 2;
  const double reach = open ? (ends[1] - ends[0]) / 2 : 0;
  const Band evaluate = [&](const std::vector<int>& numbers, const Vector& x) {
    const auto from_one = each<Rcpp::IntegerVector>(numbers, [](int number) { return number + 1; });
    const Rcpp::NumericMatrix values(band(from_one, to_r(x)));
    if (values.nrow() != count_of(x) || values.ncol() != 3) Rcpp::stop("The band does not match.");
    return matrix_from_r(values);
  };
  ThreadPool thread_pool(1, poll_r());
  Calibration found;
  if (!open || !calibrate_line(y, evaluate, shared, ends[0] + reach, reach, found)) {
    const Rcpp::RObject made(grid());
    const CalibrationGrid nodes{vector_from_r(field(made, "x")),
                                Rf_asInteger(field(made, "first")) - 1,
                                Rf_asInteger(field(made, "last")) - 1, open};
    found = calibrate(y, evaluate, shared, nodes, thread_pool);
  }
  const auto reading = [](const auto& item) { return item.reading + 1; };
  using Numbers = Rcpp::NumericVector;
  const Rcpp::List roots = Rcpp::List::create(
      Named("reading") = each<Rcpp::IntegerVector>(found.roots, reading),
      Named("estimate") = each<Numbers>(found.roots, [](const auto& root) { return root.x; }));
  const Rcpp::List pieces = Rcpp::List::create(
      Named("reading") = each<Rcpp::IntegerVector>(found.pieces, reading),
      Named("lower") = each<Numbers>(found.pieces, [](const auto& piece) { return piece.lower; }),
      Named("upper") = each<Numbers>(found.pieces, [](const auto& piece) { return piece.upper; }));
  return Rcpp::List::create(
      Named("roots") = roots, Named("pieces") = pieces,
      Named("margins") = each<Numbers>(found.roots, [](const auto& root) { return root.margin; }));
}

// For each column of `curves`, where it equals that element of `y`.
// [[Rcpp::export(rng = false)]]
SEXP cpp_nearest_crossings(SEXP grid, const Rcpp::NumericMatrix& curves, SEXP y, double near) {
  const Vector x = vector_from_r(grid);
  Vector result = vector_from_r(y);
  if (curves.nrow() != count_of(x) || curves.ncol() != count_of(result) || x.size() < 2) {
    Rcpp::stop("The curves do not match.");
  }
  for (int k = 0; k < count_of(result); ++k) {
    result[k] = nearest_crossing(x, curves.begin() + Index{k} * curves.nrow(), result[k], near);
  }
  return to_r(result);
}
