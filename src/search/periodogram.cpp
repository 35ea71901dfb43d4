#include "search/periodogram.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>
#include <vector>

#include "base/vector_math.h"
#include "objective/block_kernels.h"

namespace thetahat {
namespace {

constexpr double kStep = 0.2;  // Cycles over the span; a peak is about one wide.
constexpr int kPeaks = 8;
constexpr double kMaxWork = 1e8;

// The Nyquist frequency of the closest pair of times. Uneven times can show far more cycles than
// there are rows.
double highest_frequency(Vector times, Index all_rows) {
  std::sort(times.begin(), times.end());
  double gap = 1;
  for (int i = 1; i < count_of(times); ++i) {
    if (times[i] - times[i - 1] > 1e-9) gap = std::min(gap, times[i] - times[i - 1]);
  }
  const auto rows = static_cast<double>(all_rows);
  return std::min({0.5 / gap, std::max(0.5 * rows, std::min(20 * rows, 2000.0)),
                   kStep * kMaxWork / count_of(times)});
}

void remove_line(const Vector& times, Vector& signal) {
  const int size = count_of(times);
  const double centre = std::accumulate(times.begin(), times.end(), 0.0) / size;
  const double level = std::accumulate(signal.begin(), signal.end(), 0.0) / size;
  double across = 0;
  double spread = 0;
  for (int i = 0; i < size; ++i) {
    across += (times[i] - centre) * (signal[i] - level);
    spread += (times[i] - centre) * (times[i] - centre);
  }
  for (int i = 0; i < size; ++i) signal[i] -= level + across / spread * (times[i] - centre);
}

}  // namespace

Vector strongest_frequencies(const Vector& times, const Vector& signal, Index all_rows) {
  const int size = count_of(times);
  const auto [first, last] = std::minmax_element(times.begin(), times.end());
  const auto is_finite = [](double x) { return std::isfinite(x); };
  if (!std::all_of(times.begin(), times.end(), is_finite) || !(*last > *first)) return {};
  Vector scaled(size);
  for (int i = 0; i < size; ++i) scaled[i] = (times[i] - *first) / (*last - *first);
  Vector level = signal;
  remove_line(scaled, level);
  const auto steps = static_cast<int>(highest_frequency(scaled, all_rows) / kStep);

  // The frequencies come in runs: one table of small turns serves every run, by dot products.
  constexpr int kRun = 64;
  Matrix cosines(size, kRun);
  Matrix sines(size, kRun);
  const auto turn = [&](int step, double* cosine, double* sine) {
    for (int i = 0; i < size; ++i) sine[i] = 2 * kPi * kStep * step * scaled[i];
    vector_math().cos(sine, cosine, size);
    vector_math().sin(sine, sine, size);
  };
  for (int k = 0; k < std::min(kRun, steps + 1); ++k) turn(k, cosines.column(k), sines.column(k));

  const BlockKernels& kernels = block_kernels();
  Vector real(size);
  Vector imaginary(size);
  Vector power(steps + 2, 0.0);
  for (int step = 0; step <= steps; ++step) {
    if (step % kRun == 0) {
      turn(step, real.data(), imaginary.data());
      kernels.multiply(real.data(), level.data(), real.data(), size);
      kernels.multiply(imaginary.data(), level.data(), imaginary.data(), size);
    }
    const double* cosine = cosines.column(step % kRun);
    const double* sine = sines.column(step % kRun);
    const double x =
        kernels.dot(real.data(), cosine, size) - kernels.dot(imaginary.data(), sine, size);
    const double y =
        kernels.dot(real.data(), sine, size) + kernels.dot(imaginary.data(), cosine, size);
    power[step] = x * x + y * y;
  }

  std::vector<std::pair<double, double>> peaks;
  for (int step = 1; step <= steps; ++step) {
    if (power[step] > power[step - 1] && power[step] >= power[step + 1]) {
      peaks.emplace_back(power[step], kStep * step);
    }
  }
  const int count = std::min(kPeaks, count_of(peaks));
  std::partial_sort(peaks.begin(), peaks.begin() + count, peaks.end(), std::greater<>());
  Vector frequencies(count);
  for (int k = 0; k < count; ++k) frequencies[k] = peaks[k].second;
  return frequencies;
}

}  // namespace thetahat
