#include "bayes/normal_reducer.h"

#include <algorithm>
#include <utility>

#include "expr/derivative.h"
#include "expr/structure.h"
#include "linear/least_squares.h"
#include "objective/row_sum.h"
#include "objective/row_values.h"

namespace thetahat {
namespace {

Expr with_slot(Expr root, int slot, double value) {
  return substitute(root, [&](Expr node) {
    const bool found = node.node().kind == NodeKind::kSlot && node.node().index == slot;
    return found ? root.graph->constant(value) : Expr{};
  });
}

template <typename Term>
std::vector<Term> on_rows(std::vector<Term> terms, const std::vector<Rows>& rows) {
  for (int k = 0; k < count_of(terms); ++k) terms[k].rows = rows[k];
  return terms;
}

}  // namespace

NormalReducer::NormalReducer(const Model& model, const Form& form, Vector theta)
    : positions_(form.layout.coefficients), theta_(std::move(theta)) {
  for (const Part& part : model.parts) {
    const Expr mean = part["argument1"];
    const Expr sd = with_slot(part["argument2"], form.sigma_slot, 1);
    const Expr count = part.has("counts") ? part["counts"] : model.graph->constant(1);
    residuals_.push_back(
        residual_term(mean, part["response"], sqrt(count) / sd, model.slots, part.rows));
    counts_.push_back(make_term(count, model.slots, part.rows, 0));
    log_weights_.push_back(make_term(-2 * count * log(sd), model.slots, part.rows, 0));

    for (int k = 0; k < count_of(model.slots) && model.parts.size() == 1; ++k) {
      const Slot& slot = model.slots[k];
      if (slot.kind != Slot::Kind::kLinear || slot.held || slot.size != count_of(positions_))
        continue;
      Flags own(model.slots.size());
      own[k] = true;
      if (slot.size == 0 || !differentiate(mean, own)[k].is(1)) continue;
      design_slot_ = k;
      const Expr offset = with_slot(mean, k, 0);
      response_ = compile(part["response"], model);
      if (!offset.is(0)) offset_ = compile(offset, model);
      if (!sd.is(1)) weights_ = compile(1 / square(sd), model);
      if (!count.is(1)) row_counts_ = compile(count, model);
    }
  }
}

NormalReducer::Column NormalReducer::compile(Expr value, const Model& model) const {
  if (value.node().kind == NodeKind::kColumn) return {value.node().index, nullptr};
  return {-1, std::make_shared<const RowFunction>(value, model.slots, 0)};
}

// By row of the data. Null for a column that was never compiled.
const double* NormalReducer::values(const Column& column, const Rows& rows, Vector& storage,
                                    ThreadPool& thread_pool) const {
  if (!column.function) return column.index < 0 ? nullptr : rows.columns[column.index];
  Vector in_view(rows.view.size);
  evaluate_rows({column.function, rows}, theta_.data(), {in_view.data()}, thread_pool);
  Index last = 0;
  for (Index i = 0; i < rows.view.size; ++i) last = std::max(last, rows.view[i]);
  storage.resize(last + 1);
  for (Index i = 0; i < rows.view.size; ++i) storage[rows.view[i]] = in_view[i];
  return storage.data();
}

LinearProblem NormalReducer::linear_problem(const Rows& rows, Vector* storage,
                                            ThreadPool& thread_pool) const {
  LinearProblem problem;
  problem.design = rows.slots[design_slot_].design.get();
  problem.response = NumericColumn{values(response_, rows, storage[0], thread_pool)};
  problem.offset = values(offset_, rows, storage[1], thread_pool);
  problem.weights = values(weights_, rows, storage[2], thread_pool);
  problem.counts = values(row_counts_, rows, storage[3], thread_pool);
  return problem;
}

// False where columns are collinear: the linear kernels drop them, but a prior may not.
bool NormalReducer::reduce_design(const Rows& rows, ThreadPool& thread_pool,
                                  NormalSums& out) const {
  Vector storage[4];
  const LinearFit fit =
      fit_linear(linear_problem(rows, storage, thread_pool), rows.view, thread_pool);
  if (!fit.sums.finite() || fit.solution.rank < count_of(positions_)) return false;
  out = normal_sums(fit.sums, fit.solution);
  return true;
}

NormalSums NormalReducer::reduce(const std::vector<Rows>& rows, ThreadPool& thread_pool) const {
  NormalSums out;
  if (design_slot_ >= 0 && reduce_design(rows[0], thread_pool, out)) return out;
  const int dimension = count_of(theta_);
  CurveResiduals residuals(on_rows(residuals_, rows), dimension, thread_pool);
  out = normal_sums(residuals, theta_, positions_);
  out.observations = RowSum(on_rows(counts_, rows), dimension, thread_pool).value(theta_.data());
  out.log_weights =
      RowSum(on_rows(log_weights_, rows), dimension, thread_pool).value(theta_.data());
  return out;
}

}  // namespace thetahat
