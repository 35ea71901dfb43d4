#ifndef THETAHAT_CONVERT_ROWS_H_
#define THETAHAT_CONVERT_ROWS_H_

#include <vector>

#include "convert.h"

namespace thetahat {

// The rows that R names by `index`: NULL for all `total` of them, else integers from one.
class RowsFromR {
 public:
  RowsFromR(SEXP index, Index total) : total_(total), all_(Rf_isNull(index)) {
    if (all_) return;
    index_ = Rcpp::as<std::vector<int>>(index);
    check_indices(index_.data(), count_of(index_), total, "row");
    for (int& row : index_) --row;
  }

  // Valid while this object lives.
  RowView view() const {
    return all_ ? RowView{0, total_} : RowView{0, static_cast<Index>(index_.size()), index_.data()};
  }

 private:
  Index total_;
  bool all_;
  std::vector<int> index_;
};

}  // namespace thetahat

#endif  // THETAHAT_CONVERT_ROWS_H_
