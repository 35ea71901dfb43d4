#include "errors/linear_errors.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "diagnose/jacobian_sums.h"
#include "linear/design_pass.h"

namespace thetahat {
namespace {

// The cross products of [cells response] in double-double.
DoubleDoubleMatrix sum_precise_products(const Matrix& cells, const Vector& response,
                                        ThreadPool& thread_pool) {
  std::vector<NumericColumn> sources;
  std::vector<Monomial> columns;
  for (int j = 0; j < cells.columns(); ++j) {
    sources.push_back({cells.column(j)});
    columns.push_back({{{j, 1}}, {}});
  }
  const Design design(std::move(sources), {}, std::move(columns));
  const LinearProblem problem = {&design, {response.data()}};
  const RowView rows = {0, cells.rows()};
  return cross_products(problem, choose_origin(problem, rows), rows, true, thread_pool).gram;
}

class WeightedLinear : public WeightedProblem {
 public:
  WeightedLinear(LinearFit& fit, const LinearProblem& problem, const RowView& rows,
                 LinearWorkspace& workspace, ThreadPool& thread_pool)
      : fit_(fit),
        problem_(problem),
        rows_(rows),
        workspace_(workspace),
        thread_pool_(thread_pool),
        centred_(problem.design->with_basis(fit.origin.basis)),
        shifted_(rows.size),
        fitted_(rows.size),
        residuals_(rows.size) {
    Vector response(rows.size);
    for (Index i = 0; i < rows.size; ++i) {
      response[i] = problem.response[rows[i]];
      shifted_[i] = response[i] - get_offset(i) - fit.origin.response_shift;
      if (rows[i] >= count_of(workspace.weights)) workspace.weights.resize(rows[i] + 1);
    }
    observations_.append(rows, response, gather_column(problem.weights, rows),
                         gather_column(problem.counts, rows));
    update_residuals();
  }

  const Observations& observations() const override { return observations_; }
  const Vector& fitted() const override { return fitted_; }
  const Vector& residuals() const override { return residuals_; }
  int rank() const override { return fit_.solution.rank; }
  bool is_linear() const override { return true; }

  JacobianPointer compute_jacobian() const override {
    JacobianPointer jacobian = design_jacobian(centred_, rows_);
    const bool is_ill_conditioned = fit_.solution.inflation > 1e3 + 10 * centred_.width();
    if (!is_ill_conditioned) return jacobian;
    return mapped_jacobian(std::move(jacobian), fit_.solution.basis_root);
  }

  bool solve(const Vector& factors, const Whitener* whitener) override {
    const LinearProblem weighted = weigh(factors);
    for (;; is_precise_ = true) {
      CrossProducts sums = fit_.sums;
      if (whitener == nullptr) {
        sums = cross_products(weighted, fit_.origin, rows_, is_precise_, thread_pool_);
      } else {
        sum_whitened_products(*whitener, sums);
      }
      if (!sums.finite()) return false;
      LinearSolution solution = thetahat::solve(*problem_.design, fit_.origin, sums, thread_pool_);
      if (solution.needs_precise_products && !is_precise_) continue;
      fit_.sums = std::move(sums);
      fit_.solution = std::move(solution);
      update_residuals();
      return true;
    }
  }

  void finish(const ErrorModel& model, const ErrorFit& errors) {
    LinearProblem weighted = model.reweights() ? weigh(errors.factors) : problem_;
    if (model.is_correlated()) {
      if (!model.reweights()) return;
      fit_.sums.log_weights = 0;
      for (Index i = 0; i < rows_.size; ++i)
        fit_.sums.log_weights += std::log(weighted.weights[rows_[i]]);
      return;
    }
    if (errors.robust) {
      workspace_.response.resize(workspace_.weights.size());
      for (Index i = 0; i < rows_.size; ++i) {
        workspace_.response[rows_[i]] =
            observations_.response[i] + (errors.robust->errors[i] - residuals_[i]);
      }
      weighted.response = {workspace_.response.data(), nullptr};
    }
    fit_ = fit_linear(weighted, rows_, thread_pool_);
  }

