#ifndef THETAHAT_CONVERT_CELLS_H_
#define THETAHAT_CONVERT_CELLS_H_

#include <vector>

#include "convert.h"

namespace thetahat {

// A column's storage, which any thread may read.
struct Cells {
  const double* real = nullptr;
  const int* whole = nullptr;
  const SEXP* text = nullptr;
  Index size = 0;
};

inline std::vector<Cells> cells_of(SEXP columns) {
  check_consistent(Rf_isNull(columns) || TYPEOF(columns) == VECSXP, "The list of columns");
  std::vector<Cells> result(Rf_xlength(columns));
  for (int j = 0; j < count_of(result); ++j) {
    SEXP column = VECTOR_ELT(columns, j);
    Cells& cells = result[j];
    if (TYPEOF(column) == REALSXP) {
      cells.real = REAL_RO(column);
    } else if (TYPEOF(column) == INTSXP) {
      cells.whole = INTEGER_RO(column);
    } else if (TYPEOF(column) == LGLSXP) {
      cells.whole = LOGICAL_RO(column);
    } else if (TYPEOF(column) == STRSXP) {
      cells.text = STRING_PTR_RO(column);
    } else {
      continue;
    }
    cells.size = Rf_xlength(column);
  }
  return result;
}

inline int useful_threads(const std::vector<Cells>& columns, int threads) {
  Index cells = 0;
  for (const Cells& column : columns) cells += column.size;
  return cells < 500000 ? 1 : threads;
}

}  // namespace thetahat

#endif  // THETAHAT_CONVERT_CELLS_H_
