#ifndef THETAHAT_OBJECTIVE_RESIDUALS_H_
#define THETAHAT_OBJECTIVE_RESIDUALS_H_

#include <memory>
#include <vector>

#include "objective/model.h"
#include "objective/objective.h"
#include "objective/row_pass.h"

namespace thetahat {

// One part of a sum of squares. `misfit` is the weighted fitted value less the weighted response,
// to order 1; `response` is the weighted response, to order 0.
struct ResidualTerm {
  std::shared_ptr<const RowFunction> misfit;
  std::shared_ptr<const RowFunction> response;
  Rows rows;
};

// `scale` is the square root of the weight. It may depend on parameters.
ResidualTerm residual_term(Expr mean, Expr response, Expr scale, const std::vector<Slot>& slots,
                           const Rows& rows);

// The terms of a model whose parts each have a "mean" and a "response", and perhaps a "scale".
std::vector<ResidualTerm> residual_terms(const Model& model);

// Completes `out`, which has its sum of squares, from the triangular factor of [J misfit]. False
// unless all is finite.
bool read_triangle(const Matrix& triangle, Linearization& out, const BlockArrowLayout& arrow = {});

// The sum of squared residuals of curves. No Jacobian is stored: each block is folded into the
// triangular factor or, where parameters have many levels, into cross products.
class CurveResiduals : public LeastSquares {
 public:
  // `by_level` allows a factor that is a BlockArrowLayout, whose cost grows only as the number of
  // levels.
  CurveResiduals(const std::vector<ResidualTerm>& terms, int dimension, ThreadPool& thread_pool,
                 bool by_level = false);

  std::unique_ptr<LeastSquares> clone() const override {
    return std::make_unique<CurveResiduals>(*this);
  }
  int dimension() const override { return dimension_; }
  Index observations() const override { return pass_.rows(); }
  double response_sum_of_squares() override;
  double sum_of_squares(const double* theta) override;
  bool linearize(const double* theta, Linearization& out) override;

  // See RowPass::set_rows().
  void set_rows(int part, const Rows& rows);

  RowPass& pass() { return pass_; }

 private:
  struct PartitionState {
    double sum_of_squares = 0;
    Matrix triangle;
    Vector block;
    DesignBlock runs, slopes;  // The Jacobian's columns that go by level: coded, and as dense.
    std::vector<int> tops;     // For each row, the first row of its level in the triangle.
  };

  void find_arrow();
  DesignBlock& shared_columns(RowEvaluator& block, PartitionState& partition) const;
  void reflect_block(DesignBlock& shared, PartitionState& partition) const;
  void cross_block(const DesignBlock& shared, PartitionState& partition) const;

  int reset_partitions(int order, bool is_serial = false);
  double merge_partitions(int count) const;

  // Leaves the triangular factor of [J misfit], or its cross products, in stripes_[0]. Returns the
  // sum of squares.
  double accumulate(const double* theta, bool by_reflections);

  RowPass pass_;
  std::vector<std::shared_ptr<const RowFunction>> responses_;
  int dimension_;
  bool by_level_;
  bool is_sparse_ = false;
  bool has_shared_runs_ = false;
  bool knows_arrow_ = false;
  BlockArrowLayout arrow_;
  std::vector<int> places_;
  double response_sum_of_squares_ = kNaN;
  std::vector<PartitionState> partitions_;
};

}  // namespace thetahat

#endif  // THETAHAT_OBJECTIVE_RESIDUALS_H_