 private:
  double get_offset(Index i) const {
    return problem_.offset != nullptr ? problem_.offset[rows_[i]] : 0;
  }

  LinearProblem weigh(const Vector& factors) {
    const Vector& own = observations_.weights;
    for (Index i = 0; i < rows_.size; ++i) {
      workspace_.weights[rows_[i]] = own.empty() ? factors[i] : factors[i] * own[i];
    }
    LinearProblem weighted = problem_;
    weighted.weights = workspace_.weights.data();
    return weighted;
  }

  void update_residuals() {
    Vector coefficients(centred_.width());
    for (int j = 0; j < centred_.width(); ++j) {
      coefficients[j] = fit_.solution.basis_coefficients[j].high;
    }
    for_each_block(centred_, rows_, thread_pool_, [&](const DesignBlock& block, Index from) {
      multiply(block, coefficients.data(), fitted_.data() + from);
      for (Index i = from; i < from + block.rows; ++i) {
        residuals_[i] = shifted_[i] - fitted_[i];
        fitted_[i] += fit_.origin.response_shift + get_offset(i);
      }
    });
  }

  // A filter streams. Only a matrix, or sums in double-double, need the cells stored.
  void sum_whitened_products(const Whitener& whitener, CrossProducts& sums) const {
    const bool is_dense = whitener.factor != nullptr;
    Vector own(rows_.size);
    Vector previous(rows_.size);
    for (Index i = 0; i < rows_.size; ++i) {
      const double root = std::sqrt(workspace_.weights[rows_[i]]);
      own[i] = is_dense ? root : root * whitener.filter.own[i];
      if (!is_dense && i + 1 < rows_.size) previous[i + 1] = root * whitener.filter.previous[i + 1];
    }
    const Filter filter = {own.data(), previous.data()};
    const JacobianPointer plain = design_jacobian(centred_, rows_);
    JacobianPointer jacobian = filtered_jacobian(*plain, filter);
    Vector response = filtered(shifted_.data(), rows_.size, filter);
    const int width = centred_.width();
    Matrix cells;
    if (is_dense || is_precise_) {
      cells.reset(rows_.size, width);
      row_products(*jacobian, Matrix::identity(width), nullptr, cells.data(), thread_pool_);
      for (int j = 0; is_dense && j <= width; ++j) {
        whitener.apply(j < width ? cells.column(j) : response.data(), rows_.size);
      }
      jacobian = stored_jacobian(cells.data(), rows_.size, width);
    }
    sums.precise = is_precise_;
    if (is_precise_) {
      sums.gram = sum_precise_products(cells, response, thread_pool_);
    } else {
      sums.gram.high = gram(*jacobian, nullptr, {response.data()}, thread_pool_);
      sums.gram.low.reset(width + 1, width + 1);
    }
  }

  LinearFit& fit_;
  const LinearProblem& problem_;
  RowView rows_;
  LinearWorkspace& workspace_;
  ThreadPool& thread_pool_;
  Design centred_;
  Observations observations_;
  Vector shifted_;  // The response less its offset and its shift.
  Vector fitted_;
  Vector residuals_;
  bool is_precise_ = false;
};

}  // namespace

ErrorFit fit_linear_errors(LinearFit& fit, const LinearProblem& problem, const RowView& rows,
                           const ErrorModel& model, LinearWorkspace& workspace,
                           ThreadPool& thread_pool) {
  WeightedLinear weighted(fit, problem, rows, workspace, thread_pool);
  ErrorFit errors =
      fit_errors(model, weighted, start_errors(model, weighted.observations()), thread_pool);
  if (errors.is_finite) weighted.finish(model, errors);
  return errors;
}

}  // namespace thetahat
