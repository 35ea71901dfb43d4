#ifndef THETAHAT_CONVERT_CHUNKS_H_
#define THETAHAT_CONVERT_CHUNKS_H_

#include <algorithm>
#include <cmath>
#include <memory>

#include "likelihood/fitter.h"

#include "convert.h"

namespace thetahat {

// `sum` is an R function of what is requested and of the parameters, which adds up what
// cpp_likelihood_share() gives. It remembers its last results, and reading the rows costs far more
// than a Hessian.
class ChunkedLikelihood : public DistantRows {
 public:
  ChunkedLikelihood(SEXP sum, int dimension) : sum_(sum), dimension_(dimension) {}

  std::unique_ptr<Density> clone() const override {
    return std::make_unique<ChunkedLikelihood>(*this);
  }
  int dimension() const override { return dimension_; }

  double value(const double* theta) override {
    const double total = Rf_asReal(field(at(theta), "value"));
    return std::isnan(total) ? -kInfinity : total;
  }

  double gradient(const double* theta, double* gradient) override {
    SymmetricMatrix unused;
    return hessian(theta, gradient, unused);
  }

  double hessian(const double* theta, double* gradient, SymmetricMatrix& hessian) override {
    const Rcpp::List total = at(theta);
    const Vector slopes = vector_from_r(field(total, "gradient"));
    std::copy(slopes.begin(), slopes.end(), gradient);
    hessian = SymmetricMatrix(matrix_from_r(field(total, "hessian")));
    return std::isfinite(Rf_asReal(field(total, "smooth"))) ? value(theta) : -kInfinity;
  }

  SlotGrams grams() override {
    const Rcpp::List total = sum_("grams", R_NilValue);
    const Rcpp::List matrices(field(total, "grams"));
    const Rcpp::IntegerVector offsets(field(total, "offsets"));
    SlotGrams result;
    for (int k = 0; k < offsets.size(); ++k) result[offsets[k]] = matrix_from_r(matrices[k]);
    return result;
  }

  Ranges edges() override {
    const Rcpp::List total = sum_("edges", R_NilValue);
    const Vector lower = vector_from_r(field(total, "lower"));
    const Vector upper = vector_from_r(field(total, "upper"));
    Ranges result;
    for (int j = 0; j < count_of(lower); ++j) result.push_back({lower[j], upper[j]});
    return result;
  }

 private:
  Rcpp::List at(const double* theta) const {
    return sum_("derivatives", Rcpp::NumericVector(theta, theta + dimension_));
  }

  Rcpp::Function sum_;
  int dimension_;
};

}  // namespace thetahat

#endif  // THETAHAT_CONVERT_CHUNKS_H_
