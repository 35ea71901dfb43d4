#include "linear/least_squares.h"

#include <cmath>

namespace thetahat {

bool precision_is_cheap(const Design& design, Index rows) { return rows * design.row_cost() < 2e5; }

LinearFit fit_linear(const LinearProblem& problem, const RowView& rows, ThreadPool& thread_pool,
                     const CrossProducts* other, KeptFactors* kept) {
  const Design& design = *problem.design;
  LinearFit fit{choose_origin(problem, rows), {}, {}};
  for (bool precise = precision_is_cheap(design, rows.size);; precise = true) {
    fit.sums = cross_products(problem, fit.origin, rows, precise, thread_pool, other);
    if (!fit.sums.finite()) return {fit.origin, fit.sums, {}};
    fit.solution = solve(design, fit.origin, fit.sums, thread_pool, kept);
    if (!fit.solution.needs_precise_products) break;
  }
  LinearSolution& solution = fit.solution;
  if (solution.needs_residual_pass) {
    solution.residual_sum_of_squares = residual_sum_of_squares(
        problem, fit.origin, rows, solution.basis_coefficients, thread_pool);
    solution.factor(design.width(), design.width()) = std::sqrt(solution.residual_sum_of_squares);
  }
  return fit;
}

std::vector<LinearFit> fit_linear_columns(const LinearProblem& problem, Index count, Index stride,
                                          const RowView& rows, ThreadPool& thread_pool) {
  std::vector<LinearFit> fits(count);
  fits[0] = fit_linear(problem, rows, thread_pool);
  const double cube = std::pow(problem.design->width() + 10, 3);
  const double cost = static_cast<double>(rows.size) * problem.design->row_cost() + cube;
  // Each task factors the design once.
  const Index tasks =
      std::min({count - 1, static_cast<Index>(1 + cost * count / 1e5), Index{thread_pool.size()}});
  thread_pool.run(tasks, [&](Index task, int) {
    LinearProblem own = problem;
    KeptFactors kept;
    for (Index k = task + 1; k < count; k += tasks) {
      own.response.real = problem.response.real + k * stride;
      fits[k] = fit_linear(own, rows, thread_pool, &fits[0].sums, &kept);
    }
  });
  return fits;
}

}  // namespace thetahat
