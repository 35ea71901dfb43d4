#include "search/parameter_scaler.h"

#include <cmath>

#include "expr/functions.h"

namespace thetahat {

ParameterScaler::ParameterScaler(const std::vector<AnnotatedExpression>& annotated_expressions) {
  theta.assign(annotated_expressions.front().users.size(), 1.0);
  grips.assign(theta.size(), Grip::kLoose);
  bounds.resize(theta.size());
  for (const AnnotatedExpression& annotated : annotated_expressions)
    probes.emplace_back(annotated, theta);
}

void ParameterScaler::set(int parameter, double value) {
  if (theta[parameter] == value) return;
  theta[parameter] = value;
  for (LazyEvaluator& probe : probes) probe.forget(parameter);
}

void ParameterScaler::begin() {
  moves_.clear();
  budget_ = 500;
  side_ = static_cast<int>(random() >> 63);
}

bool ParameterScaler::can_scale(int id) {
  begin();
  return plan_scale(id, 2, false);
}

bool ParameterScaler::can_shift(int id) {
  begin();
  return plan_shift(id, 0, false);
}

bool ParameterScaler::scale(int id, double factor, Grip after) {
  if (!std::isnormal(factor)) return false;
  begin();
  return commit(plan_scale(id, factor, false) || (factor < 0 && plan_scale(id, -factor, false)),
                after);
}

bool ParameterScaler::shift(int id, double amount, Grip after) {
  begin();
  return commit(plan_shift(id, amount, false), after);
}

std::pair<int, double> ParameterScaler::phase_move(int id, double amount) {
  begin();
  moves_phases_ = true;
  const bool planned = plan_shift(id, amount, false) && moves_.size() == 1;
  moves_phases_ = false;
  return planned ? moves_.front() : std::pair(-1, 0.0);
}

// A value beyond the bounds has its sign changed, or else is drawn within them.
bool ParameterScaler::commit(bool planned, Grip after) {
  if (!planned) return false;
  for (auto [parameter, value] : moves_) {
    const Range range = bounds[parameter];
    if (!std::isfinite(value)) continue;
    if (range.clamp(value) != value && range.clamp(-value) == -value) value = -value;
    if (range.clamp(value) != value) {
      const double wall = range.clamp(value);
      const double width = range.upper - range.lower;
      const double depth = std::isfinite(width) ? width : std::abs(wall) + std::abs(value);
      value = wall + std::copysign(depth * std::pow(random.uniform(), 3), wall - value);
    }
    set(parameter, value);
    grips[parameter] = after;
  }
  return true;
}

bool ParameterScaler::plan_move(int parameter, double value, bool within_sum) {
  const Grip grip = grips[parameter];
  const bool movable = grip <= Grip::kMoved || (grip == Grip::kTied && within_sum) ||
                       (grip == Grip::kPlaced && moves_phases_);
  if (movable) moves_.emplace_back(parameter, value);
  return movable;
}

// For a value that all rows share, scaling and shifting are the same thing.
bool ParameterScaler::plan_scale(int id, double factor, bool within_sum) {
  if (node(id).parameters.empty()) return !node(id).varies && values(id)[0] == 0;
  if (--budget_ < 0) return false;
  const std::size_t mark = moves_.size();
  if (plan_scale_through(id, factor, within_sum)) return true;
  moves_.resize(mark);
  if (!node(id).varies && node(id).operation != nullptr &&
      plan_shift_through(id, (factor - 1) * values(id)[0], within_sum)) {
    return true;
  }
  moves_.resize(mark);
  return false;
}

bool ParameterScaler::plan_shift(int id, double amount, bool within_sum) {
  if (node(id).parameters.empty() || --budget_ < 0) return false;
  const std::size_t mark = moves_.size();
  if (plan_shift_through(id, amount, within_sum)) return true;
  moves_.resize(mark);
  if (!node(id).varies && node(id).operation != nullptr) {
    const double factor = 1 + amount / values(id)[0];
    if (plan_scale_through(id, factor, within_sum)) return true;
    moves_.resize(mark);
    if (factor < 0 && plan_scale_through(id, -factor, within_sum)) return true;
  }
  moves_.resize(mark);
  return false;
}

bool ParameterScaler::plan_scale_through(int id, double factor, bool within_sum) {
  const AnnotatedNode& here = node(id);
  if (here.parameter >= 0)
    return plan_move(here.parameter, theta[here.parameter] * factor, within_sum);
  const int a = here.arguments[0];
  const int b = here.arguments[1];
  const auto side = [&](int k) {
    return plan_scale(k == 0 ? a : b, k == 1 && here.is(kDivide) ? 1 / factor : factor, within_sum);
  };
  if (here.is_product() && a == b)
    return factor > 0 && plan_scale(a, std::sqrt(factor), within_sum);
  if (here.is_product() || here.is(kDivide)) {
    // A factor that all rows share changes nothing but the size.
    const int first = node(a).varies == node(b).varies ? side_ : static_cast<int>(node(a).varies);
    return side(first) || side(1 - first);
  }
  if (here.is(kNegate)) return side(0);
  if (here.is_sum()) return plan_scale(a, factor, true) && plan_scale(b, factor, true);
  if (here.is(kSelect))
    return plan_scale(b, factor, true) && plan_scale(here.arguments[2], factor, true);
  if (factor < 0) return false;
  if (here.is_extreme()) return plan_scale(a, factor, true) && plan_scale(b, factor, true);
  if (here.is(kAbs)) return side(0);
  if (here.is(kSqrt)) return plan_scale(a, factor * factor, within_sum);
  if (here.is(kExp)) return plan_shift(a, std::log(factor), within_sum);
  if (!here.is(kPow)) return false;
  return (!node(b).varies && plan_scale(a, std::pow(factor, 1 / values(b)[0]), within_sum)) ||
         (!node(a).varies && plan_shift(b, std::log(factor) / std::log(values(a)[0]), within_sum));
}

bool ParameterScaler::plan_shift_through(int id, double amount, bool within_sum) {
  const AnnotatedNode& here = node(id);
  if (here.parameter >= 0)
    return plan_move(here.parameter, theta[here.parameter] + amount, within_sum);
  const int a = here.arguments[0];
  const int b = here.arguments[1];
  if (here.is_sum()) {
    const auto side = [&](int k) {
      return plan_shift(k == 0 ? a : b, k == 1 && here.is(kSubtract) ? -amount : amount, true);
    };
    return side(side_) || side(1 - side_);
  }
  if (here.is_product() && a != b) {
    return (!node(b).varies && plan_shift(a, amount / values(b)[0], within_sum)) ||
           (!node(a).varies && plan_shift(b, amount / values(a)[0], within_sum));
  }
  if (here.is(kDivide)) return !node(b).varies && plan_shift(a, amount * values(b)[0], within_sum);
  if (here.is(kNegate)) return plan_shift(a, -amount, within_sum);
  if (here.is(kLog)) return plan_scale(a, std::exp(amount), within_sum);
  if (here.is(kSelect))
    return plan_shift(b, amount, true) && plan_shift(here.arguments[2], amount, true);
  return here.is_extreme() && plan_shift(a, amount, true) && plan_shift(b, amount, true);
}

}  // namespace thetahat
