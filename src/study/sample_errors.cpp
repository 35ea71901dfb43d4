#include "study/sample_errors.h"

#include <algorithm>
#include <cmath>

namespace thetahat {

bool SampleErrors::prepare(RowView& view, int rank) {
  if (!model_.ar1) return true;
  Ar1Errors& ar1 = *model_.ar1;
  if (view.size < 2 || (std::isnan(ar1.rho) && view.size < rank + 2)) return false;
  index_.resize(view.size);
  for (Index i = 0; i < view.size; ++i) index_[i] = static_cast<int>(view[i]);
  std::sort(index_.begin(), index_.end(), [this](int a, int b) {
    return std::pair(series_[a], times_[a]) < std::pair(series_[b], times_[b]);
  });
  view = {0, view.size, index_.data()};
  gaps_.assign(view.size, kInfinity);
  for (Index i = 1; i < view.size; ++i) {
    if (series_[view[i]] == series_[view[i - 1]]) gaps_[i] = times_[view[i]] - times_[view[i - 1]];
  }
  const double least = *std::min_element(gaps_.begin(), gaps_.end());
  if (least == 0 || least == kInfinity) return false;
  const TimeStep unit = convert_to_steps(gaps_, counts_rows_);
  ar1.gaps = gaps_.data();
  ar1.criterion.signed_rho = unit.is_whole;
  ar1.criterion.typical_gap = unit.typical_gap;
  return unit.is_whole || !(ar1.rho < 0);
}

bool is_unit_correlation(const ErrorModel& model, const ErrorFit& fit) {
  return model.ar1 && std::isnan(model.ar1->rho) &&
         std::pow(std::abs(fit.rho), model.ar1->criterion.typical_gap) > 1 - 1e-5;
}

}  // namespace thetahat
