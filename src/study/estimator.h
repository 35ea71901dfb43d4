// Many fits of one prepared model: to groups, resamples, folds or simulated responses.
#ifndef THETAHAT_STUDY_ESTIMATOR_H_
#define THETAHAT_STUDY_ESTIMATOR_H_

#include <functional>
#include <memory>
#include <vector>

#include "base/rows.h"
#include "base/thread_pool.h"
#include "base/types.h"
#include "objective/model.h"

namespace thetahat {

// What one fit sees of one part of the model.
struct PartSample {
  RowView view;
  const double* response = nullptr;  // By row of the data; null for the model's own.
};

struct Sample {
  Index number = 0;  // For an estimator that needs a random stream.
  std::vector<PartSample> parts;
};

// Keep in step with `outcomes` in R.
enum class Outcome {
  kFitted,
  kOnBound,
  kUndetermined,
  kNotConverged,
  kNoMaximum,
  kTooFewRows,
  kNotFinite,
  kConstraintUnmet,
  kUnbounded,
  kImproper
};

// From kTooFewRows on, only `outcome` and `observations` are set.
struct Estimate {
  Outcome outcome = Outcome::kNotFinite;
  Vector theta;
  Matrix covariance;  // NaN where there is none. For least squares, with sigma = 1.
  Vector lower;       // The ends of intervals, where they are not those of Wald.
  Vector upper;
  double deviance = kNaN;
  double observations = 0;
  double inflation = 0;  // Of a linear fit: about how far variances cancel in a prediction.
  int rank = 0;

  void drop_error(int j) {
    for (Index k = 0; k < covariance.rows(); ++k) covariance(j, k) = covariance(k, j) = kNaN;
  }
};

// One for each thread.
class Estimator {
 public:
  virtual ~Estimator() = default;
  virtual void fit(const Sample& sample, Estimate& out) = 0;
};

// Called on any thread. It owns all that its estimators share.
using EstimatorMaker = std::function<std::unique_ptr<Estimator>()>;

// The samples of one part. Fit k sees the rows index[ends[k - 1]], ..., index[ends[k] - 1] or, if
// `index` is null, `rows`. If `responses` is not null, its column k replaces the response on
// `rows`.
struct PartSamples {
  RowView rows;
  const int* index = nullptr;
  const int* ends = nullptr;
  const double* responses = nullptr;
};

// Calls keep(k, estimate) for each k below `count`, on any thread and in any order. The data have
// `total_rows` rows.
void fit_samples(const EstimatorMaker& make, const std::vector<PartSamples>& parts, Index count,
                 Index total_rows, ThreadPool& thread_pool,
                 const std::function<void(Index, const Estimate&)>& keep);

// For an estimator of a Model, whose parts may have a "response" and "counts". Points `rows`, a
// copy of the parts' own, at a sample, and returns its number of observations.
double point_at(const Sample& sample, const Model& model, std::vector<Rows>& rows);

}  // namespace thetahat

#endif  // THETAHAT_STUDY_ESTIMATOR_H_
