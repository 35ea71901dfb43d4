// The course of one candidate. What is done at each kind of operation is in sites.cpp.
#include "search/start_generator.h"

#include <algorithm>
#include <cmath>

#include "expr/arithmetic.h"

namespace thetahat {
namespace {

constexpr Index kFirstBlindDraw = 64;

struct Moments {
  double mean = 0;
  double spread = 0;
};

Moments moments_of(Operand values, int size, bool centred) {
  Moments result;
  for (int i = 0; centred && i < size; ++i) result.mean += values[i] / size;
  for (int i = 0; i < size; ++i) {
    result.spread += (values[i] - result.mean) * (values[i] - result.mean) / size;
  }
  result.spread = std::sqrt(result.spread);
  return result;
}

}  // namespace

StartGenerator::StartGenerator(const std::vector<AnnotatedExpression>& annotated_expressions)
    : scaler_(annotated_expressions),
      guides_(annotated_expressions.size()),
      solved_(scaler_.theta.size(), 0) {
  for (const AnnotatedExpression& annotated : annotated_expressions)
    reuses_parameter_ |= annotated.reuses_parameter;
}

void StartGenerator::Guide::set(const Vector& values) {
  signal = values;
  cumulative.resize(signal.size());
  double total = 0;
  for (int i = 0; i < count_of(signal); ++i) cumulative[i] = total += signal[i] * signal[i];
  frequencies.clear();
}

void StartGenerator::set_rows(int annotated, const Rows& rows, Index all_rows) {
  LazyEvaluator& probe = scaler_.probes[annotated];
  probe.set_rows(rows);
  const Operand target = probe[probe.annotated().target];
  const double mean = moments_of(target, probe.size(), true).mean;
  work_.resize(probe.size());
  for (int i = 0; i < probe.size(); ++i) work_[i] = target[i] - mean;
  guides_[annotated].guides[0].set(work_);
  guides_[annotated].guides[1].set({});
  guides_[annotated].all_rows = all_rows;
}

void StartGenerator::set_residuals(int annotated, const Vector& residuals) {
  guides_[annotated].guides[1].set(residuals);
}

void StartGenerator::draw(Index number, Vector& theta) {
  const int dimension = count_of(theta);
  RandomStream random(1, number);
  first_values_ = theta;
  for (double& value : first_values_) {
    if (std::isnan(value)) value = 0.1 + 0.8 * random.uniform();
  }

  // Some late candidates ignore the form, in case it has been misread.
  if (number >= kFirstBlindDraw && number % 8 == 7) {
    draw_blindly(random, theta);
    return;
  }

  // Matching the target can upset a balance that the same parameter took part in, as in
  // K / (1 + (K / n0 - 1) * exp(-r * t)). The same choices are then made again from the new size.
  for (int pass = reuses_parameter_ && number % 2 == 0 ? 3 : 1; pass > 0; --pass) {
    scaler_.random = random;
    for (int j = 0; j < dimension; ++j) {
      scaler_.set(j, first_values_[j]);
      scaler_.grips[j] = std::isnan(theta[j]) ? Grip::kLoose : Grip::kFixed;
    }
    for (int annotated = 0; annotated < count_of(guides_); ++annotated) {
      scaler_.select(annotated);
      if (scaler_.probe().size() == 0) continue;
      expression_guides_ = &guides_[annotated];
      std::array<Guide, 2>& guides = expression_guides_->guides;
      guide_ = &guides[uniform() < 0.5 && !guides[1].signal.empty() ? 1 : 0];
      const int root = scaler_.probe().annotated().root;
      for (int node = 0; node <= root; ++node) {
        if (has_unset_parameter(node)) visit(node);
      }
      if (has_unset_parameter(root)) match_target();
    }
  }
  for (int j = 0; j < dimension; ++j) {
    if (scaler_.grips[j] == Grip::kLoose && solved_[j] == 0) guess(j);
    theta[j] = scaler_.bounds[j].clamp(scaler_.theta[j]);
  }
}

// Each value is near 1, or near a value of some column or its reciprocal.
void StartGenerator::draw_blindly(const RandomStream& random, Vector& theta) {
  scaler_.random = random;
  LazyEvaluator& probe = scaler_.probes[scaler_.random.below(count_of(scaler_.probes))];
  Vector sizes = magnitudes_;
  for (int id = 0; id < probe.annotated().root && probe.size() > 0; ++id) {
    if (probe.annotated()[id].column < 0) continue;
    const double size = std::abs(probe[id][static_cast<int>(scaler_.random.below(probe.size()))]);
    if (std::isnormal(size)) sizes.insert(sizes.end(), {size, 1 / size});
  }
  sizes.push_back(1);
  for (int j = 0; j < count_of(theta); ++j) {
    if (!std::isnan(theta[j])) continue;
    const double size = sizes[scaler_.random.below(count_of(sizes))];
    theta[j] = scaler_.bounds[j].clamp(size * log_uniform(0.2, 8));
  }
}

bool StartGenerator::has_unset_parameter(int node) const {
  const std::vector<int>& used = scaler_.node(node).parameters;
  return std::any_of(used.begin(), used.end(),
                     [&](int j) { return solved_[j] == 0 && scaler_.grips[j] != Grip::kFixed; });
}

// Gives each term of the root its share of the target's spread, and the whole the target's mean.
void StartGenerator::match_target() {
  const AnnotatedExpression& annotated = scaler_.probe().annotated();
  const int size = scaler_.probe().size();
  const auto remember = [&] {
    for (const auto& move : scaler_.moves()) first_values_[move.first] = scaler_.theta[move.first];
  };
  const Operand target = scaler_.values(annotated.target);
  bool has_level = scaler_.can_shift(annotated.root);
  int varying = 0;
  for (const Summand& term : annotated.terms) {
    varying += static_cast<int>(annotated[term.node].varies);
    has_level |= !annotated[term.node].varies;
  }
  const bool centred = has_level && annotated[annotated.target].varies && uniform() < 0.7;
  const Moments requested = moments_of(target, size, centred);

  for (const Summand& term : annotated.terms) {
    if (!annotated[term.node].varies && varying > 0) continue;
    const Operand values = scaler_.values(term.node);
    const Moments found = moments_of(values, size, centred);
    double agreement = 0;
    for (int i = 0; i < size; ++i)
      agreement += (values[i] - found.mean) * (target[i] - requested.mean);
    const double share = varying > 1 ? log_uniform(0.1, 1) : 1;
    const double factor =
        std::copysign(share * requested.spread / found.spread, term.sign * agreement);
    if (scaler_.scale(term.node, factor, Grip::kMoved)) remember();
  }
  const double gap = moments_of(target, size, true).mean -
                     moments_of(scaler_.values(annotated.root), size, true).mean;
  if (centred || annotated.terms.size() > 1 || !scaler_.can_scale(annotated.root)) {
    if (scaler_.shift(annotated.root, gap, Grip::kMoved)) remember();
  }
  for (const int j : annotated[annotated.root].parameters) {
    if (scaler_.grips[j] != Grip::kLoose) scaler_.grips[j] = Grip::kFixed;
  }
}

void StartGenerator::guess(int parameter) {
  const Range range = scaler_.bounds[parameter];
  double value = scaler_.theta[parameter];
  if (std::isfinite(range.upper - range.lower) && uniform() < 0.7) {
    value = range.lower + (range.upper - range.lower) * uniform();
  } else if (uniform() < (magnitudes_.empty() ? 0.6 : 0.9)) {
    const Index pick = scaler_.random.below(count_of(magnitudes_) + 1);
    const double reach = uniform() < 0.75 ? 10 : 1e4;
    value = (pick > 0 ? magnitudes_[pick - 1] : 1) * log_uniform(1 / reach, reach) * flip(0.1);
    if (range.clamp(value) != value) value = -value;
  }
  scaler_.set(parameter, value);
}

double StartGenerator::log_uniform(double low, double high) {
  return low * std::pow(high / low, uniform());
}

// Half the time in proportion to the square of the guide.
int StartGenerator::any_row() {
  const Vector& cumulative = guide_->cumulative;
  const double place = uniform();
  const int last = count_of(cumulative) - 1;
  if (uniform() < 0.5 || !std::isnormal(cumulative[last])) {
    return static_cast<int>(place * (last + 1));
  }
  const auto found =
      std::lower_bound(cumulative.begin(), cumulative.end(), place * cumulative[last]);
  return std::min(last, static_cast<int>(found - cumulative.begin()));
}

void StartGenerator::load(const Vector& theta) {
  for (int j = 0; j < count_of(theta); ++j) scaler_.set(j, theta[j]);
}

std::vector<Phase> StartGenerator::phases(const Vector& theta) {
  load(theta);
  std::fill(scaler_.grips.begin(), scaler_.grips.end(), Grip::kMoved);
  std::vector<Phase> found;
  for (int annotated = 0; annotated < count_of(guides_); ++annotated) {
    scaler_.select(annotated);
    for (const AnnotatedNode& node : scaler_.probe().annotated().nodes) {
      if (!node.is_wave() || scaler_.probe().size() == 0) continue;
      const auto [j, turned] = scaler_.phase_move(node.arguments[0], 2 * kPi);
      if (j < 0 || !std::isnormal(turned - theta[j])) continue;
      // An angle is kept near 0, and a time near the first row.
      const double period = std::abs(turned - theta[j]);
      const bool is_angle = std::abs(period / (2 * kPi) - 1) < 1e-6;
      const double first = scaler_.values(node.arguments[0])[0];
      const double centre = is_angle ? 0 : scaler_.phase_move(node.arguments[0], -first).second;
      found.push_back({j, is_angle ? 2 * kPi : period, centre});
    }
  }
  return found;
}

int StartGenerator::negative_differences(const Vector& theta) {
  load(theta);
  int count = 0;
  for (LazyEvaluator& probe : scaler_.probes) {
    for (int id = 0; id <= probe.annotated().root; ++id) {
      const AnnotatedNode& node = probe.annotated()[id];
      if (node.is(kSubtract) && !node.varies && probe[id][0] < 0) ++count;
    }
  }
  return count;
}

double StartGenerator::total_angle(const Vector& theta) {
  load(theta);
  double total = 0;
  for (LazyEvaluator& probe : scaler_.probes) {
    for (const AnnotatedNode& node : probe.annotated().nodes) {
      if (!node.is_wave() || !node.varies || node.parameters.empty() || probe.size() == 0) continue;
      const double* angles = probe[node.arguments[0]].values;
      const auto [least, most] = std::minmax_element(angles, angles + probe.size());
      total += *most - *least;
    }
  }
  return total;
}

}  // namespace thetahat
