#include "likelihood/within_scoring.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "objective/row_pass.h"

namespace thetahat {
namespace {

constexpr int kNoObservation = 2;

// Evaluates a model's expressions with a linear predictor of any values: it becomes an indexed
// parameter with a level for each row.
class PredictorFunctions {
 public:
  PredictorFunctions(const Model& model, ThreadPool& thread_pool) {
    Rows rows = model.parts[0].rows;
    const RowView& view = rows.view;
    Index end = 0;
    for (Index i = 0; i < view.size; ++i) end = std::max(end, view[i] + 1);
    codes_.resize(end);
    for (Index i = 0; i < view.size; ++i) codes_[view[i]] = static_cast<int>(i + 1);
    const auto size = static_cast<int>(view.size);
    passes_.reserve(3);
    std::vector<Slot> slots(model.slots.size(), {Slot::Kind::kScalar, size, 1});
    slots[0] = {Slot::Kind::kIndexed, 0, size};
    rows.slots[0] = {codes_.data(), nullptr};
    for (const char* name : {"log_likelihood", "working_weight", "working_residual"}) {
      passes_.emplace_back(std::vector<RowTerm>{make_term(model.parts[0][name], slots, rows, 0)},
                           thread_pool);
    }
  }

  enum Function { kLogLikelihood, kWeight, kResidual };

  // `predictor` has one more element, the dispersion.
  void evaluate(Function function, const Vector& predictor, Vector& out) {
    RowPass& pass = passes_[function];
    pass.run(predictor.data(), 0, pass.partition_count(0),
             [&](int, int, const RowEvaluator& block) {
               std::copy_n(block.value(), block.size(), out.data() + block.position());
             });
  }

 private:
  std::vector<int> codes_;
  std::vector<RowPass> passes_;
};

class Scoring {
 public:
  Scoring(const Model& model, const Design& design, FactorSystem& system,
          const ScoringRequest& request, ThreadPool& thread_pool)
      : design_(design),
        system_(system),
        request_(request),
        thread_pool_(thread_pool),
        rows_(model.parts[0].rows.view),
        functions_(model, thread_pool),
        is_active_(rows_.size),
        predictor_(rows_.size + 1, 1.0),
        trial_(predictor_),
        change_(rows_.size),
        residuals_(rows_.size),
        terms_(rows_.size) {
    fit_.weights.resize(rows_.size);
    for (Index i = 0; i < rows_.size; ++i) is_active_[i] = request.sides[i] != kNoObservation;
  }

  ScoringFit run() {
    separate_levels();
    restart(request_.start);
    double last_distance = kInfinity;
    while (!fit_.converged && fit_.iterations < request_.max_iterations) {
      ++fit_.iterations;
      if (!find_step()) break;
      const double distance = fit_.distance;
      if (!is_fresh_ && distance < 1e-2 && separate_rows()) {
        separate_levels();
        restart(Vector(predictor_).data());
        last_distance = kInfinity;
        continue;
      }
      if (!take_step()) break;
      // The next step would shrink by the same ratio at least, or has met rounding error.
      fit_.converged =
          distance <= request_.tolerance ||
          (distance < 1e-6 && (distance > 0.9 * last_distance ||
                               distance * distance <= request_.tolerance * last_distance));
      last_distance = distance;
    }
    fit_.coefficients = std::move(coefficients_);
    fit_.effects = std::move(effects_);
    predictor_.pop_back();
    fit_.predictor = std::move(predictor_);
    return std::move(fit_);
  }

 private:
  template <typename Term>
  double sum_rows(const Term& get_term) {
    const RowPartition partitions(rows_.size, 1);
    Vector sums(partitions.count());
    thread_pool_.run(partitions.count(), [&](Index partition, int) {
      double sum = 0;
      for (Index i = partitions.begin(partition), end = partitions.end(partition); i < end; ++i) {
        sum += get_term(i);
      }
      sums[partition] = sum;
    });
    return std::accumulate(sums.begin(), sums.end(), 0.0);
  }

  // Drops each level whose rows all have the same side, until there are no more.
  void separate_levels() {
    const Factors& factors = system_.factors();
    fit_.limits.resize(factors.level_count());
    for (int k = 0, unchanged = 0; unchanged < count_of(factors.each); ++unchanged) {
      const int* codes = factors.each[k].codes;
      std::vector<int> seen(factors.each[k].level_count + 1);  // A bit for each side.
      for (Index i = 0; i < rows_.size; ++i) {
        if (is_active_[i]) seen[codes[i]] |= 1 << (request_.sides[i] + 1);
      }
      for (Index i = 0; i < rows_.size; ++i) {
        if (!is_active_[i] || (seen[codes[i]] != 1 && seen[codes[i]] != 4)) continue;
        is_active_[i] = false;
        fit_.limits[factors.get_offset(k) + codes[i] - 1] = request_.sides[i];
        unchanged = 0;
      }
      k = (k + 1) % count_of(factors.each);
    }
  }

