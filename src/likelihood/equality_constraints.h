// Linear equations among the parameters. Each makes one parameter, its pivot, follow from those
// that are no pivots.
#ifndef THETAHAT_LIKELIHOOD_EQUALITY_CONSTRAINTS_H_
#define THETAHAT_LIKELIHOOD_EQUALITY_CONSTRAINTS_H_

#include <memory>
#include <vector>

#include "objective/objective.h"

namespace thetahat {

class LinearEqualityConstraints {
 public:
  struct Tie {
    int pivot;
    double constant;
    Vector weights;  // The pivot is the constant plus the weighted sum of the parameters.
  };

  // Adds the equation row . theta = value. Its pivot is the parameter whose entry is largest when
  // multiplied by its `freedom`, which is 0 for one that is held.
  void add(Vector row, double value, const Vector& freedom);

  const std::vector<Tie>& all() const { return ties_; }

  // Sets the pivots of a point or, with `share` 0, of a direction.
  void complete(Vector& theta, double share = 1) const;

  // Gives the pivots' parts of a quadratic form to the parameters that they follow. The form is in
  // the parameters from `offset` on.
  void reduce(Matrix& form, int offset = 0) const;

  // A density that ignores what it is told of the pivots. It borrows `inner` and these ties.
  std::unique_ptr<Density> imposed_on(Density& inner) const;

 private:
  std::vector<Tie> ties_;
};

}  // namespace thetahat

#endif  // THETAHAT_LIKELIHOOD_EQUALITY_CONSTRAINTS_H_
