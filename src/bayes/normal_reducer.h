#ifndef THETAHAT_BAYES_NORMAL_REDUCER_H_
#define THETAHAT_BAYES_NORMAL_REDUCER_H_

#include <vector>

#include "base/thread_pool.h"
#include "bayes/form.h"
#include "linear/cross_products.h"
#include "objective/residuals.h"

namespace thetahat {

// Reduces the rows of a normal linear model to its sufficient statistics. Threads can share one.
class NormalReducer {
 public:
  // `theta` has the values of the held slots.
  NormalReducer(const Model& model, const Form& form, Vector theta);

  // `rows` has an element for each part.
  NormalSums reduce(const std::vector<Rows>& rows, ThreadPool& thread_pool) const;

  // Whether the mean is one linear predictor and an offset, and then the least-squares problem of
  // some rows. It borrows from `storage`, which has room for four vectors.
  bool has_design() const { return design_slot_ >= 0; }
  LinearProblem linear_problem(const Rows& rows, Vector* storage, ThreadPool& thread_pool) const;

 private:
  // An expression of the data alone, for the linear kernels.
  struct Column {
    int index = -1;  // If it is a column already.
    std::shared_ptr<const RowFunction> function;
  };

  Column compile(Expr value, const Model& model) const;
  const double* values(const Column& column, const Rows& rows, Vector& storage,
                       ThreadPool& thread_pool) const;
  bool reduce_design(const Rows& rows, ThreadPool& thread_pool, NormalSums& out) const;

  std::vector<int> positions_;
  Vector theta_;
  std::vector<ResidualTerm> residuals_;
  std::vector<RowTerm> counts_;
  std::vector<RowTerm> log_weights_;

  // Where the mean is one linear predictor and an offset.
  int design_slot_ = -1;
  Column response_;
  Column offset_;
  Column weights_;
  Column row_counts_;
};

}  // namespace thetahat

#endif  // THETAHAT_BAYES_NORMAL_REDUCER_H_
