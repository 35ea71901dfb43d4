#include "sample/diagnostics.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numeric>
#include <unsupported/Eigen/FFT>
#include <utility>

#include "base/special.h"

namespace thetahat {
namespace {

using Values = Eigen::Map<const Eigen::VectorXd>;
using Ranked = std::vector<std::pair<double, Index>>;  // A value and its place among the draws.

// Each chain cut in two and centred. The middle draw of an odd number is left out.
class SplitChains {
 public:
  SplitChains(const Vector& values, int chains)
      : length_(static_cast<Index>(values.size()) / chains / 2), halves_(length_, 2 * chains) {
    const Index whole = static_cast<Index>(values.size()) / chains;
    Eigen::VectorXd means(halves_.cols());
    for (Index k = 0; k < halves_.cols(); ++k) {
      const Values half(values.data() + k / 2 * whole + k % 2 * (whole - length_), length_);
      means[k] = half.mean();
      halves_.col(k) = half.array() - means[k];
    }
    const double variance = autocovariance(0);
    within_ = variance * length_ / (length_ - 1.0);
    pooled_ = variance + (means.array() - means.mean()).square().sum() / (means.size() - 1.0);
  }

  double rhat() const { return std::sqrt(pooled_ / within_); }

  // Geyer's initial monotone sequence of sums of pairs of autocorrelations.
  double effective_size() {
    if (length_ < 3 || !(pooled_ > 0)) return kNaN;
    double even = 1;
    double pair = 1 + autocorrelation(1);
    double least = kInfinity;
    double time = -1;
    for (Index lag = 2; lag < length_ - 3 && pair > 0; lag += 2) {
      least = std::min(least, pair);
      time += 2 * least;
      even = autocorrelation(lag);
      pair = even + autocorrelation(lag + 1);
    }
    if (even > 0 || pair >= 0) time += even;
    const auto count = static_cast<double>(halves_.size());
    return count / std::max(time, 1 / std::log10(count));
  }

 private:
  double autocorrelation(Index lag) { return 1 - (within_ - autocovariance(lag)) / pooled_; }

  // Good chains need a few lags, which are cheapest one by one. Poor ones need them all.
  double autocovariance(Index lag) {
    constexpr Index kMaxDirectLags = 200;
    if (lag > kMaxDirectLags) {
      if (all_lags_.empty()) transform();
      return all_lags_[lag] / static_cast<double>(halves_.size());
    }
    double sum = 0;
    for (Index k = 0; k < halves_.cols(); ++k) {
      sum += halves_.col(k).head(length_ - lag).dot(halves_.col(k).tail(length_ - lag));
    }
    return sum / static_cast<double>(halves_.size());
  }

  void transform() {
    std::size_t size = 2;
    while (size < 2 * static_cast<std::size_t>(length_)) size *= 2;
    Eigen::FFT<double> fft;
    Vector padded(size);
    std::vector<std::complex<double>> spectrum(size);
    std::vector<std::complex<double>> power(size);
    for (Index k = 0; k < halves_.cols(); ++k) {
      std::copy_n(halves_.col(k).data(), length_, padded.begin());
      fft.fwd(spectrum.data(), padded.data(), static_cast<Index>(size));
      for (std::size_t i = 0; i < size; ++i) power[i] += std::norm(spectrum[i]);
    }
    all_lags_.resize(size);
    fft.inv(all_lags_.data(), power.data(), static_cast<Index>(size));
  }

  Index length_;
  Eigen::MatrixXd halves_;
  double within_ = 0;
  double pooled_ = 0;
  Vector all_lags_;
};

// Replaces draws by the normal quantiles of their ranks. Ties share their mean rank.
class NormalScores {
 public:
  NormalScores(Index draws, int chains) : whole_(draws / chains), table_(whole_ / 2 * 2 * chains) {
    const auto count = static_cast<Index>(table_.size());
    for (Index i = 0; i < count / 2; ++i) {
      table_[i] = score(static_cast<double>(i));
      table_[count - 1 - i] = -table_[i];
    }
  }

