// A likelihood and a prior, and the unbounded coordinates in which they are explored.
#ifndef THETAHAT_SAMPLE_POSTERIOR_H_
#define THETAHAT_SAMPLE_POSTERIOR_H_

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "base/thread_pool.h"
#include "objective/range.h"
#include "objective/transformed.h"
#include "sample/hierarchy.h"
#include "sample/linear_reparameterization.h"
#include "sample/metric.h"

namespace thetahat {

// The joint mode on the parameters' own scale, with no Jacobian.
struct Mode {
  Vector theta;               // Empty if none was found.
  BlockRoot root;             // Of the covariance of the free parameters' normal approximation.
  std::vector<int> on_bound;  // Among the free parameters. Their rows of `root` are zero.
  double log_density = kNaN;
  double log_evidence = kNaN;  // Laplace's approximation.
};

// It sees the rows only through `likelihood`. One for each thread.
class Posterior {
 public:
  // `prior` is null where every prior is flat. A range of one point fixes its parameter. With
  // `levels`, the coordinates are not the parameters' own, which rules out quadrature.
  Posterior(std::unique_ptr<Density> likelihood, std::unique_ptr<Density> prior, Ranges ranges,
            const std::vector<Level>& levels, ThreadPool& thread_pool);

  // The density in the coordinates, with the Jacobian.
  Density& density() { return *unbounded_; }
  const std::vector<int>& free() const { return unbounded_->free(); }
  Ranges free_ranges() const;

  Vector parameters(const double* u);

  // The log posterior on the parameters' own scale, up to its normalising constant.
  double value(Vector theta) { return joint_->value(moved_inside(std::move(theta)).data()); }

  // A value on or beyond an end of its range is moved inside.
  Vector coordinates(Vector theta);

  // Fits the coordinates of a hierarchical model to its posterior near `theta`.
  void calibrate(const Vector& theta);

  // Shears the coordinates if a bound bends a thin ridge near `theta`, and returns whether it does.
  // That too rules out quadrature.
  bool straighten(const Vector& theta);

  // The peaks in the coordinates, from `starts` on the parameters' scale; none if the density is
  // zero at them all. A hierarchical model, or one with more than `max_dense` parameters, gets one
  // stand-in for a peak from short pilot chains, since its mode says little of its mass.
  std::vector<PosteriorMode> explore(const std::vector<Vector>& starts, int max_dense,
                                     std::uint64_t seed);

  // The highest mode above `starts`, which are on the parameters' scale.
  // A `power` sharpens the density, so that the local optimisation sees changes that it would take
  // for rounding; only the mode's place then means anything.
  Mode mode(const std::vector<Vector>& starts, const AscentOptions& options, double power = 1);

  // For each coordinate, the logarithm of the density far out along it, where that no longer falls
  // fast enough to have a finite integral; else minus infinity. Only `suspects` are tried.
  Vector plateaus(const Metric& metric, const std::vector<int>& suspects);

 private:
  Vector moved_inside(Vector theta) const;
  Mode mode_within(const Ranges& ranges, const std::vector<Vector>& starts,
                   const AscentOptions& options, double power, bool& is_thin);
  PosteriorMode run_pilots(const std::vector<Vector>& starts, int max_dense, std::uint64_t seed);
  bool collapses(const Vector& theta, double log_density);

  std::unique_ptr<Density> joint_;
  Ranges ranges_;
  Ranges outer_ranges_;  // With those of standardised parameters opened.
  std::unique_ptr<Standardised> standardised_;
  LinearReparameterization shear_;
  std::unique_ptr<Transformed> unbounded_;
  ThreadPool& thread_pool_;
};

}  // namespace thetahat

#endif  // THETAHAT_SAMPLE_POSTERIOR_H_
