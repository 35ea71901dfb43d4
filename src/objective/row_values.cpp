#include "objective/row_values.h"

#include <algorithm>
#include <vector>

#include "objective/row_pass.h"

namespace thetahat {

void evaluate_rows(const RowTerm& term, const double* theta, const RowOutputs& out,
                   ThreadPool& thread_pool) {
  const int order = out.gradients != nullptr || out.variances != nullptr ? 1 : 0;
  RowPass pass({term}, thread_pool);
  pass.run(theta, order, pass.partition_count(order), [&](int, int, RowEvaluator& block) {
    const Index at = block.position();
    if (out.values != nullptr) std::copy_n(block.value(), block.size(), out.values + at);
    if (order == 0) return;
    const DesignBlock& jacobian = block.jacobian();
    if (out.gradients != nullptr) write_out(jacobian, {out.gradients + at, term.rows.view.size});
    if (out.variances == nullptr) return;
    if (out.root != nullptr) return quadratic_forms(jacobian, *out.root, out.variances + at);
    quadratic_forms(jacobian, *out.covariance, out.variances + at);
  });
}

void add_gradient_products(const RowTerm& term, const double* theta, SymmetricMatrix& sums,
                           ThreadPool& thread_pool) {
  RowPass pass({term}, thread_pool);
  std::vector<SymmetricMatrix> partial(pass.partition_count(1, sums.storage().size()));
  for (SymmetricMatrix& each : partial) each.reset(sums.size(), sums.layout());
  pass.run(theta, 1, count_of(partial), [&](int partition, int, RowEvaluator& block) {
    const DesignBlock& jacobian = block.jacobian();
    // Slots that share a run put one column in twice, which a triangle would count too little.
    if (sums.layout()) return add_gram(jacobian, nullptr, 0, partial[partition]);
    add_cross_product(jacobian, nullptr, jacobian, 0, 0, partial[partition]);
  });
  for (const SymmetricMatrix& each : partial) sums.storage() += each.storage();
}

}  // namespace thetahat