  void fill(Ranked sorted, Vector& out) const {
    if (whole_ % 2 == 1) {
      const auto left_out = [&](const auto& draw) { return draw.second % whole_ == whole_ / 2; };
      sorted.erase(std::remove_if(sorted.begin(), sorted.end(), left_out), sorted.end());
    }
    for (std::size_t first = 0, last = 0; first < sorted.size(); first = ++last) {
      while (last + 1 < sorted.size() && sorted[last + 1].first == sorted[first].first) ++last;
      const std::size_t twice = first + last;
      const double value = twice % 2 == 0 ? table_[twice / 2] : score(0.5 * twice);
      for (std::size_t i = first; i <= last; ++i) out[sorted[i].second] = value;
    }
  }

 private:
  double score(double rank) const {
    return special::normal_quantile((rank + 0.625) / (table_.size() + 0.25));
  }

  Index whole_;
  Vector table_;
};

double quantile(const Ranked& sorted, double probability) {
  const double place = probability * (sorted.size() - 1.0);
  const auto below = static_cast<std::size_t>(place);
  const double low = sorted[below].first;
  const double high = sorted[std::min(below + 1, sorted.size() - 1)].first;
  return low == high ? low : (1 - (place - below)) * low + (place - below) * high;
}

// Turns sorted values into their sorted distances from `centre`.
void fold(Ranked& sorted, double centre) {
  const auto middle = std::lower_bound(sorted.begin(), sorted.end(), std::pair(centre, Index{0}));
  for (auto& draw : sorted) draw.first = std::abs(draw.first - centre);
  std::reverse(sorted.begin(), middle);
  std::inplace_merge(sorted.begin(), middle, sorted.end(),
                     [](const auto& a, const auto& b) { return a.first < b.first; });
}

void add_moments(const Values& draws, int chains, Vector& work, DrawSummary& out) {
  Eigen::Map<Eigen::ArrayXd> values(work.data(), draws.size());
  values = draws.array() - out.median;
  const double offset = values.mean();
  values -= offset;
  out.mean = out.median + offset;
  const double mean_size = effective_size(work, chains);
  values = values.square();
  const double variance = values.mean();
  out.sd = std::sqrt(values.sum() / (values.size() - 1.0));
  out.mcse_mean = out.sd / std::sqrt(mean_size);
  const double spread = (values - variance).square().mean();
  out.mcse_sd = std::sqrt(spread / effective_size(work, chains) / variance / 4);
}

DrawSummary summarise(const Values& draws, int chains, const NormalScores& scores) {
  DrawSummary out;
  if (!draws.allFinite()) return out;
  Ranked sorted(draws.size());
  for (Index i = 0; i < draws.size(); ++i) sorted[i] = {draws[i], i};
  std::sort(sorted.begin(), sorted.end(),
            [](const auto& a, const auto& b) { return a.first < b.first; });
  out.median = quantile(sorted, 0.5);
  Vector work(draws.size());
  add_moments(draws, chains, work, out);
  if (draws.size() / chains < 4) return out;

  const auto tail_size = [&](double probability) {
    const double limit = quantile(sorted, probability);
    for (Index i = 0; i < draws.size(); ++i) work[i] = draws[i] <= limit ? 1 : 0;
    return effective_size(work, chains);
  };
  const double lower = tail_size(0.05);
  const double upper = tail_size(0.95);
  out.ess_tail = std::isnan(upper) ? upper : std::min(lower, upper);

  scores.fill(sorted, work);
  SplitChains bulk(work, chains);
  out.ess_bulk = bulk.effective_size();
  fold(sorted, out.median);
  scores.fill(std::move(sorted), work);
  out.rhat = std::max(bulk.rhat(), SplitChains(work, chains).rhat());
  return out;
}

}  // namespace

double sample_quantile(Vector& values, double probability) {
  const double place = probability * (count_of(values) - 1);
  const auto below = values.begin() + static_cast<Index>(place);
  std::nth_element(values.begin(), below, values.end());
  const double next =
      below + 1 == values.end() ? *below : *std::min_element(below + 1, values.end());
  return next == *below ? next : *below + (place - std::floor(place)) * (next - *below);
}

double effective_size(const Vector& values, int chains) {
  return count_of(values) / chains < 4 ? kNaN : SplitChains(values, chains).effective_size();
}

std::vector<DrawSummary> summarise_draws(const Matrix& draws, int chains, ThreadPool& thread_pool) {
  const NormalScores scores(draws.rows(), chains);
  std::vector<DrawSummary> out(draws.columns());
  thread_pool.run(draws.columns(), [&](Index j, int) {
    out[j] = summarise(Values(draws.column(j), draws.rows()), chains, scores);
  });
  return out;
}

}  // namespace thetahat
