#include "errors/orthogonal_curve.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>

#include "errors/line_search.h"
#include "expr/arithmetic.h"
#include "expr/structure.h"

namespace thetahat {
namespace {

constexpr int kMaxRounds = 200;
constexpr double kMinStep = 1e-11;  // In standard deviations of x.
constexpr Index kMaxScannedRows = 4000;

double value_or(const double* values, Index row, double otherwise) {
  return values != nullptr ? values[row] : otherwise;
}

// Lines through the point (x0, y0), side by side so that their sums fill vector registers.
template <int Count>
struct Lines {
  double x0, y0;
  bool is_free;  // To move up or down.
  std::array<double, Count> slopes;
};

// Chi-square of each line on every `stride`th row; and then, of a single line, its derivative in
// the slope.
template <int Count>
std::array<double, Count + 1> line_misfits(const double* x, const PointErrors& errors,
                                           const RowView& rows, const Lines<Count>& lines,
                                           Index stride) {
  double sums[3][Count] = {};  // Of the weights times the powers of the residuals.
  double changes[3] = {};      // Their derivatives.
  for (Index i = 0; i < rows.size; i += stride) {
    const Index row = rows[i];
    const double sd = errors.sd_y[row];
    const double sd_x = errors.sd_x[0][row];
    const double shared = 2 * value_or(errors.correlation, row, 0) * sd;
    const double count = value_or(errors.counts, row, 1);
    const double run = x[row] - lines.x0;
    const double rise = errors.y[row] - lines.y0;
    for (int k = 0; k < Count; ++k) {
      const double sideways = lines.slopes[k] * sd_x;
      const double weight = count / (sd * sd + sideways * (sideways - shared));
      const double residual = rise - lines.slopes[k] * run;
      sums[0][k] += weight;
      sums[1][k] += weight * residual;
      sums[2][k] += weight * residual * residual;
      if constexpr (Count == 1) {
        const double change = weight * (weight / count) * sd_x * (shared - 2 * sideways);
        changes[0] += change;
        changes[1] += change * residual - weight * run;
        changes[2] += (change * residual - 2 * weight * run) * residual;
      }
    }
  }
  std::array<double, Count + 1> result{};
  for (int k = 0; k < Count; ++k) {
    const double lift = lines.is_free ? sums[1][k] / sums[0][k] : 0;
    result[k] = sums[2][k] - lift * sums[1][k];
    result[Count] = changes[2] - lift * (2 * changes[1] - lift * changes[0]);
  }
  return result;
}

}  // namespace

OrthogonalCurve::OrthogonalCurve(const Model& model, const std::vector<int>& shifts,
                                 const PointErrors& errors, ThreadPool& thread_pool)
    : model_(model),
      slots_(shifts),
      errors_(errors),
      thread_pool_(thread_pool),
      shifts_(errors.rows, count_of(shifts)),
      residuals_(errors.rows),
      responses_(errors.rows),
      scales_(errors.rows),
      weighted_scales_(errors.rows),
      rows_(model.parts.at(0).rows) {
  const auto new_column = [&](const double* values) {
    rows_.columns.push_back(values);
    return model.graph->column(count_of(rows_.columns) - 1);
  };
  Expr mean = model.parts[0]["mean"];
  std::vector<Slot> only_shifts = model.slots;
  std::vector<Slot> all_others = model.slots;
  for (Slot& slot : only_shifts) slot.held = true;
  for (int k = 0; k < count_of(shifts); ++k) {
    const Expr slot = model.slot(shifts[k]);
    const Expr moved = slot + new_column(shifts_.column(k));
    mean = substitute(mean, [&](Expr node) { return node.id == slot.id ? moved : Expr{}; });
    only_shifts[shifts[k]].held = false;
    all_others[shifts[k]].held = true;
  }
  const Expr response = new_column(responses_.data());
  const Expr scale = new_column(weighted_scales_.data());
  slopes_ =
      std::make_unique<RowPass>(std::vector{make_term(mean, only_shifts, rows_, 1)}, thread_pool);
  weighted_ = std::make_unique<CurveResiduals>(
      std::vector{residual_term(mean, response, scale, all_others, rows_)}, model.dimension,
      thread_pool, true);
}

std::unique_ptr<LeastSquares> OrthogonalCurve::clone() const {
  return std::make_unique<OrthogonalCurve>(model_, slots_, errors_, thread_pool_);
}

double OrthogonalCurve::response_sum_of_squares() {
  if (!adjusted_for_.empty()) return weighted_->response_sum_of_squares();
  double sum = 0;
  for (Index i = 0; i < observations(); ++i) {
    sum += std::pow(errors_.y[rows_.view[i]] / errors_.sd_y[rows_.view[i]], 2);
  }
  return sum;
}

double OrthogonalCurve::sum_of_squares(const double* theta) {
  adjust(theta);
  return weighted_->sum_of_squares(theta);
}

bool OrthogonalCurve::linearize(const double* theta, Linearization& out) {
  adjust(theta);
  return weighted_->linearize(theta, out);
}

// Takes the curve's value and slopes at a row's trial point. True once the row has arrived.
bool OrthogonalCurve::advance(Index position, double value, const double* slopes) {
  const Index row = rows_.view[position];
  const int count = count_of(slots_);
  Slide& slide = slides_[position];
  double* trial = trials_.column(position);  // These three are in standard deviations of x.
  double* accepted = accepted_.column(position);
  double* step = steps_.column(position);
  const double sd = errors_.sd_y[row];
  const double r = errors_.sd_x[0][row] > 0 ? value_or(errors_.correlation, row, 0) : 0;

  const double miss = (errors_.y[row] - value) / sd;
  double distance = (miss + r * trial[0]) * (miss + r * trial[0]) / (1 - r * r);
  double residual = miss;
  double variance = 1;
  const auto slope = [&](int k) {
    return errors_.sd_x[k][row] > 0 ? slopes[k] * errors_.sd_x[k][row] / sd : 0;
  };
  for (int k = 0; k < count; ++k) {
    distance += trial[k] * trial[k];
    residual += slope(k) * trial[k];
    variance += slope(k) * (slope(k) - 2 * r);
  }
  const double rounding = 16 * kEpsilon * std::abs(errors_.y[row]) / sd;
  const double slack = (1e-9 + rounding / (1 - r * r)) * (1 + slide.distance);
  if (std::isfinite(distance + variance) && distance <= slide.distance + slack) {
    double before = 0;
    double overlap = 0;
    for (int k = 0; k < count; ++k) {
      const double next = (slope(k) - r) * residual / variance - trial[k];
      before += step[k] * step[k];
      overlap += step[k] * next;
      step[k] = next;
      accepted[k] = trial[k];
    }
    if (before > 0) {
      const double factor = overlap < before ? before / (before - overlap) : 2;
      slide.stretch = std::clamp(slide.stretch * factor, 1e-3, 10.0);
    }
    slide.distance = distance;
    const double scale = 1 / (sd * std::sqrt(variance));
    tangents_(0, position) = residual * sd;
    tangents_(1, position) = errors_.y[row] + (residual - miss) * sd;
    tangents_(2, position) = scale;
  } else {
    slide.stretch /= 3;
  }
  double length = 0;
  for (int k = 0; k < count; ++k) {
    trial[k] = accepted[k] + slide.stretch * step[k];
    length += std::abs(slide.stretch * step[k]);
  }
  slide.done = !(length > kMinStep + rounding / std::sqrt(std::fmax(variance, 1)));
  return slide.done;
}

void OrthogonalCurve::adjust(const double* theta) {
  const Vector point(theta, theta + dimension());
  if (point == adjusted_for_) return;
  adjusted_for_ = point;
  const Index size = observations();
  const int count = count_of(slots_);
  slides_.assign(size, {});
  for (Matrix* state : {&accepted_, &steps_, &trials_}) state->reset(count, size);
  tangents_.reset(3, size);
  const auto place = [&](const Matrix& shifts) {
    for (int k = 0; k < count; ++k) {
      for (Index i = 0; i < size; ++i) {
        shifts_(rows_.view[i], k) = shifts(k, i) * errors_.sd_x[k][rows_.view[i]];
      }
    }
  };
  const std::vector<int>& present = slopes_->term(0).function->slopes();
  std::atomic<bool> moving{true};
  for (int round = 0; round < kMaxRounds && moving.exchange(false); ++round) {
    place(trials_);
    slopes_->set_rows(0, rows_);
    slopes_->run(theta, 1, slopes_->partition_count(1), [&](int, int, const RowEvaluator& block) {
      Vector slopes(count);
      std::vector<const double*> columns(count);
      for (int k = 0; k < count; ++k) {
        const auto found = std::find(present.begin(), present.end(), slots_[k]);
        if (found != present.end())
          columns[k] = block.slope(static_cast<int>(found - present.begin()));
      }
      const double* values = block.value();
      bool done = true;
      for (int i = 0; i < block.size(); ++i) {
        if (slides_[block.position() + i].done) continue;
        for (int k = 0; k < count; ++k) slopes[k] = value_or(columns[k], i, 0);
        done = advance(block.position() + i, values[i], slopes.data()) && done;
      }
      if (!done) moving = true;
    });
  }
  place(accepted_);
  for (Index i = 0; i < size; ++i) {
    const Index row = rows_.view[i];
    residuals_[row] = tangents_(0, i);
    responses_[row] = tangents_(1, i);
    scales_[row] = std::isfinite(slides_[i].distance) ? tangents_(2, i) : kNaN;
    weighted_scales_[row] = scales_[row] * std::sqrt(value_or(errors_.counts, row, 1));
  }
  weighted_->set_rows(0, rows_);
}

double best_line_slope(const double* x, const PointErrors& errors, const RowView& rows,
                       bool intercept) {
  const Index stride = rows.size / kMaxScannedRows + 1;
  const double x0 = intercept ? x[rows[0]] : 0;
  const double y0 = intercept ? errors.y[rows[0]] : 0;
  std::array<double, 2> spreads{};
  for (Index i = 0; i < rows.size; i += stride) {
    spreads[0] += std::abs(x[rows[i]] - x0);
    spreads[1] += std::abs(errors.y[rows[i]] - y0);
  }
  const double unit = spreads[1] / spreads[0];
  if (!std::isnormal(unit)) return 0;
  const auto misfit_at = [&](double slope, Index step) {
    return line_misfits<1>(x, errors, rows, {x0, y0, intercept, {slope}}, step);
  };
  // The angles go past the vertical on both sides, so that a minimum there is not at an end.
  constexpr int kAngles = 182;
  const auto angle = [](int k) { return (k - (kAngles - 1) / 2.0) * kPi / (kAngles - 2); };
  Lines<kAngles> lines{x0, y0, intercept, {}};
  for (int k = 0; k < kAngles; ++k) lines.slopes[k] = unit * std::tan(angle(k));
  const auto misfits = line_misfits(x, errors, rows, lines, stride);
  int best = 0;
  for (int k = 1; k < kAngles; ++k) {
    if (misfits[k] < misfits[best] || std::isnan(misfits[best])) best = k;
  }
  const auto on_sample = [&](double at) { return misfit_at(unit * std::tan(at), stride)[0]; };
  const double scanned =
      unit * std::tan(minimize_on_line(on_sample, angle(best - 1), angle(best + 1), {}));

  // The secant method on all the rows, whose steps cost far less than those of the general solver.
  const std::array<double, 2> first = misfit_at(scanned, 1);
  std::array<double, 2> here = first;
  double slope = scanned;
  double step = 1e-4 * (unit + std::abs(slope));
  for (int round = 0; round < 12 && std::abs(step) > 1e-14 * std::abs(slope); ++round) {
    const double before = here[1];
    here = misfit_at(slope += step, 1);
    step *= here[1] / (before - here[1]);
    if (!std::isfinite(step)) break;
  }
  return here[0] <= first[0] * (1 + 1e-12) ? slope : scanned;
}

}  // namespace thetahat
