// A predictor far from zero, such as a timestamp, makes its slope nearly collinear with the
// intercept, and a Hessian then loses twice as many digits as the data do. So linear predictors and
// sums such as a + b * x are fitted with their predictors centred, and the result is mapped back.
#ifndef THETAHAT_LIKELIHOOD_CENTRING_H_
#define THETAHAT_LIKELIHOOD_CENTRING_H_

#include <vector>

#include "base/flags.h"
#include "base/thread_pool.h"
#include "likelihood/equality_constraints.h"
#include "linear/orthogonalize.h"
#include "objective/model.h"
#include "objective/range.h"

namespace thetahat {

class Centring {
 public:
  // Changes the model's expressions and designs. A parameter that has `bounds` keeps its meaning,
  // unless a predictor is so far from zero that it must be centred all the same.
  Centring(Model& model, const Ranges& bounds, ThreadPool& thread_pool);

  // Whether the user's parameter `j` is now a sum of several, so that its bounds are no box.
  bool mixes(int j) const;

  // Whether no parameter draws on a local one of another block.
  bool keeps_blocks(const BlockLayout& layout) const;

  // The equations that hold the user's parameters at `values` where those are not NaN. No pivot is
  // among those whose `bounds` are a point.
  LinearEqualityConstraints ties(const Vector& values, const Ranges& bounds) const;

  // Gives rows that came from the model before the change its centred designs.
  void adopt(Rows& rows) const;

  // Both are linear maps, so they serve for directions too. NaN spreads to what depends on it.
  Vector to_user(const Vector& inner) const { return apply(forward_, inner); }
  Vector to_inner(const Vector& user) const { return apply(backward_, user); }

  // As to_user(), with what is left of terms that cancel made exactly 0.
  Vector direction_to_user(const Vector& inner) const;

  // The coefficients whose columns are nearly collinear, and are fitted all the same.
  const std::vector<Dependency>& dependencies() const { return dependencies_; }

 private:
  // An entry off the diagonal, which is all ones.
  struct Entry {
    int row;
    int column;
    double value;
  };

  // A scalar parameter times a centred column, which has these values on a sample of the rows.
  struct SumTerm {
    int slot;
    Expr column;
    Vector values;
  };

  bool orthogonalize(Model& model, const std::vector<SumTerm>& earlier, double magnitude,
                     SumTerm& term);
  static Vector apply(const std::vector<Entry>& entries, const Vector& x);
  void centre_design(Model& model, int slot, const Flags& kept, ThreadPool& thread_pool);
  void centre_sums(Model& model, const Flags& kept, ThreadPool& thread_pool);

  Vector spreads_;  // Roughly, of what each parameter multiplies.
  std::vector<Entry> forward_;
  std::vector<Entry> backward_;
  std::vector<std::shared_ptr<const Design>> designs_;
  std::vector<Dependency> dependencies_;
};

}  // namespace thetahat

#endif  // THETAHAT_LIKELIHOOD_CENTRING_H_
