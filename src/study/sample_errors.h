// An ErrorModel for each of many samples of the rows.
#ifndef THETAHAT_STUDY_SAMPLE_ERRORS_H_
#define THETAHAT_STUDY_SAMPLE_ERRORS_H_

#include <utility>
#include <vector>

#include "errors/error_model.h"

namespace thetahat {

// One for each thread. `series` and `times` are borrowed, run over the rows of the data, and are
// needed only with AR(1) errors, whose gaps and unit of time then come from each sample.
class SampleErrors {
 public:
  SampleErrors(ErrorModel model, const double* series, const double* times, bool counts_rows)
      : model_(std::move(model)), series_(series), times_(times), counts_rows_(counts_rows) {}

  const ErrorModel& model() const { return model_; }

  // Points `view` at its rows in the order of time. False if those cannot have the model's
  // correlation, or leave no room to estimate it beside `rank` coefficients.
  bool prepare(RowView& view, int rank);

 private:
  ErrorModel model_;
  const double* series_;
  const double* times_;
  bool counts_rows_;
  std::vector<int> index_;
  Vector gaps_;
};

// Whether AR(1) errors wander like a random walk.
bool is_unit_correlation(const ErrorModel& model, const ErrorFit& fit);

}  // namespace thetahat

#endif  // THETAHAT_STUDY_SAMPLE_ERRORS_H_
