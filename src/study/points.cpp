#include "study/points.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "linear/design_block.h"
#include "objective/row_pass.h"

namespace thetahat {
namespace {

class DeltaMethod {
 public:
  void set_covariance(const double* values, Index size) {
    const auto is_nan = [](double x) { return std::isnan(x); };
    covariance_.reset(size, size);
    std::replace_copy_if(values, values + size * size, covariance_.data(), is_nan, 0.0);

    // Irregular weights, so that the slopes of two such parameters cannot cancel.
    unknown_.assign(size, 0.0);
    for (Index j = 0; j < size; ++j) {
      if (is_nan(values[j * (size + 1)])) unknown_[j] = 2 + std::sin(j);
    }
  }

  void variances(const DesignBlock& jacobian, double* out) {
    quadratic_forms(jacobian, covariance_, out);
    multiply(jacobian, unknown_.data(), leaning_.data());
    for (int i = 0; i < jacobian.rows; ++i) {
      if (leaning_[i] != 0) out[i] = kNaN;
    }
  }

 private:
  Matrix covariance_;
  Vector unknown_;
  std::array<double, kBlockRows> leaning_ = {};
};

}  // namespace

void evaluate_points(const RowTerm& term, const Points& points, double* values, double* variances,
                     ThreadPool& thread_pool) {
  const int order = points.covariances != nullptr ? 1 : 0;
  const RowView all = term.rows.view;
  const Index size = points.dimension;
  const double rows = static_cast<double>(all.size * (points.ends != nullptr ? 1 : points.count));
  const double cost =
      rows * term.function->row_cost(order) + 100.0 * static_cast<double>(points.count);
  const Index tasks = std::min(points.count, static_cast<Index>(std::min(1 + cost / 2e5, 32.0)));
  thread_pool.run(tasks, [&](Index task, int) {
    RowPass pass({term}, thread_pool);
    Rows own = term.rows;
    DeltaMethod delta;
    for (Index k = points.count * task / tasks; k < points.count * (task + 1) / tasks; ++k) {
      Index first = k * all.size;
      if (points.ends != nullptr) {
        first = k == 0 ? 0 : points.ends[k - 1];
        own.view = all.slice(first, points.ends[k] - first);
        pass.set_rows(0, own);
      }
      if (order == 1) delta.set_covariance(points.covariances + k * size * size, size);
      pass.run(points.thetas + k * size, order, 1, [&](int, int, RowEvaluator& block) {
        const Index at = first + block.position();
        std::copy_n(block.value(), block.size(), values + at);
        if (order == 1) delta.variances(block.jacobian(), variances + at);
      });
      thread_pool.check();
    }
  });
}

}  // namespace thetahat
