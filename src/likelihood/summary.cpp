#include "likelihood/summary.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <utility>

#include "base/vector_math.h"
#include "objective/row_values.h"
#include "search/annotated_expression.h"

namespace thetahat {
namespace {

std::pair<double, double> moments(const Vector& values) {
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count_of(values);
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {mean, squares / count_of(values)};
}

}  // namespace

Vector sorted_sample(const std::shared_ptr<const RowFunction>& function, const Rows& rows,
                     const double* theta, ThreadPool& thread_pool) {
  std::vector<int> index;
  const Rows sample = sample_rows(rows, kSummaryRows, index);
  Vector values(sample.view.size);
  evaluate_rows({function, sample}, theta, {values.data()}, thread_pool);
  const auto is_unusable = [](double value) { return !std::isfinite(value); };
  values.erase(std::remove_if(values.begin(), values.end(), is_unusable), values.end());
  std::sort(values.begin(), values.end());
  return values;
}

SampleSummary summarize(const Vector& sorted) {
  SampleSummary summary = {kNaN, kNaN, kNaN, kNaN, kNaN, kNaN, kNaN, kNaN};
  if (sorted.empty()) return summary;
  const std::size_t last = sorted.size() - 1;
  summary.least = sorted.front();
  summary.greatest = sorted.back();
  summary.median = 0.5 * (sorted[last / 2] + sorted[(last + 1) / 2]);
  std::tie(summary.mean, summary.variance) = moments(sorted);
  Vector logs(std::upper_bound(sorted.begin(), sorted.end(), 0.0), sorted.end());
  vector_math().log(logs.data(), logs.data(), count_of(logs));
  std::tie(summary.log_mean, summary.log_variance) = moments(logs);
  if (summary.least == summary.greatest) {
    summary.variance = summary.mean != 0 ? summary.mean * summary.mean : 1;
  }
  if (logs.empty() || logs.front() == logs.back()) summary.log_variance = 1;
  summary.median_deviation = 0.5 * (sorted[last - last / 4] - sorted[last / 4]);
  if (summary.median_deviation == 0) summary.median_deviation = std::sqrt(summary.variance);
  return summary;
}

}  // namespace thetahat
