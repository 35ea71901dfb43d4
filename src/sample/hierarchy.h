// Parameters whose prior has a location and a scale that are themselves unknown form a funnel,
// which no fixed metric fits. Each is therefore replaced by its distance from its conditional mean
// in conditional standard deviations, under a normal approximation to what the data say of it. That
// is the non-centred form where they say little, and the centred form where they say much (compare
// Kleppe 2019, Journal of Computational and Graphical Statistics 28, 493-507). The map is exact
// whatever the approximation, which sets only its efficiency.
#ifndef THETAHAT_SAMPLE_HIERARCHY_H_
#define THETAHAT_SAMPLE_HIERARCHY_H_

#include <memory>
#include <vector>

#include "objective/objective.h"
#include "objective/row_function.h"
#include "objective/row_pass.h"

namespace thetahat {

// The parameters that share one such prior. Each term has a row for each of them.
struct Level {
  std::vector<int> positions;
  bool logarithmic = false;  // The location and scale are those of the parameters' logarithms.
  RowTerm location;
  RowTerm scale;
  RowTerm prior;
};

// The posterior, with the Jacobian, as a density in which the levels' parameters are standardised
// and unbounded. A level comes after those that its location and scale depend on.
class Standardised : public Density {
 public:
  Standardised(const Density& posterior, const std::vector<Level>& levels, ThreadPool& thread_pool);

  std::unique_ptr<Density> clone() const override;
  int dimension() const override { return count_of(theta_); }
  double value(const double* z) override;
  double gradient(const double* z, double* gradient) override;

  // Not available: always minus infinity.
  double hessian(const double*, double*, SymmetricMatrix&) override { return -kInfinity; }

  Vector parameters(const double* z);
  Vector standardise(const Vector& theta);

  // Takes the normal approximations at `theta`.
  void calibrate(const Vector& theta);

 private:
  // What the data say of one parameter (or of its logarithm): a log likelihood with this slope and
  // information at the origin. The rest is the state of the last evaluation.
  struct Member {
    double origin = 0;
    double slope = 0;
    double information = 0;
    double location = 0;
    double scale = 1;
    double shrinkage = 1;  // The prior's share of the conditional precision.

    double pull() const { return slope + information * (origin - location); }
    double mean() const { return location + shrinkage * scale * scale * pull(); }
    double sd() const;
  };
  struct Group {
    Level level;
    RowPass arguments;  // The location, then the scale.
    std::vector<Member> members;
    Vector weights[2];  // The derivatives of the density in each location and each scale.
  };

  void read_arguments(Group& group);
  double expand(const double* z, int first_group);
  double differentiate(const double* z, int first_group, double* gradient);
  void measure(int index, const Vector& z);
  void standardise(Group& group, Vector& z);

  std::unique_ptr<Density> posterior_;
  std::vector<Group> groups_;
  ThreadPool& thread_pool_;
  Vector theta_;
};

}  // namespace thetahat

#endif  // THETAHAT_SAMPLE_HIERARCHY_H_
