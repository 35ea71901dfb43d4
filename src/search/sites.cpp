// What a candidate does at each kind of operation. The chances favour the reading in which the
// parameters are positive, since that is how people write models, but exclude nothing.
#include <algorithm>
#include <cmath>

#include "base/vector_math.h"
#include "expr/functions.h"
#include "linear/kernels.h"
#include "optimize/column_factor.h"
#include "search/periodogram.h"
#include "search/start_generator.h"

namespace thetahat {
namespace {

// Of the finite values.
Range range_of(Operand values, int size) {
  double ends[] = {kInfinity, -kInfinity};
  linear_kernels().widen_range(values.values, values.mask == 0 ? 1 : size, ends);
  if (std::isfinite(ends[0]) && std::isfinite(ends[1])) return {ends[0], ends[1]};
  Range range = {kInfinity, -kInfinity};
  for (int i = 0; i < size; ++i) {
    if (!std::isfinite(values[i])) continue;
    range = {std::min(range.lower, values[i]), std::max(range.upper, values[i])};
  }
  return range;
}

bool is_among(const AnnotatedNode& node, std::initializer_list<const Operation*> operations) {
  return std::find(operations.begin(), operations.end(), node.operation) != operations.end();
}

}  // namespace

void StartGenerator::visit(int id) {
  const AnnotatedNode& node = scaler_.node(id);
  const int argument = node.arguments[0];
  if (node.is(kPow)) return raise(id);
  if (!node.varies || node.operation == nullptr) return;
  if (!node.summands.empty()) {
    if (!node.is_inner_sum && !(node.is_exponent && spread_terms(id))) balance(id);
  } else if (node.is_wave()) {
    oscillate(argument);
  } else if (node.is(kAbs) || node.is(kSign) ||
             (node.is_product() && argument == node.arguments[1])) {
    if (!scaler_.node(argument).is_sum()) centre(argument, Grip::kPlaced);
  } else if (is_among(node, {&kAsin, &kAcos, &kAtanh})) {
    const Range range = range_of(scaler_.values(argument), scaler_.probe().size());
    scaler_.scale(argument, uniform() / std::max(-range.lower, range.upper), Grip::kFixed);
  } else if (!is_among(node, {&kMultiply, &kTimes, &kDivide, &kNegate, &kSqrt, &kLog, &kSelect,
                              &kEqual})) {
    spread(node.is(kAtan2) && !has_unset_parameter(argument) ? node.arguments[1] : argument, 1);
  }
}

// A value that the rows take, or one between two of them.
double StartGenerator::any_level(Operand values) {
  const int size = scaler_.probe().size();
  const Range range = range_of(values, size);
  const double picked = values[any_row()];
  if (uniform() < 0.2 || !std::isfinite(picked)) {
    return range.lower + (range.upper - range.lower) * uniform();
  }
  const double side = flip(0.5);
  double gap = kInfinity;
  for (int i = 0; i < size; ++i) {
    const double distance = side * (values[i] - picked);
    if (distance > 0) gap = std::min(gap, distance);
  }
  return picked + (std::isfinite(gap) ? side * gap * 0.5 * uniform() : 0);
}

// A distance from `origin`: that of some row, or anything from the least to beyond the greatest.
double StartGenerator::any_size(Operand values, double origin) {
  const int size = values.mask == 0 ? 1 : scaler_.probe().size();
  double least = kInfinity;
  double next = kInfinity;
  double most = 0;
  for (int i = 0; i < size; ++i) {
    const double distance = std::abs(values[i] - origin);
    if (!std::isnormal(distance)) continue;
    most = std::max(most, distance);
    next = std::min(next, std::max(least, distance));
    least = std::min(least, distance);
  }
  const double picked = std::abs(values[any_row()] - origin);
  if (uniform() < 0.4 && std::isnormal(picked)) return picked * log_uniform(0.3, 2);
  return log_uniform(std::min(next, 0.1 * most), (uniform() < 0.7 ? 1 : 10) * most);
}

// Makes the terms of a sum matter to each other. Those that cannot move are the reference.
void StartGenerator::balance(int id) {
  const AnnotatedNode& node = scaler_.node(id);
  const int size = scaler_.probe().size();
  const auto add_to_reference = [&](const Summand& term) {
    const Operand values = scaler_.values(term.node);
    for (int i = 0; i < size; ++i) reference_[i] += term.sign * values[i];
  };
  reference_.assign(size, 0.0);
  movable_.clear();
  for (const Summand& term : node.summands) {
    const bool has_parameters = !scaler_.node(term.node).parameters.empty();
    if (has_parameters && (scaler_.can_scale(term.node) || scaler_.can_shift(term.node))) {
      movable_.push_back(term);
    } else {
      add_to_reference(term);
    }
  }
  if (movable_.empty()) return;
  const bool is_anchored = movable_.size() < node.summands.size() && squared_norm(reference_) > 0;
  if (!is_anchored) {
    auto chosen = movable_.begin() + scaler_.random.below(count_of(movable_));
    if (!scaler_.node(chosen->node).varies && !node.keeps_sign) {
      chosen = std::find_if(movable_.begin(), movable_.end(),
                            [&](const Summand& term) { return scaler_.node(term.node).varies; });
      if (chosen == movable_.end()) return;
    }
    add_to_reference(*chosen);
    movable_.erase(chosen);
  }

  const Range range = range_of({reference_.data(), -1}, size);
  for (const Summand& term : movable_) {
    const bool is_level = !scaler_.node(term.node).varies || !scaler_.can_scale(term.node);
    if (is_level && (range.upper > range.lower || scaler_.node(term.node).varies)) {
      locate(term, node.keeps_sign, is_anchored ? Grip::kPlaced : Grip::kTied);
    } else {
      weigh(term, node.keeps_sign, is_anchored ? Grip::kFixed : Grip::kTied);
    }
  }
}

// Shifts a term so that the sum is 0 among the rows, or just beyond them, or is like K + x.
void StartGenerator::locate(const Summand& term, bool keeps_sign, Grip after) {
  const int size = scaler_.probe().size();
  const Operand own = scaler_.values(term.node);
  work_ = reference_;
  for (int i = 0; own.mask != 0 && i < size; ++i) work_[i] += term.sign * own[i];
  const Operand rest = {work_.data(), -1};
  const Range range = range_of(rest, size);

  double zero = 0;
  if (uniform() < (keeps_sign ? 0.1 : 0.8)) {
    zero = any_level(rest);
  } else if (uniform() < 0.55) {
    zero = -std::copysign(any_size(rest, 0), range.lower + range.upper);
  } else {
    const double beyond = (range.upper - range.lower) * log_uniform(0.01, 5);
    zero = uniform() < (keeps_sign ? 0.7 : 0.5) ? range.lower - beyond : range.upper + beyond;
  }
  if (own.mask != 0) {
    scaler_.shift(term.node, -term.sign * zero, after);
  } else if (!scaler_.scale(term.node, -term.sign * zero / own[0], after)) {
    scaler_.shift(term.node, -term.sign * zero - own[0], after);
  }
}

// Scales a term to the size of the reference somewhere among the rows.
void StartGenerator::weigh(const Summand& term, bool keeps_sign, Grip after) {
  const int row = any_row();
  const Operand own = scaler_.values(term.node);
  double factor = reference_[row] / own[row] * log_uniform(0.3, 3);
  if (!std::isnormal(factor) || uniform() < 0.4) {
    factor =
        (std::isnormal(reference_[row]) ? reference_[row] : any_size({reference_.data(), -1}, 0)) /
        any_size(own, 0);
  }
  scaler_.scale(term.node, std::abs(factor) * flip(keeps_sign ? 0.2 : 0.4), after);
}

// Makes `multiplier` times the node change by about 1 over some stretch of the rows.
void StartGenerator::spread(int id, double multiplier) {
  const Operand values = scaler_.values(id);
  const Range range = range_of(values, scaler_.probe().size());
  const double origin = uniform() < 0.8 ? range.clamp(0) : 0;
  const double factor = flip(0.3) / (std::abs(multiplier) * any_size(values, origin));
  if (scaler_.scale(id, factor, Grip::kFixed)) {
    // The constant in exp(a + b * x) is still requested, as the size of the whole.
    for (const Summand& term : scaler_.node(id).summands) {
      if (scaler_.node(term.node).varies) continue;
      for (const auto& move : scaler_.moves()) {
        const std::vector<int>& used = scaler_.node(term.node).parameters;
        if (used.size() == 1 && used[0] == move.first) scaler_.grips[move.first] = Grip::kMoved;
      }
    }
  }
  centre(id, Grip::kMoved);
}

// Reads exp(a + b) as exp(a) * exp(b). With a logarithm among the terms, that is how it was meant.
bool StartGenerator::spread_terms(int id) {
  const std::vector<Summand>& terms = scaler_.node(id).summands;
  const bool has_logarithm = std::any_of(terms.begin(), terms.end(), [&](const Summand& term) {
    return scaler_.node(term.node).is(kLog) && !scaler_.node(term.node).varies;
  });
  if (!has_logarithm && uniform() < 0.6) return false;
  bool found = false;
  for (const Summand& term : terms) {
    if (!scaler_.node(term.node).varies || !has_unset_parameter(term.node) ||
        !scaler_.can_scale(term.node))
      continue;
    spread(term.node, 1);
    found = true;
  }
  return found;
}

void StartGenerator::centre(int id, Grip after) {
  if (scaler_.can_shift(id)) scaler_.shift(id, -any_level(scaler_.values(id)), after);
}

void StartGenerator::raise(int id) {
  const AnnotatedNode& node = scaler_.node(id);
  const auto [base, exponent, log_base, unused] = node.arguments;
  if (scaler_.node(exponent).varies) {
    const bool base_moves = !scaler_.node(base).varies && scaler_.can_scale(base);
    if (base_moves && !scaler_.can_scale(exponent)) {
      const Operand times = scaler_.values(exponent);
      const double origin = range_of(times, scaler_.probe().size()).clamp(0);
      const double requested = std::exp(flip(0.5) / any_size(times, origin));
      scaler_.scale(base, requested / scaler_.values(base)[0], Grip::kFixed);
    } else {
      spread(exponent, scaler_.values(log_base)[any_row()]);
    }
    return;
  }
  // 10^a is only a way to write a positive parameter.
  if (!node.varies && scaler_.node(base).parameters.empty()) return;
  double power = log_uniform(0.25, 6);
  if (node.varies && uniform() < 0.3) {
    const Range range = range_of(scaler_.values(log_base), scaler_.probe().size());
    power = std::min(log_uniform(1, 20) / (range.upper - range.lower), 30.0);
  }
  scaler_.scale(exponent, flip(0.3) * power / std::abs(scaler_.values(exponent)[0]), Grip::kFixed);
}

// Takes the frequency from the guide's periodogram, and the phase that suits the guide best.
void StartGenerator::oscillate(int id) {
  const int size = scaler_.probe().size();
  const AnnotatedNode& node = scaler_.node(id);
  const auto is_placed = [&](int j) { return scaler_.grips[j] == Grip::kPlaced; };
  const bool had_location = std::any_of(node.parameters.begin(), node.parameters.end(), is_placed);
  if (scaler_.can_scale(id)) {
    const Operand angles = scaler_.values(id);
    const auto [place, is_new] = guide_->frequencies.try_emplace(id);
    if (is_new) {
      place->second = strongest_frequencies(Vector(angles.values, angles.values + size),
                                            guide_->signal, expression_guides_->all_rows);
    }
    const Vector& peaks = place->second;
    double cycles = log_uniform(0.1, std::max(2.0, 0.25 * size));
    if (!peaks.empty() && uniform() < 0.75) {
      cycles = peaks[static_cast<int>(std::pow(uniform(), 2.5) * count_of(peaks))] +
               0.3 * (uniform() - 0.5);
      // The strongest peak may be a harmonic, as it is for abs(sin(x)).
      if (uniform() < 0.25) cycles /= uniform() < 0.67 ? 2 : 3;
    }
    const Range range = range_of(angles, size);
    if (scaler_.scale(id, 2 * kPi * cycles / (range.upper - range.lower), Grip::kPlaced)) {
      const std::vector<std::pair<int, double>> scaled = scaler_.moves();
      const int phase = scaler_.phase_move(id, 0).first;
      for (const auto& move : scaled) {
        if (move.first != phase) scaler_.grips[move.first] = Grip::kFixed;
      }
    }
  } else if (!had_location && !scaler_.can_shift(id)) {
    return;
  }

  const Operand angles = scaler_.values(id);
  work_.resize(size);
  vector_math().sin(angles.values, work_.data(), size);
  const double in_phase = dot(work_.data(), guide_->signal.data(), size);
  vector_math().cos(angles.values, work_.data(), size);
  const double best = std::atan2(dot(work_.data(), guide_->signal.data(), size), in_phase);

  // Quarter turns serve a cosine, a negative amplitude, and a guide that misleads.
  const auto quarters = static_cast<double>(scaler_.random.below(4));
  const auto [phase, value] = scaler_.phase_move(id, best + quarters * kPi / 2);
  if (phase < 0 || !std::isfinite(value)) return;
  const double period = std::abs(scaler_.phase_move(id, 2 * kPi).second - scaler_.theta[phase]);
  const double outside = value - scaler_.bounds[phase].clamp(value);
  scaler_.set(phase,
              value - std::copysign(period * std::ceil(std::abs(outside) / period), outside));
  scaler_.grips[phase] = Grip::kFixed;
}

}  // namespace thetahat
