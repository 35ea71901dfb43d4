#include "likelihood/starts.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/dense.h"
#include "likelihood/aliasing.h"
#include "likelihood/summary.h"
#include "objective/row_sum.h"
#include "objective/transformed.h"

namespace thetahat {
namespace {

// The first candidates give each parameter that nothing else covers one of these values.
constexpr double kPlainValues[] = {0, 1, 0.1};

constexpr int kMaxRegressions = 3;

}  // namespace

void Starts::prepare(const std::vector<Rows>& rows, const Ranges& ranges, const Vector& spreads) {
  const auto widened = [this](auto values) {
    values.resize(own_.model.dimension);
    return own_.pooling.pool(values);
  };
  rows_ = &rows;
  ranges_ = ranges;
  pooled_ranges_ = widened(ranges);
  search_ranges_ = widened(plan_.request.search_ranges);
  spreads_ = widened(spreads);
  // One value must suit every level, so an edge is that of the most demanding.
  for (int j = 0; j < count_of(spreads_); ++j) {
    const Slot& run = own_.pooling.runs()[j];
    for (int k = run.offset; spreads_[j] > 0 && k < run.offset + run.size; ++k) {
      pooled_ranges_[j] = pooled_ranges_[j].within(ranges[k]);
    }
  }
  samples_.clear();
  sample_index_.resize(rows.size());
  for (int part = 0; part < count_of(rows); ++part) {
    samples_.push_back(
        own_.pooling.rows(sample_rows(rows[part], kSummaryRows, sample_index_[part])));
  }
  candidates_have_rows_ = false;
}

std::vector<Vector> Starts::regressions(const Vector& start) {
  std::vector<Vector> found;
  if (!own_.regression) return found;
  if (!regression_) regression_.emplace(*own_.regression, thread_pool_);
  std::vector<Rows> rows;
  for (const int part : own_.regression_parts) rows.push_back((*rows_)[part]);
  for (const Optimum& optimum : regression_->fit(rows, start).optima) {
    Vector& theta = found.emplace_back(start);
    for (int j = 0; j < count_of(theta); ++j) {
      if (own_.regressed[j] && !ranges_[j].is_point()) theta[j] = optimum.theta[j];
    }
    if (count_of(found) == kMaxRegressions) break;
  }
  return found;
}

Vector Starts::candidate(int number, const Vector& start) {
  Vector wide = start;
  wide.resize(own_.model.dimension, 1);
  Vector theta = own_.pooling.pool(wide);
  // A submodel that lacks its intercept says nothing of its level.
  for (int j = 0; j < count_of(theta); ++j) {
    const Slot& run = own_.pooling.runs()[j];
    const auto first = wide.begin() + run.offset;
    if (std::any_of(first, first + run.size, [](double x) { return std::isnan(x); }))
      theta[j] = kNaN;
  }
  RandomStream random(2, number);
  for (int j = 0; j < count_of(theta); ++j) {
    const double width = search_ranges_[j].upper - search_ranges_[j].lower;
    if (!std::isnan(theta[j]) || !std::isfinite(width)) continue;
    theta[j] = search_ranges_[j].lower + width * (number == 0 ? 0.5 : random.uniform());
  }
  place_inside_edges(number > 0 ? &random : nullptr, theta);
  const Vector given = theta;
  fill_open(number, random, theta);
  for (const StartPlan::Guessed& guessed : own_.guessed)
    aim_component(guessed, number, given, theta);

  const Vector filled = own_.pooling.expand(theta);
  Vector result = start;
  for (int j = 0; j < count_of(result); ++j) {
    if (std::isnan(result[j])) result[j] = ranges_[j].clamp(filled[j]);
  }
  for (const Slot& run : own_.pooling.runs()) {
    if (run.kind == Slot::Kind::kLinear) restore_level(run, start, filled, result);
  }
  return result;
}

// Coefficients that are given or bounded may carry a linear predictor far from the constant that
// `level` makes it. The others make up for them, by least squares.
void Starts::restore_level(const Slot& run, const Vector& start, const Vector& level,
                           Vector& theta) {
  std::vector<int> open;
  Vector moved(run.size);
  for (int k = 0; k < run.size; ++k) {
    moved[k] = theta[run.offset + k] - level[run.offset + k];
    if (std::isnan(start[run.offset + k]) && moved[k] == 0) open.push_back(k);
  }
  if (open.empty() || std::count(moved.begin(), moved.end(), 0.0) == run.size) return;
  const Matrix gram = compute_slot_gram(plan_, *rows_, run.offset, thread_pool_);
  if (gram.size() == 0) return;
  Matrix factor(count_of(open), count_of(open));
  Vector step(open.size());
  for (int b = 0; b < count_of(open); ++b) {
    for (int a = 0; a <= b; ++a) factor(a, b) = gram(open[a], open[b]);
    step[b] = std::inner_product(moved.begin(), moved.end(), gram.column(open[b]), 0.0);
  }
  if (!cholesky(factor)) return;
  solve_cholesky(factor, step.data());
  for (int a = 0; a < count_of(open); ++a) {
    const int j = run.offset + open[a];
    theta[j] = ranges_[j].clamp(theta[j] - step[a]);
  }
}

void Starts::place_inside_edges(RandomStream* random, Vector& theta) const {
  for (int j = 0; j < count_of(theta); ++j) {
    if (!std::isnan(theta[j]) || !(spreads_[j] > 0)) continue;
    const Range& range = pooled_ranges_[j];
    const double share = random != nullptr ? std::pow(10, 0.5 - 3 * random->uniform()) : 0.05;
    const double margin = std::min(share * spreads_[j], 0.5 * (range.upper - range.lower));
    theta[j] = range.upper < kInfinity ? range.upper - margin : range.lower + margin;
  }
}

// `preferred` if it lies strictly inside the parameter's range, else a value that does.
double Starts::plain_value(int j, double preferred) const {
  const Range& range = pooled_ranges_[j];
  if (preferred > range.lower && preferred < range.upper) return preferred;
  const double size = std::max({1.0, range.lower, -range.upper});
  return range.upper - range.lower < kInfinity ? from_coordinate(range, 0).value
         : range.lower > -kInfinity            ? range.lower + size
                                               : std::min(range.upper - size, 1.0);
}

void Starts::fill_open(int number, RandomStream& random, Vector& theta) {
  Vector drawn = theta;
  const int plain = static_cast<int>(std::size(kPlainValues));
  if (number >= plain && !own_.annotated_expressions.empty()) {
    if (!candidates_) candidates_.emplace(own_.annotated_expressions);
    if (!candidates_have_rows_) {
      for (int k = 0; k < count_of(own_.annotated_expressions); ++k) {
        const int part = own_.annotate_parts[k];
        candidates_->set_rows(k, samples_[part], (*rows_)[part].view.size);
      }
      candidates_->set_bounds(pooled_ranges_);
      candidates_->set_magnitudes(plan_.request.magnitudes);
      candidates_have_rows_ = true;
    }
    candidates_->draw(number, drawn);
  }
  int max_mixed = 2;
  for (const StartPlan::Guessed& guessed : own_.guessed)
    max_mixed = std::max(max_mixed, guessed.mixed);
  for (int j = 0; j < count_of(theta); ++j) {
    if (!std::isnan(theta[j])) continue;
    double value = std::isnan(drawn[j]) ? kPlainValues[number % plain] : drawn[j];
    if (own_.is_mixture && !own_.aimed[j] && pooled_ranges_[j].lower == 0 && number % 4 != 3) {
      value =
          (number == 0 ? 1 : 0.5 + 0.7 * random.uniform()) / max_mixed;  // It is likely a weight.
    }
    theta[j] = plain_value(j, value);
  }
}

// The share of a sample that one component of a mixture starts from. The first candidate cuts it
// evenly. Others cut it anywhere and in any order, or let the components differ in spread alone.
Vector Starts::slice_for(const StartPlan::Guessed& guessed, int number, Vector sorted) const {
  RandomStream random(3, number);
  const int count = guessed.mixed;
  if (count == 1 && (number == 0 || guessed.component.is_mixed)) return sorted;
  Vector cuts(count + 1);
  for (int k = 1; k < count; ++k)
    cuts[k] = number == 0 ? 1.0 * k / count : 0.05 + 0.9 * random.uniform();
  cuts.back() = 1;
  std::sort(cuts.begin(), cuts.end());
  const int place = (guessed.rank + (number % 3 == 2 ? 1 + number / 3 : 0)) % count;
  Range share = {cuts[place], cuts[place + 1]};
  if (count == 1) {
    share.lower = 0.8 * random.uniform();
    share.upper = share.lower + 0.2 + (0.8 - share.lower) * random.uniform();
  } else if (number % 4 == 1) {
    share = {0.5 - 0.5 * share.upper, 0.5 + 0.5 * share.upper};
  }
  const auto size = static_cast<double>(sorted.size());
  const auto end = static_cast<Index>(std::min(size, std::max(std::ceil(share.upper * size), 2.0)));
  const auto begin = std::max<Index>(0, std::min(static_cast<Index>(share.lower * size), end - 2));
  return {sorted.begin() + begin, sorted.begin() + end};
}

void Starts::aim_component(const StartPlan::Guessed& guessed, int number, const Vector& given,
                           Vector& theta) {
  const int part = guessed.component.part;
  if (guessed.shift && number % 2 == 0) shift_component(guessed, given, theta);
  const auto is_requested = [&](const StartPlan::Aim& aim) {
    return std::any_of(aim.parameters.begin(), aim.parameters.end(),
                       [&](int j) { return std::isnan(given[j]); });
  };
  if (std::none_of(guessed.aims.begin(), guessed.aims.end(), is_requested)) return;
  const auto sample_of = [&](const auto& function) {
    return sorted_sample(function, samples_[part], theta.data(), thread_pool_);
  };
  Vector known;
  for (const auto& function : guessed.known) {
    const Vector values = function ? sample_of(function) : Vector();
    known.push_back(std::accumulate(values.begin(), values.end(), 0.0) / count_of(values));
  }
  const Distribution& distribution = *guessed.component.distribution;
  Vector sample = sample_of(guessed.at);
  if (distribution.signature().lower.argument < 0)
    sample = slice_for(guessed, number, std::move(sample));
  SampleSummary summary = summarize(sample);
  // A sample may have missed the extremes.
  const double margin = (summary.greatest - summary.least) *
                        (number + ((*rows_)[part].view.size > kSummaryRows ? 0.5 : 0));
  summary.least -= margin;
  summary.greatest += margin;
  const Vector guess = distribution.guess(summary, known);
  std::copy(guess.begin(), guess.end(), theta.begin() + own_.first_target);
  for (const StartPlan::Aim& aim : guessed.aims) {
    if (is_requested(aim)) solve(aim, samples_[part], given, theta);
  }
  // Lines that cross cannot be told apart by slices of the response.
  if (!guessed.through || number % 4 < 2) return;
  RandomStream random(4 + guessed.rank, number);
  Rows few = samples_[part];
  std::vector<int> index(guessed.through->parameters.size() + 1);
  for (int& row : index) row = static_cast<int>(few.view[random.below(few.view.size)]);
  few.view = {0, count_of(index), index.data()};
  theta[own_.first_target] = 0;
  solve(*guessed.through, few, given, theta);
}

// Centres residuals such as y - a - b * x, and then raises them into a support that starts at 0.
void Starts::shift_component(const StartPlan::Guessed& guessed, const Vector& given,
                             Vector& theta) {
  const int part = guessed.component.part;
  theta[own_.first_target] = 0;
  solve(*guessed.shift, samples_[part], given, theta);
  const Vector values = sorted_sample(guessed.at, samples_[part], theta.data(), thread_pool_);
  if (values.empty() || guessed.component.distribution->signature().lower.value != 0) return;
  theta[own_.first_target] = -values.front() + 0.2 * (values.back() - values.front());
  solve(*guessed.shift, samples_[part], given, theta);
}

void Starts::solve(const StartPlan::Aim& aim, const Rows& rows, const Vector& given,
                   Vector& theta) {
  Vector solved = theta;
  if (aim.bare_argument >= 0) {
    solved[aim.parameters[0]] = theta[own_.first_target + aim.bare_argument];
  } else {
    Ranges ranges;
    for (const double value : theta) ranges.push_back({value, value});
    for (const int j : aim.parameters) {
      if (std::isnan(given[j])) ranges[j] = {};
    }
    RowSum sum({{aim.misfit, rows}}, count_of(theta), thread_pool_);
    Transformed misfit(sum, ranges);
    // It is quadratic, so one Newton step solves it.
    const AscentOptions options = {AscentMethod::kNewton, 0, 2};
    const SolverSummary ascent =
        maximize(misfit, Vector(misfit.dimension()), {}, options, thread_pool_);
    if (ascent.stop != AscentStop::kBadStart) solved = misfit.parameters(ascent.theta.data());
  }
  for (const int j : aim.parameters) {
    const Range& range = pooled_ranges_[j];
    if (!std::isnan(given[j]) || !std::isfinite(solved[j])) continue;
    const double value = range.clamp(solved[j]);
    theta[j] = value == 0 && range.lower == 0 ? plain_value(j, std::abs(solved[j])) : value;
  }
}

}  // namespace thetahat