  // At the end of the iteration, steps that still close most of a row's residual lead to infinity.
  bool separate_rows() {
    bool is_found = false;
    for (Index i = 0; i < rows_.size; ++i) {
      if (is_active_[i] && request_.sides[i] != 0 && fit_.weights[i] > 0 &&
          change_[i] / residuals_[i] > 0.5) {
        is_active_[i] = false;
        is_found = true;
      }
    }
    return is_found;
  }

  // Begins at a constant predictor, with the first weights taken at `start`.
  void restart(const double* start) {
    const Factors& factors = system_.factors();
    double sum = 0;
    double count = 0;
    for (Index i = 0; i < rows_.size; ++i) {
      trial_[i] = start[i];
      predictor_[i] = request_.offset != nullptr ? request_.offset[i] : 0;
      if (!is_active_[i]) continue;
      sum += start[i] - predictor_[i];
      ++count;
    }
    const double mean = count > 0 ? sum / count : 0;
    for (Index i = 0; i < rows_.size; ++i) predictor_[i] += mean;
    coefficients_.assign(design_.width(), 0.0);
    effects_.assign(factors.level_count(), 0.0);
    std::fill_n(effects_.begin(), factors.each[0].level_count, mean);
    fit_.log_likelihood = sum_log_likelihood(predictor_);
    is_fresh_ = true;
  }

  double sum_log_likelihood(const Vector& predictor) {
    functions_.evaluate(PredictorFunctions::kLogLikelihood, predictor, terms_);
    const double sum = sum_rows([&](Index i) { return is_active_[i] ? terms_[i] : 0; });
    return sum < kInfinity ? sum : -kInfinity;
  }

  bool find_step() {
    const Vector& point = is_fresh_ ? trial_ : predictor_;
    Vector& weights = fit_.weights;
    functions_.evaluate(PredictorFunctions::kWeight, point, weights);
    functions_.evaluate(PredictorFunctions::kResidual, point, residuals_);
    const double pearson = sum_rows([&](Index i) {
      if (!is_active_[i] || !(weights[i] > 0 && std::isfinite(weights[i] + residuals_[i]))) {
        return weights[i] = residuals_[i] = 0;
      }
      const double square = weights[i] * residuals_[i] * residuals_[i];
      residuals_[i] += point[i] - predictor_[i];
      return square;
    });
    system_.set_weights(weights.data());
    static_cast<WithinFit&>(fit_) =
        fit_within(design_, rows_, residuals_.data(), weights.data(), system_, thread_pool_);
    if (!fit_.is_finite) return false;
    predict_within(design_, rows_, system_.factors(), fit_.coefficients, fit_.effects,
                   change_.data(), thread_pool_);
    const double squares = sum_rows([&](Index i) { return weights[i] * change_[i] * change_[i]; });
    const double rounding = sum_rows([&](Index i) { return weights[i] * point[i] * point[i]; });
    const double dispersion =
        request_.has_dispersion ? pearson / static_cast<double>(rows_.size) : 1;
    fit_.distance = squares > 1e-30 * rounding ? std::sqrt(squares / dispersion) : 0;
    if (is_fresh_) fit_.distance = std::max(fit_.distance, 1.0);
    return true;
  }

  // Halves the step until the likelihood does not fall. False if none is found.
  bool take_step() {
    for (double share = 1; share > 1e-12; share /= 2) {
      for (Index i = 0; i < rows_.size; ++i) trial_[i] = predictor_[i] + share * change_[i];
      const double value = sum_log_likelihood(trial_);
      // The first step comes from another point, so it need not lead upwards.
      const double allowance = is_fresh_ ? kInfinity : 1e-9 + 1e-11 * std::abs(value);
      if (value == -kInfinity || fit_.log_likelihood - value > allowance) continue;
      std::swap(predictor_, trial_);
      for (int j = 0; j < design_.width(); ++j) coefficients_[j] += share * fit_.coefficients[j];
      for (int j = 0; j < count_of(effects_); ++j) effects_[j] += share * fit_.effects[j];
      fit_.log_likelihood = value;
      is_fresh_ = false;
      return true;
    }
    fit_.converged = fit_.distance < 1e-3;
    return false;
  }

  const Design& design_;
  FactorSystem& system_;
  const ScoringRequest& request_;
  ThreadPool& thread_pool_;
  RowView rows_;
  PredictorFunctions functions_;
  Flags is_active_;
  bool is_fresh_ = true;  // Whether the next weights are taken at `trial_`.
  Vector coefficients_;
  Vector effects_;
  Vector predictor_;
  Vector trial_;
  Vector change_;
  Vector residuals_;
  Vector terms_;
  ScoringFit fit_;
};

}  // namespace

ScoringFit fit_within_scoring(const Model& model, const Design& design, FactorSystem& system,
                              const ScoringRequest& request, ThreadPool& thread_pool) {
  return Scoring(model, design, system, request, thread_pool).run();
}

}  // namespace thetahat
