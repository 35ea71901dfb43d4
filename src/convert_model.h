#ifndef THETAHAT_CONVERT_MODEL_H_
#define THETAHAT_CONVERT_MODEL_H_

#include <array>
#include <deque>
#include <limits>
#include <utility>
#include <vector>

#include "convert_rows.h"
#include "objective/model.h"

namespace thetahat {

// The model that `bind_model()` describes in R. It borrows from `bound` and from this object.
class ModelFromR {
 public:
  explicit ModelFromR(SEXP bound);
  ModelFromR(const ModelFromR&) = delete;
  ModelFromR& operator=(const ModelFromR&) = delete;

  Model& model() { return model_; }
  const Model& model() const { return model_; }

  // The rows of the data, of which each part's view is a selection.
  Index total_rows() const { return total_rows_; }

  // An expression in the engine's code: see R/model-translate.R.
  Expr read(SEXP code);

 private:
  Expr read_known(SEXP code);
  Expr read_symbol(const char* name);
  Expr read_call(SEXP call);

  SEXP bound_;
  Index total_rows_;
  Model model_;
  std::vector<Expr> shared_;
  int shared_limit_ = std::numeric_limits<int>::max();
  std::deque<RowsFromR> views_;

  // Code that is built from parts holds the same call many times. These are placed by address.
  std::array<std::pair<SEXP, Expr>, 127> recent_{};
};

}  // namespace thetahat

#endif  // THETAHAT_CONVERT_MODEL_H_
