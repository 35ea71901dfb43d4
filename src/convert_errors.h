// Error models to and from R. See R/fit-error-models.R.
#ifndef THETAHAT_CONVERT_ERRORS_H_
#define THETAHAT_CONVERT_ERRORS_H_

#include <deque>
#include <optional>

#include "study/sample_errors.h"

#include "convert_model.h"

namespace thetahat {

// Reads a result of describe_error_model(), or NULL for none, for data of `total_rows` rows and
// `response_count` responses. The results borrow from that list and from this object.
class ErrorModelFromR {
 public:
  ErrorModelFromR(SEXP description, Index total_rows, int response_count);
  ErrorModelFromR(const ErrorModelFromR&) = delete;
  ErrorModelFromR& operator=(const ErrorModelFromR&) = delete;

  // For one fit, whose first response has `row_count` rows. It may call R.
  ErrorModel get_model(Index row_count);

  // For many fits, on any thread.
  std::optional<SampleErrors> get_sample_errors() const;

  const double* get_sort_keys() const;

 private:
  PrecisionFunction read_precisions(SEXP noise);

  SEXP description_;
  Index total_rows_;
  ErrorModel model_;
  Matrix factor_;
  std::deque<ModelFromR> noise_models_;
  bool calls_host_ = false;
};

Rcpp::List to_r(const ErrorFit& fit);

}  // namespace thetahat

#endif  // THETAHAT_CONVERT_ERRORS_H_
