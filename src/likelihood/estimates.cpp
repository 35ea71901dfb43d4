#include "likelihood/estimates.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/dense.h"
#include "objective/row_values.h"

namespace thetahat {
namespace {

SymmetricMatrix score_products(const RowFunctions& functions, LocalOptimizer& optimizer,
                               const Vector& theta, const SharedLayout& layout) {
  SymmetricMatrix products;
  products.reset(count_of(theta), layout);
  for (int part = 0; part < count_of(functions); ++part) {
    add_gradient_products({functions[part], optimizer.rows()[part]}, theta.data(), products,
                          optimizer.thread_pool());
  }
  products.mirror_upper();
  if (!layout) optimizer.ties().reduce(products.storage());
  return products;
}

// A kink has no curvature but at isolated points, so for the parameters that move one the
// information is the sum of the squared scores. For a Laplace location that is the expected
// information.
void use_scores(const LikelihoodPlan& plan, LocalOptimizer& optimizer, const LocalOptimum& optimum,
                SymmetricMatrix& information) {
  // A row that lies exactly on a kink would have no score.
  Vector theta = optimum.theta;
  for (const int j : optimum.free) theta[j] *= 1 + 8 * kEpsilon * (1 + j % 3);
  const SymmetricMatrix products = score_products(plan.observed, optimizer, theta, nullptr);
  const std::vector<int>& free = optimum.free;
  for (int b = 0; b < count_of(free); ++b) {
    for (int a = 0; a < count_of(free); ++a) {
      const int kinked = (plan.kinked[free[a]] ? 1 : 0) + (plan.kinked[free[b]] ? 1 : 0);
      if (kinked == 0) continue;
      information(a, b) =
          kinked == 1 ? 0 : products(free[a], free[b]) * optimum.slopes[a] * optimum.slopes[b];
    }
  }
}

// Along a curved ridge the curvature is as large as the gradient that is left, so a direction whose
// curvature is in doubt is in the null space if `moves_no_row` says so.
Subspaces split(const Matrix& scaled, double flat,
                const std::function<bool(const Vector&)>& moves_no_row) {
  const double doubtful = std::max(flat, 1e-6);
  Subspaces found = {invert_cholesky_factor(scaled, 0), {}};
  double trace = 0;
  for (const Vector& column : found.range_space) {
    for (const double x : column) trace += x * x;
  }
  // The trace of the inverse is at least the inverse of the least eigenvalue.
  if (!found.range_space.empty() && trace * doubtful < 1) return found;
  found.range_space.clear();
  const SymmetricEigen eigen = symmetric_eigen(scaled);
  for (Index j = 0; j < scaled.rows(); ++j) {
    Vector column(eigen.vectors.column(j), eigen.vectors.column(j) + scaled.rows());
    const bool is_determined =
        eigen.values[j] > doubtful || (eigen.values[j] > flat && !moves_no_row(column));
    for (double& x : column) x = is_determined ? x / std::sqrt(eigen.values[j]) : x;
    (is_determined ? found.range_space : found.null_space).push_back(std::move(column));
  }
  return found;
}

// Sets to 0 the entries of a direction that are too small to tell from rounding error.
void clear_small_entries(Vector& direction) {
  double largest = 0;
  for (const double x : direction) largest = std::max(largest, std::abs(x));
  for (double& x : direction) x = std::abs(x) < 1e-4 * largest ? 0 : x;
}

void find_covariance(const LikelihoodPlan& plan, LocalOptimizer& optimizer,
                     const LocalOptimum& optimum, Estimates& out) {
  SymmetricMatrix replaced;
  if (!plan.kinks.empty()) use_scores(plan, optimizer, optimum, replaced = optimum.information);
  const SymmetricMatrix& information = plan.kinks.empty() ? optimum.information : replaced;
  std::vector<int> kept;
  Vector scales;
  bool recedes = false;
  for (int i = 0; i < count_of(optimum.free); ++i) {
    const int j = optimum.free[i];
    if (optimum.states[j] != EstimateState::kEstimated) continue;
    recedes |= !optimum.recession_direction.empty() && optimum.recession_direction[j] != 0;
    const double first = optimum.first_curvatures.empty() ? 0 : optimum.first_curvatures[j];
    const double curvature = std::max(std::abs(information(i, i)), first);
    kept.push_back(i);
    scales.push_back(curvature > 0 ? 1 / std::sqrt(curvature) : 1);
  }
  const auto to_parameters = [&](const double* direction, int dimension) {
    Vector step(dimension);
    for (int a = 0; a < count_of(kept); ++a) {
      step[optimum.free[kept[a]]] = direction[a] * scales[a] * optimum.slopes[kept[a]];
    }
    return step;
  };
  SymmetricMatrix products;
  const auto moves_no_row = [&](const Vector& direction) {
    if (plan.is_smoothed()) return false;
    if (products.size() == 0) {
      products = score_products(plan.objective, optimizer, optimum.theta, plan.layout);
    }
    const Vector step = to_parameters(direction.data(), products.size());
    double apart = 0;
    for (int j = 0; j < products.size(); ++j) {
      if (step[j] != 0) apart += products(j, j) * step[j] * step[j];
    }
    return products.compute_quadratic_form(step.data()) <= 1e-14 * apart;
  };
  const double flat = plan.calls_host ? 1e-7 : recedes ? 1e-8 : 1e-12;
  BlockInverse inverse = invert_by_blocks(
      information.select(kept, scales), [&](const Matrix& block, const auto& extend) {
        return split(block, flat, [&](const Vector& v) { return moves_no_row(extend(v)); });
      });

  const auto to_user = [&](const double* direction, bool is_null, double* user) {
    Vector inner = to_parameters(direction, plan.dimension);
    optimizer.ties().complete(inner, 0);
    inner = is_null ? plan.centring.direction_to_user(inner) : plan.centring.to_user(inner);
    std::copy(inner.begin(), inner.end(), user);
  };
  const auto map_root = [&](const Matrix& root) {
    Matrix result(plan.dimension, root.columns());
    for (Index k = 0; k < root.columns(); ++k) to_user(root.column(k), false, result.column(k));
    return result;
  };
  out.root.global = map_root(inverse.root.global);
  if (!inverse.root.blocks.empty()) {
    out.root.local = map_root(inverse.root.local);
    out.root.blocks = plan.layout->blocks;
  }
  out.null_space.reset(plan.dimension, count_of(inverse.null_space));
  if (!recedes && optimum.converged()) out.rank -= count_of(inverse.null_space);
  for (int k = 0; k < count_of(inverse.null_space); ++k) {
    clear_small_entries(inverse.null_space[k]);
    to_user(inverse.null_space[k].data(), true, out.null_space.column(k));
    for (int j = 0; j < plan.dimension; ++j) {
      if (out.null_space(j, k) != 0 && out.states[j] == EstimateState::kEstimated)
        out.states[j] = EstimateState::kUndetermined;
    }
  }
}

void report_recession(const LikelihoodPlan& plan, const LinearEqualityConstraints& ties,
                      const LocalOptimum& optimum, Estimates& out) {
  Vector inner(optimum.recession_direction.begin(),
               optimum.recession_direction.begin() + plan.dimension);
  ties.complete(inner, 0);
  const Vector direction = plan.centring.direction_to_user(inner);
  for (int j = 0; j < plan.dimension; ++j) {
    if (direction[j] == 0) continue;
    out.values[j] = direction[j] < 0 ? plan.domains[j].lower : plan.domains[j].upper;
    if (out.states[j] != EstimateState::kAtLimit) out.states[j] = EstimateState::kInfinite;
  }
}

}  // namespace

double Estimates::standard_error(int j) const {
  if (states[j] != EstimateState::kEstimated) return kNaN;
  return std::sqrt(root.get_variance(j));
}

Estimates estimates_at(const LikelihoodPlan& plan, LocalOptimizer& optimizer,
                       const LocalOptimum& optimum) {
  const auto to_user = [&](Vector theta) {
    theta.resize(plan.dimension);
    return plan.centring.to_user(theta);
  };
  Estimates out;
  out.status = optimum.status;
  out.values = out.theta = to_user(optimum.theta);
  out.states = optimum.states;
  out.states.resize(plan.dimension);
  out.log_likelihood = out.objective = optimum.value;
  out.iterations = optimum.iterations;
  for (const AscentPoint& point : optimum.trace)
    out.trace.push_back({to_user(point.theta), point.value});
  for (int j = 0; j < plan.dimension; ++j) {
    if (out.states[j] == EstimateState::kAliased) out.values[j] = kNaN;
    if (out.states[j] != EstimateState::kAliased && !plan.request.bounds[j].is_point()) ++out.rank;
  }
  if (optimum.status < LikelihoodStatus::kUnbounded) find_covariance(plan, optimizer, optimum, out);
  if (!optimum.recession_direction.empty()) report_recession(plan, optimizer.ties(), optimum, out);
  if (plan.information) out.log_likelihood = optimizer.likelihood().value(optimum.theta.data());
  return out;
}

}  // namespace thetahat
