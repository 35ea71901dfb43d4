// Coordinates in which a posterior is close to standard normal. Sampling in them with a unit metric
// is sampling in the original ones with the metric factor * factor'.
#ifndef THETAHAT_SAMPLE_METRIC_H_
#define THETAHAT_SAMPLE_METRIC_H_

#include <vector>

#include "base/types.h"
#include "linalg/block_root.h"
#include "optimize/maximize.h"

namespace thetahat {

// Above this many parameters a dense metric costs more, to learn and to apply, than it saves.
inline constexpr int kMaxDenseParameters = 200;

// theta = centre + factor * x. The factor is square, or one column that holds a diagonal. From a
// Hessian in blocks, it is the `global` part of a BlockRoot: place() and pull_back() need
// as_dense().
struct Metric {
  Vector centre;
  Matrix factor;
  Matrix local = {};
  std::vector<int> blocks = {};

  int dimension() const { return count_of(centre); }
  bool diagonal() const { return factor.columns() == 1 && blocks.empty(); }

  // The same frame with a square factor.
  Metric as_dense() const;

  void place(const double* x, double* theta) const;

  // A gradient in theta as a gradient in x.
  void pull_back(const double* gradient, double* out) const;

  // The standard deviation of theta[j] when x is standard normal.
  double spread(int j) const;
};

// The frame of the normal approximation at `centre`. A direction without curvature, or with the
// wrong sign of it, gets a finite scale that warm-up can correct.
Metric metric_from_hessian(const Vector& centre, SymmetricMatrix hessian);

// A local maximum, and the logarithm of the mass that the normal approximation gives it.
struct PosteriorMode {
  Metric metric;
  double log_density = -kInfinity;
  double log_mass = -kInfinity;
  AscentStop stop = AscentStop::kBadStart;
};

// Learns the frame that minimises the Fisher divergence from a standard normal: the covariance S
// with S cov(gradients) S = cov(draws) (Seyboldt, Carlson and Carpenter, arXiv:2603.18845). It is
// exact for a normal posterior from one more draw than there are parameters.
class MetricAdaptation {
 public:
  explicit MetricAdaptation(const Metric& metric);

  // A draw and its gradient, both in the coordinates of the current frame.
  void add(const double* x, const double* gradient);

  // Moves the frame's centre to `x`, rescales it and forgets the draws. Returns the largest
  // absolute logarithm of a change of scale.
  double update(const double* x, Metric& metric);

 private:
  struct Scatter {
    Vector mean;
    Matrix sums;  // The upper triangle, or one column that holds the diagonal.
    void add(const double* value, int count, Vector& step);
  };
  double rescale_diagonal(Metric& metric) const;
  double rescale_dense(Metric& metric);
  void forget(const Metric& metric);

  int count_ = 0;
  Scatter draws_;
  Scatter gradients_;
  Vector step_;
};

}  // namespace thetahat

#endif  // THETAHAT_SAMPLE_METRIC_H_
