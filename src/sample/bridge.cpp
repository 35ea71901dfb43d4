#include "sample/bridge.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "base/dense.h"
#include "base/random.h"
#include "sample/diagnostics.h"

namespace thetahat {
namespace {

double mean_of(const Vector& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / count_of(values);
}

double relative_variance(const Vector& values) {
  const double mean = mean_of(values);
  double sum = 0;
  for (const double value : values) sum += (value / mean - 1) * (value / mean - 1);
  return sum / (count_of(values) - 1);
}

// Covariance U'U. The factor comes from the draws themselves, which keeps the digits of parameters
// that are almost perfectly correlated. With few draws for each parameter, correlations are noise
// and are shrunk.
struct Normal {
  Vector mean;
  Matrix upper;
  double log_peak = 0;

  Normal(const Matrix& draws, int chains) : mean(draws.columns()) {
    const Index length = draws.rows() / chains;
    const Index half = length / 2;
    const Index count = half * chains;
    const Index size = draws.columns();
    const double shrink = count > 20 * size ? 0 : std::min(1.0, 4.0 * size / count);
    Matrix centred(count + size, size);
    for (Index j = 0; j < size; ++j) {
      Vector column(count);
      for (Index i = 0; i < count; ++i) {
        column[i] = draws(i / half * length + i % half, j) - draws(0, j);
      }
      const double offset = mean_of(column);
      mean[j] = draws(0, j) + offset;
      double variance = 0;
      for (Index i = 0; i < count; ++i) {
        const double deviation = (column[i] - offset) / std::sqrt(count - 1.0);
        centred(i, j) = deviation * std::sqrt(1 - shrink);
        variance += deviation * deviation;
      }
      centred(count + j, j) = std::sqrt(shrink * variance);
    }
    upper = triangular_factor(std::move(centred));
    for (Index j = 0; j < size; ++j) {
      log_peak -= std::log(std::abs(upper(j, j)) * std::sqrt(2 * kPi));
    }
  }

  double log_density(Vector theta) const {
    for (int j = 0; j < count_of(mean); ++j) theta[j] -= mean[j];
    solve_upper_transposed(upper, theta.data());
    return log_peak - 0.5 * std::inner_product(theta.begin(), theta.end(), theta.begin(), 0.0);
  }

  Vector draw(RandomStream random) const {
    Vector z(mean.size());
    for (double& value : z) value = random.normal();
    Vector theta(mean.size());
    transposed_product(upper, z.data(), theta.data());
    for (int j = 0; j < count_of(mean); ++j) theta[j] += mean[j];
    return theta;
  }
};

// Both arguments are log ratios of the density to the normal. The error is that of
// Fruehwirth-Schnatter (2004), Econometrics Journal 7, 143-167.
Evidence solve_bridge(const Vector& posterior, const Vector& proposed, int chains) {
  const double worth = std::min<double>(effective_size(posterior, chains), count_of(posterior));
  const double share = std::isfinite(worth) ? worth / (worth + count_of(proposed)) : 0.5;
  Vector from_posterior(posterior.size());
  Vector from_proposed(proposed.size());
  double estimate = mean_of(posterior);
  for (int iteration = 0; iteration < 1000 && std::isfinite(estimate); ++iteration) {
    for (int i = 0; i < count_of(posterior); ++i) {
      from_posterior[i] = 1 / (share * std::exp(posterior[i] - estimate) + 1 - share);
    }
    for (int i = 0; i < count_of(proposed); ++i) {
      from_proposed[i] = 1 / (share + (1 - share) * std::exp(estimate - proposed[i]));
    }
    const double step = std::log(mean_of(from_proposed) / mean_of(from_posterior));
    estimate += step;
    if (std::abs(step) < 1e-7) {
      return {estimate, std::sqrt(relative_variance(from_proposed) / count_of(proposed) +
                                  relative_variance(from_posterior) /
                                      effective_size(from_posterior, chains))};
    }
  }
  return {};
}

}  // namespace

Evidence bridge_sample(const Density& density, const Matrix& draws, int chains, std::uint64_t seed,
                       ThreadPool& thread_pool) {
  const Index length = draws.rows() / chains;
  if (length < 8) return {};
  const Normal normal(draws, chains);
  const Index kept = length - length / 2;
  Vector posterior(kept * chains);
  Vector proposed(2 * posterior.size());
  std::vector<std::unique_ptr<Density>> copies(thread_pool.size());
  for (auto& copy : copies) copy = density.clone();
  thread_pool.run(count_of(posterior), [&](Index i, int thread_index) {
    const auto log_ratio = [&](const Vector& theta) {
      return copies[thread_index]->value(theta.data()) - normal.log_density(theta);
    };
    Vector theta(draws.columns());
    const Index row = i / kept * length + length / 2 + i % kept;
    for (Index j = 0; j < draws.columns(); ++j) theta[j] = draws(row, j);
    posterior[i] = log_ratio(theta);

    // The chains have used the first streams of this seed.
    for (const Index k : {2 * i, 2 * i + 1}) {
      proposed[k] = log_ratio(normal.draw(RandomStream(seed, chains + k)));
    }
  });
  return solve_bridge(posterior, proposed, chains);
}

}  // namespace thetahat
