#include "likelihood/simulate.h"

#include <string>

#include "dist/checked.h"
#include "dist/logs.h"
#include "objective/row_values.h"

namespace thetahat {

ResponseSimulator::ResponseSimulator(const Model& model, int part, const Distribution& distribution)
    : distribution_(distribution), response_column_(model.parts[part]["response"].node().index) {
  const Part& own = model.parts[part];
  std::vector<Expr> arguments;
  for (int k = 1; k <= distribution.arity(); ++k) {
    arguments.push_back(own["argument" + std::to_string(k)]);
    arguments_.push_back(std::make_shared<const RowFunction>(arguments.back(), model.slots, 0));
  }
  if (!own.has("truncate_lower") && !own.has("truncate_upper")) return;
  const auto limit = [&](const char* name, double absent) {
    return own.has(name) ? own[name] : model.graph->constant(absent);
  };
  Expr lower = limit("truncate_lower", -kInfinity);
  if (distribution.signature().values == Values::kWhole) lower = -floor(-lower) - 1;
  const Expr upper = limit("truncate_upper", kInfinity);
  const Checked checked(distribution, arguments.data());
  const Expr mass = exp(log_between(checked.log_cdf(lower), checked.log_cdf(upper),
                                    checked.log_survival(lower), checked.log_survival(upper)));
  const Expr u = own["response"];
  const Tails p = {minimum(exp(checked.log_cdf(lower)) + u * mass, 1),
                   minimum(exp(checked.log_survival(upper)) + (1 - u) * mass, 1)};
  quantile_ = std::make_shared<const RowFunction>(checked.quantile(p), model.slots, 0);
}

std::vector<Vector> ResponseSimulator::arguments(const Rows& rows, const double* theta,
                                                 ThreadPool& thread_pool) const {
  std::vector<Vector> values;
  if (quantile_) return values;
  for (const auto& function : arguments_) {
    evaluate_rows({function, rows}, theta, {values.emplace_back(rows.view.size).data()},
                  thread_pool);
  }
  return values;
}

void ResponseSimulator::draw(const Rows& rows, const double* theta,
                             const std::vector<Vector>& arguments, RandomStream& stream,
                             double* out, ThreadPool& thread_pool) const {
  const RowView& view = rows.view;
  if (!quantile_) {
    double row[kMaxArguments];
    for (Index i = 0; i < view.size; ++i) {
      for (int k = 0; k < count_of(arguments); ++k) row[k] = arguments[k][i];
      out[view[i]] = distribution_.draw(stream, row);
    }
    return;
  }
  for (Index i = 0; i < view.size; ++i) out[view[i]] = stream.uniform();
  Rows uniform = rows;
  uniform.columns[response_column_] = out;
  Vector draws(view.size);
  evaluate_rows({quantile_, uniform}, theta, {draws.data()}, thread_pool);
  for (Index i = 0; i < view.size; ++i) out[view[i]] = draws[i];
}

}  // namespace thetahat
